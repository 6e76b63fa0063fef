#include "articles/stump.h"

#include <utility>

#include "runtime/numbers.h"

namespace pyboost {
namespace {

constexpr double kTiedErrors = 1e-12;

// With the threshold below every row, polarity +1 gets exactly the negative rows wrong. Each row
// that the threshold passes changes that error by its signed weight, and the error of polarity -1
// by the opposite. A candidate's merit is minus its error.
void shortlist_stumps(const SortedColumn& sorted, Vector signed_weights, double negative_weight,
                      double positive_weight, std::vector<Candidate>& candidates) {
  candidates.clear();
  double passed = 0, record = -kInfinity;
  for (uint32_t i = 0; i + 1 < sorted.size(); ++i) {
    passed += signed_weights[sorted[i].row];
    const double plus = -negative_weight - passed, minus = passed - positive_weight;
    if (std::max(plus, minus) <= record || sorted[i].rank == sorted[i + 1].rank) continue;
    if (plus > record) candidates.push_back({record = plus, i, +1});
    if (minus > record) candidates.push_back({record = minus, i, -1});
  }
}

}  // namespace

StumpSearch::StumpSearch(const Matrix& X, ThreadPool& pool)
    : X_(X),
      pool_(pool),
      columns_(sort_columns(X, pool)),
      shortlists_(X.features()),
      signed_weights_(X.size()) {}

std::optional<StumpSearch::Result> StumpSearch::best_stump(Vector y, Vector weights) {
  double negative_weight = 0, positive_weight = 0;
  for (size_t i = 0; i < X_.size(); ++i) {
    signed_weights_[i] = y[i] * weights[i];
    negative_weight += (weights[i] - signed_weights_[i]) / 2;
    positive_weight += (weights[i] + signed_weights_[i]) / 2;
  }
  pool_.run(X_.features(), X_.size() * X_.features(), [&](size_t feature, size_t) {
    // Moved out while it grows, because neighbouring shortlists share a cache line.
    std::vector<Candidate> candidates = std::move(shortlists_[feature].candidates);
    shortlist_stumps(columns_[feature], signed_weights_, negative_weight, positive_weight,
                     candidates);
    shortlists_[feature] = {feature, std::move(candidates)};
  });

  const std::optional<Winner> best = pick_winner(shortlists_, -kInfinity, kTiedErrors);
  if (!best) return std::nullopt;
  const Stump stump{static_cast<int>(best->feature),
                    threshold_after(X_, best->feature, columns_[best->feature], best->position),
                    best->polarity,
                    0,
                    best->position + size_t{1},
                    X_.size() - best->position - 1};

  // Summed afresh: the running sum's rounding would swamp an error near zero.
  double error = 0;
  for (size_t i = 0; i < X_.size(); ++i) {
    const int answer = stump.predict(X_[i]);
    error += (weights[i] - answer * signed_weights_[i]) / 2;
  }
  return Result{stump, error};
}

}  // namespace pyboost
