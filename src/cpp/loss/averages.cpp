#include "loss/averages.h"

#include "loss/loss.h"

namespace pyboost {
namespace {

struct Group {
  Total sum, weight;
  double low = kInfinity, high = -kInfinity;

  void add(double y, double row_weight) {
    sum += y * row_weight, weight += row_weight;
    low = std::min(low, y), high = std::max(high, y);
  }
  void operator+=(const Group& other) {
    sum += other.sum, weight += other.weight;
    low = std::min(low, other.low), high = std::max(high, other.high);
  }
};

}  // namespace

double weighted_mean(std::span<const double> y, const Weights& weights) {
  // Measured from the first target, so that a constant target gives exactly itself.
  std::vector<double> firsts(y.begin(), y.begin() + !y.empty());
  weights.team().join(firsts);
  const double origin = firsts.front();
  return origin + weights.sum([=](size_t i) { return y[i] - origin; }) / weights.total();
}

double ordinary_mean(std::span<const double> y, const Weights& weights) {
  constexpr double kMaxExtremeRows = 5;  // more are a heavy tail, which belongs in the mean
  const double mean = weighted_mean(y, weights), all = weights.total_count();
  const std::span<const double> counts = weights.counts();
  const double above = weights.team().sum(sum_in_lanes(
      y.size(), [&](size_t i) { return (y[i] > mean) * (counts.empty() ? 1 : counts[i]); }));
  if (std::min(above, all - above) > std::min(kMaxExtremeRows, all / 20)) return mean;

  Group ordinary;
  for (size_t i = 0; i < y.size(); ++i) {
    if ((y[i] > mean) == (above > all / 2)) ordinary.add(y[i], weights[i]);
  }
  ordinary = weights.team().sum(ordinary);
  const double range = ordinary.high - ordinary.low;
  const double distance = std::max(mean - ordinary.high, ordinary.low - mean);
  return range > 0 && distance > 10 * range ? ordinary.sum.value() / ordinary.weight.value() : mean;
}

std::vector<MeanTarget> Loss::mean_targets(const Dataset& data) const {
  std::vector<MeanTarget> means;
  for (size_t k = 0; k < outputs(); ++k) {
    const size_t target = k % targets();
    means.push_back(k == target ? MeanTarget{ordinary_mean(data.target(k), data.weights), {}, k}
                                : means[target]);
  }
  return means;
}

}  // namespace pyboost
