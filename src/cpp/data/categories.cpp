#include "data/categories.h"

#include <array>
#include <numeric>
#include <stdexcept>
#include <utility>

#include "runtime/numbers.h"

namespace pyboost {
namespace {

constexpr size_t kFolds = 10;
constexpr size_t kMaxPairNumbers = 1'500'000;  // at most 12 MB of a model file

// Reads a column's level codes into a vector that the caller then overwrites with the statistic.
std::vector<double> read_levels(const Table& table, const Feature& feature) {
  std::vector<double> levels(table.rows());
  read_cells(table, feature, Range{0, levels.size()}, levels.data());
  const double count = static_cast<double>(feature.by_level.size() - 1);
  if (!std::ranges::all_of(levels, [&](double level) { return level >= 0 && level < count; })) {
    throw std::invalid_argument("a training row's level code is out of range");
  }
  return levels;
}

// A training row counts the others of its level, as a new row would.
std::vector<double> fit_counts(Feature& feature, const Dataset& data) {
  std::vector<double> values = read_levels(data.table, feature);
  std::vector<double>& counts = feature.by_level;
  for (const double level : values) ++counts[static_cast<size_t>(level) + 1];
  data.team().add_up(counts);
  for (double& value : values) value = counts[static_cast<size_t>(value) + 1] - 1;
  return values;
}

// The weighted sum of target minus prior, and the sum of the weights.
template <class Sum>
struct Evidence {
  Sum excess{}, weight{};

  template <class Other>
  void operator+=(const Evidence<Other>& other) {
    excess += other.excess, weight += other.weight;
  }
};

// For each fold, the evidence of the others, and last that of all. They are summed, not subtracted
// from the total, whose rounding would carry a row's own target.
std::array<Evidence<double>, kFolds + 1> leave_out(const Evidence<Total>* totals) {
  std::array<Evidence<double>, kFolds> folds;
  for (size_t fold = 0; fold < kFolds; ++fold) {
    folds[fold] = {totals[fold].excess.value(), totals[fold].weight.value()};
  }
  std::array<Evidence<double>, kFolds + 1> others;
  Evidence<double> before, after;
  for (size_t fold = 0; fold < kFolds; ++fold) {
    others[fold] += before;
    others[kFolds - 1 - fold] += after;
    before += folds[fold];
    after += folds[kFolds - 1 - fold];
  }
  others.back() = before;
  return others;
}

std::vector<double> fit_means(Feature& feature, const Dataset& data, const MeanTarget& target,
                              Random random) {
  // The prior counts as one row.
  const double prior_weight = data.weights.total() / static_cast<double>(data.weights.all_rows());
  const auto mean = [&](const Evidence<double>& seen) {
    return target.prior + seen.excess / (seen.weight + prior_weight);
  };
  const auto fold_of = [&](Row row) {
    return random.below(kFolds, data.weights.first_row() + row);
  };

  std::vector<double> values = read_levels(data.table, feature);
  const std::span<const double> targets = data.target(target.index);
  const RowGroups groups(std::span<const double>(values), feature.by_level.size() - 1);
  feature.by_level[0] = target.prior;
  const size_t batch = data.team().is_alone() ? 16 : 8192;  // to fit the cache, or to save messages
  std::vector<Evidence<Total>> totals;
  for (size_t first = 0; first < groups.size(); first += batch) {
    const size_t levels = std::min(batch, groups.size() - first);
    totals.assign(levels * kFolds, {});
    for (size_t i = 0; i < levels; ++i) {
      for (const Row row : groups[first + i]) {
        const double y = target.label ? targets[row] == *target.label : targets[row];
        totals[i * kFolds + fold_of(row)] +=
            Evidence<double>{data.weights[row] * (y - target.prior), data.weights[row]};
      }
    }
    data.team().add_up(totals);
    for (size_t i = 0; i < levels; ++i) {
      const auto others = leave_out(&totals[i * kFolds]);
      feature.by_level[first + i + 1] = mean(others.back());
      for (const Row row : groups[first + i]) values[row] = mean(others[fold_of(row)]);
    }
  }
  return values;
}

// Adds the pairs' features, for as many as keep the model small.
void add_pairs(std::vector<Feature>& features, const Dataset& data,
               std::span<const uint32_t> levels, std::span<const ColumnPair> columns,
               size_t outputs, ThreadPool& pool) {
  std::vector<bool> is_checked(levels.size());
  for (const auto [first, second] : columns) {
    for (const uint32_t column : {first, second}) {
      if (column >= levels.size() || levels[column] == 0) {
        throw std::invalid_argument("a pair must be of two categorical columns");
      }
      if (!is_checked[column]) read_levels(data.table, features[column]);
      is_checked[column] = true;
    }
  }
  size_t numbers_left = kMaxPairNumbers;
  for (const ColumnPair pair : columns) {
    pool.checkpoint();
    const auto pairs =
        std::make_shared<LevelPairs>(LevelPairs::of(data.table, pair, levels[pair.first]));
    pairs->unite(data.team(), kMaxPairNumbers);
    const size_t numbers = pairs->starts.size() + pairs->seconds.size() * (outputs + 2);
    if (numbers > numbers_left) continue;
    numbers_left -= numbers;
    for (int32_t output = -1; std::cmp_less(output, outputs); ++output) {
      features.push_back({.column = pair.first,
                          .kind = output < 0 ? FeatureKind::count : FeatureKind::target_mean,
                          .output = output,
                          .by_level = std::vector<double>(pairs->seconds.size() + 1),
                          .pairs = pairs});
    }
  }
}

}  // namespace

TrainingFeatures make_features(const Dataset& data, std::span<const uint32_t> levels,
                               std::span<const ColumnPair> pairs,
                               std::span<const MeanTarget> targets, Random random,
                               ThreadPool& pool) {
  std::vector<Feature> features = number_features(levels.size());
  std::vector<size_t> statistics;
  for (uint32_t column = 0; column < levels.size(); ++column) {
    if (levels[column] == 0) continue;
    const std::vector<double> per_level(levels[column] + size_t{1});
    if (levels[column] <= kMaxSubsetLevels) {
      features[column] = {column, FeatureKind::level, -1, per_level};
      std::iota(features[column].by_level.begin(), features[column].by_level.end(), -1.0);
      features[column].by_level[0] = kMissing;
      continue;
    }
    features[column] = {column, FeatureKind::count, -1, per_level};
    statistics.push_back(column);
    for (int32_t output = 0; output < std::ssize(targets); ++output) {
      statistics.push_back(features.size());
      features.push_back({column, FeatureKind::target_mean, output, per_level});
    }
  }
  check_columns(data.table, features, levels.size());
  const size_t first_pair = features.size();
  add_pairs(features, data, levels, pairs, targets.size(), pool);
  for (size_t index = first_pair; index < features.size(); ++index) statistics.push_back(index);

  std::vector<std::vector<double>> overrides(statistics.empty() ? 0 : features.size());
  data.team().run(pool, statistics.size(), statistics.size() * data.rows(),
                  [&](size_t index, size_t) {
                    Feature& feature = features[statistics[index]];
                    overrides[statistics[index]] =
                        feature.kind == FeatureKind::count
                            ? fit_counts(feature, data)
                            : fit_means(feature, data, targets[feature.output], random);
                  });
  return {std::move(features), std::move(overrides)};
}

}  // namespace pyboost
