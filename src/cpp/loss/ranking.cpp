// Both ranking losses sum log(1 + e^(worse - better)) over pairs of one query's rows. LambdaMART
// weighs a pair by how much NDCG would change if the two swapped places, and takes only pairs with
// a row near the top. The pairwise loss weighs all pairs alike, by 2 / (rows - 1).
//
// Two more factors rank better in the same number of rounds. A pair's weight is divided by 0.01
// plus the gap between its scores, since close pairs are the ones that a tree can put right. And a
// query whose pairs push with a total of S is scaled by log2(1 + S) / S, so that no one query
// dominates.
#include "loss/losses.h"
#include "loss/ranked_list.h"

namespace pyboost {
namespace {

constexpr size_t kTopPlaces = 32;
constexpr size_t kLanes = 8;

class PairSums : public RankedList {
 public:
  // Writes g and h for the list's rows. A pair's weight is `scale`, and with kBySwap, times the
  // differences of its gains and of its discounts.
  template <bool kBySwap>
  void write(double scale, double* all_g, double* all_h) {
    const size_t count = items.size(), padded = ceil_div(count, kLanes) * kLanes;
    space_.assign(5 * padded, 0);
    const ByOutput<double> arrays{space_.data(), padded};
    for (size_t i = 0; i < count; ++i) {
      arrays[0][i] = items[i].y, arrays[1][i] = items[i].score - items[0].score;
    }
    const double pushed =
        vectorized([=, discounts = this->discounts(padded).data()]() PYBOOST_INLINE {
          return add_pairs<kBySwap>(count, padded, scale, discounts, arrays[0], arrays[1],
                                    arrays[4], arrays[2], arrays[3]);
        });
    const double damping =
        pushed > 1e-9 ? log_of_positive(1 + pushed) / pushed / (kLn2High + kLn2Low) : 1;
    // Rows that tie in score and relevance could be in any order, so they share their sums.
    for (size_t first = 0, end = 0; first < count; first = end) {
      double g = 0, h = 0;
      for (;
           end < count && items[end].score == items[first].score && items[end].y == items[first].y;
           ++end) {
        g += arrays[2][end], h += arrays[3][end];
      }
      const double share = damping / (end - first);
      for (size_t i = first; i < end; ++i)
        all_g[items[i].row] = g * share, all_h[items[i].row] = h * share;
    }
  }

 private:
  // Returns S. `worth` comes as the relevances, and `scores` are less the highest.
  template <bool kBySwap>
  PYBOOST_INLINE static double add_pairs(size_t count, size_t padded, double scale,
                                         const double* discounts, double* __restrict worth,
                                         const double* __restrict scores, double* __restrict power,
                                         double* __restrict g, double* __restrict h) {
    for (size_t i = 0; kBySwap && i < padded; ++i) worth[i] = gain_of(worth[i]);
    for (size_t i = 0; i < padded; ++i) power[i] = exp_of_negative(scores[i]);
    const double least_gap = scores[count - 1] < 0 ? 0.01 : 1;  // at first, all scores are equal
    double push_lanes[kLanes] = {};
    const double last_discount = discounts[count - 1];
    for (size_t i = 0; i + 1 < count && (!kBySwap || i < kTopPlaces); ++i) {
      double g_lanes[kLanes] = {}, h_lanes[kLanes] = {};
      const double own_worth = worth[i], own_power = power[i], own_discount = discounts[i],
                   own_score = scores[i];
      for (size_t first = (i + 1) / kLanes * kLanes; first < padded; first += kLanes) {
#pragma GCC unroll 1
        for (size_t lane = 0; lane < kLanes; ++lane) {
          const size_t j = first + lane;
          const double lead = own_worth - worth[j], drop = own_discount - discounts[j];
          const bool is_pair = (drop > 0) & (discounts[j] >= last_discount) & (lead != 0);
          const double counted = is_pair ? scale : 0;
          const double weight = (kBySwap ? counted * std::abs(lead) * drop : counted) /
                                (least_gap + std::abs(own_score - scores[j]));
          const double per_total = 1 / (own_power + power[j]);
          const double ahead = own_power * per_total, behind = power[j] * per_total;
          const double push = weight * (lead > 0 ? behind : -ahead),
                       curve = weight * ahead * behind;
          g[j] += push, h[j] += curve;
          g_lanes[lane] += push, h_lanes[lane] += curve, push_lanes[lane] += std::abs(push);
        }
      }
      for (size_t lane = 0; lane < kLanes; ++lane) g[i] -= g_lanes[lane], h[i] += h_lanes[lane];
    }
    return 2 * std::accumulate(push_lanes, push_lanes + kLanes, 0.0);
  }

  std::vector<double> space_;
};

class Ranking : public Loss {
 public:
  bool needs_queries() const override { return true; }
  std::vector<double> best_constant(const Dataset&) const override { return {0}; }
  double trusted_step() const override { return 10; }

  void gradients(Chunk chunk, ByOutput<double> g, ByOutput<double> h) const override {
    found_.read(chunk.rows, g, h);
  }

  // No row has a loss of its own. The metrics take whole queries.
  void row_losses(Chunk chunk, double* losses) const override {
    std::fill_n(losses, chunk.size(), 0);
  }

 protected:
  PreparedGradients found_;
};

class LambdaMart : public Ranking {
 public:
  TargetRange valid_targets() const override { return kRelevanceRange; }
  std::string_view metric_name() const override { return "ndcg"; }

  void prepare(const Dataset& data, std::span<const double> scores, Random,
               ThreadPool& pool) override {
    double* g = found_.room(1, data.rows()).data();
    const bool knows_ideals = !ideals_.empty();
    ideals_.resize(data.queries->size());
    for_each_query<PairSums>(data, pool, [&](PairSums& list, size_t query) {
      list.rank((*data.queries)[query], data, scores);
      if (!knows_ideals) ideals_[query] = list.ideal_gain(kTopPlaces);
      list.write<true>(ideals_[query] > 0 ? 1 / ideals_[query] : 0, g, g + data.rows());
    });
  }

 private:
  std::vector<double> ideals_;  // per query of the one table that the loss is for
};

class Pairwise : public Ranking {
 public:
  std::string_view metric_name() const override { return "pairwise"; }

  void prepare(const Dataset& data, std::span<const double> scores, Random random,
               ThreadPool& pool) override {
    double* g = found_.room(1, data.rows()).data();
    for_each_query<PairSums>(data, pool, [&](PairSums& list, size_t query) {
      list.for_each_part((*data.queries)[query], data, scores, random, [&] {
        list.write<false>(2.0 / std::max<size_t>(list.items.size() - 1, 1), g, g + data.rows());
      });
    });
  }
};

}  // namespace

std::unique_ptr<Loss> lambda_mart() { return std::make_unique<LambdaMart>(); }
std::unique_ptr<Loss> pairwise() { return std::make_unique<Pairwise>(); }

}  // namespace pyboost
