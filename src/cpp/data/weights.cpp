#include "data/weights.h"

#include "data/quantiles.h"
#include "data/table.h"

namespace pyboost {
namespace {

constexpr double kMaxCount = 0x1p26, kExtremeRatio = 1e5;

struct Spread {
  double lightest = kInfinity, heaviest = 0;
  bool are_whole = true;

  void operator+=(const Spread& other) {
    lightest = std::min(lightest, other.lightest), heaviest = std::max(heaviest, other.heaviest);
    are_whole &= other.are_whole;
  }
};

}  // namespace

Weights::Weights(size_t rows, std::span<const double> values, const Team& team)
    : rows_(rows), values_(values), team_(&team), place_(team.place(rows)) {
  require_few_enough_rows(all_rows());
  total_ = sum([](size_t) { return 1.0; });
  Spread spread;
  for (const double weight : values) spread += {weight, weight, weight == std::floor(weight)};
  spread = team.sum(spread);
  are_counts_ = spread.heaviest > 0 && spread.are_whole && total_ <= kMaxCount;
  are_frequencies_ = are_counts_ && spread.lightest == 1;
  are_far_apart_ = spread.heaviest >= kExtremeRatio * spread.lightest;
}

Total Weights::sum_of(Range rows, const double* values) const {
  if (values_.empty())
    return total_of(rows.size(), [=](size_t i) PYBOOST_INLINE { return values[i]; });
  return total_of(rows.size(), [=, weights = &values_[rows.begin]](size_t i)
                                   PYBOOST_INLINE { return values[i] * weights[i]; });
}

std::vector<double> Weights::sum_by_class(std::span<const double> class_of_row,
                                          size_t classes) const {
  std::vector<Total> totals(classes);
  if (values_.empty()) {
    std::vector<double> counts(classes);
    for (const double label : class_of_row) ++counts[static_cast<int32_t>(label)];
    for (size_t label = 0; label < classes; ++label) totals[label] += counts[label];
  }
  for (size_t row = 0; row < values_.size(); ++row) {
    totals[static_cast<int32_t>(class_of_row[row])] += values_[row];
  }
  return summed(std::move(totals), *team_);
}

std::optional<std::vector<double>> Weights::tamed() const {
  if (!are_far_apart_) return {};
  std::vector<double> weights(values_.begin(), values_.end());
  ThreadPool pool(1);
  const double upper_middle = (to_double(all_rows() / 2) + 0.5) / to_double(all_rows());
  const double median =
      weighted_quantiles(std::array{WeightedValues{weights, {}}}, upper_middle, *team_, pool)[0];
  size_t extremes = 0;
  for (size_t row = 0; row < weights.size(); ++row) {
    const bool is_extreme = values_[row] >= kExtremeRatio * median;
    extremes += is_extreme;
    weights[row] = is_extreme ? median : values_[row];
  }
  const bool overwhelm = total_ > 10 * Weights(rows_, weights, *team_).total();
  if (overwhelm && team_->sum(extremes) <= 1 + all_rows() / 100) return weights;
  return {};
}

}  // namespace pyboost
