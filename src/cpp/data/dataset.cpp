#include "data/dataset.h"

namespace pyboost {

std::vector<double> Weights::tamed() const {
  constexpr double kExtremeRatio = 1e5;
  if (values_.empty()) return {};
  const auto [lightest, heaviest] = std::ranges::minmax(values_);
  if (heaviest < kExtremeRatio * lightest) return {};

  std::vector<double> weights(values_.begin(), values_.end());
  std::ranges::nth_element(weights, weights.begin() + std::ssize(weights) / 2);
  const double median = weights[weights.size() / 2];
  size_t extremes = 0;
  for (size_t row = 0; row < weights.size(); ++row) {
    const bool is_extreme = values_[row] >= kExtremeRatio * median;
    extremes += is_extreme;
    weights[row] = is_extreme ? median : values_[row];
  }
  const bool overwhelm = total_ > 10 * std::accumulate(weights.begin(), weights.end(), 0.0);
  return overwhelm && extremes <= 1 + weights.size() / 100 ? weights : std::vector<double>{};
}

void Dataset::fill_scores(std::span<const double> constants, double* scores,
                          ThreadPool& pool) const {
  pool.run_chunks(rows(), 4096, constants.size(), [&](Range some, size_t) {
    for (size_t output = 0; output < constants.size(); ++output) {
      const size_t first = output * rows() + some.begin;
      std::fill_n(scores + first, some.size(), constants[output]);
      for (size_t i = first; !offsets.empty() && i < first + some.size(); ++i)
        scores[i] += offsets[i];
    }
  });
}

}  // namespace pyboost
