#include "loss/averages.h"

#include <array>

#include "loss/loss.h"

namespace pyboost {
namespace {

struct Group {
  double sum = 0, weight = 0, low = kInfinity, high = -kInfinity;

  void add(double y, double row_weight) {
    sum += y * row_weight;
    weight += row_weight;
    low = std::min(low, y);
    high = std::max(high, y);
  }
};

// The values that a quantile may yet be among.
struct Candidates {
  std::span<double> values, weights;

  template <class Test>
  double weight_where(const Test test) const {
    return vectorized([=, *this]() PYBOOST_INLINE {
      if (weights.empty()) {
        int64_t count = 0;
        for (const double value : values) count += test(value) ? 1 : 0;
        return static_cast<double>(count);
      }
      return sum_in_lanes(values.size(), [&](size_t i) PYBOOST_INLINE {
        const double weight = weights[i];
        return test(values[i]) ? weight : 0;
      });
    });
  }

  // Without a branch, which could not be predicted.
  template <class Test>
  void keep(const Test test) {
    size_t kept = 0;
    for (size_t i = 0; i < weights.size(); ++i) {
      weights[kept] = weights[i];
      kept += test(values[i]);
    }
    weights = weights.first(kept);
    kept = 0;
    for (const double value : values) {
      values[kept] = value;
      kept += test(value);
    }
    values = values.first(kept);
  }

  // A value a little past `share` of the way up, toward the middle: the quantile is then likely
  // to be at the very end of the smaller side, and the next pivot leaves few.
  double pivot(double share, Random random) const {
    std::array<double, 31> sample;
    const size_t size = values.size() > 512 ? sample.size() : 3;
    for (size_t i = 0; i < size; ++i) sample[i] = values[random.below(values.size(), i)];
    const auto place = static_cast<size_t>((0.06 + 0.88 * std::clamp(share, 0.0, 1.0)) * size);
    std::nth_element(sample.begin(), sample.begin() + place, sample.begin() + size);
    return sample[place];
  }
};

}  // namespace

double weighted_mean(std::span<const double> y, const Weights& weights) {
  // Measured from one of the targets, so that a constant target gives exactly itself.
  const double origin = y.front();
  const auto excess = [&](size_t i) { return (y[i] - origin) * weights[i]; };
  return origin + sum_in_lanes(y.size(), excess) / weights.total();
}

double ordinary_mean(std::span<const double> y, const Weights& weights) {
  constexpr double kMaxExtremeRows = 5;  // more are a heavy tail, which belongs in the mean
  const double mean = weighted_mean(y, weights);
  const std::span<const double> counts = weights.counts();
  const auto count = [&](size_t i) { return counts.empty() ? 1 : counts[i]; };
  const double all = sum_in_lanes(y.size(), count);
  const double above = sum_in_lanes(y.size(), [&](size_t i) { return (y[i] > mean) * count(i); });
  if (std::min(above, all - above) > std::min(kMaxExtremeRows, all / 20)) return mean;

  Group ordinary;
  for (size_t i = 0; i < y.size(); ++i) {
    if ((y[i] > mean) == (above > all / 2)) ordinary.add(y[i], weights[i]);
  }
  const double range = ordinary.high - ordinary.low;
  const double distance = std::max(mean - ordinary.high, ordinary.low - mean);
  return range > 0 && distance > 10 * range ? ordinary.sum / ordinary.weight : mean;
}

double weighted_quantile(std::span<double> values, std::span<double> weights, double alpha) {
  Candidates left{values, weights};
  double remaining = left.weight_where([](double) PYBOOST_INLINE { return true; });
  const double wanted = alpha * remaining;
  double passed = 0,
         next_above = kInfinity;  // the weight below the candidates, and the value above
  for (uint64_t step = 0;; ++step) {
    const double pivot = left.pivot((wanted - passed) / remaining, Random(step));
    const auto is_below = [=](double value) PYBOOST_INLINE { return value < pivot; };
    const auto is_above = [=](double value) PYBOOST_INLINE { return value > pivot; };
    const double below = left.weight_where(is_below);
    if (below > 0 && passed + below >= wanted) {
      left.keep(is_below);
      remaining = below, next_above = pivot;
      continue;
    }
    const double through =
        below + left.weight_where([=](double value) PYBOOST_INLINE { return value == pivot; });
    passed += through, remaining = std::max(remaining - through, 1e-300);
    if (passed > wanted) return pivot;
    left.keep(is_above);
    if (passed == wanted && !left.values.empty()) next_above = std::ranges::min(left.values);
    if (passed == wanted && next_above < kInfinity) return pivot / 2 + next_above / 2;
    if (left.values.empty()) return pivot;
  }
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
