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
std::vector<double> fit_counts(Feature& feature, const Table& table) {
  std::vector<double> values = read_levels(table, feature);
  double* counts = &feature.by_level[1];
  for (const double level : values) ++counts[static_cast<size_t>(level)];
  for (double& value : values) value = counts[static_cast<size_t>(value)] - 1;
  return values;
}

std::vector<double> fit_means(Feature& feature, const Dataset& data, const MeanTarget& target,
                              Random random) {
  struct Evidence {
    double excess = 0, weight = 0;  // the weighted sum of target minus prior, and of the weights
    void operator+=(const Evidence& other) { excess += other.excess, weight += other.weight; }
  };
  // The prior counts as one row.
  const double prior_weight = data.weights.total() / static_cast<double>(data.rows());
  const auto mean = [&](const Evidence& seen) {
    return target.prior + seen.excess / (seen.weight + prior_weight);
  };

  std::vector<double> values = read_levels(data.table, feature);
  const std::span<const double> targets = data.target(target.index);
  const RowGroups groups(std::span<const double>(values), feature.by_level.size() - 1);
  feature.by_level[0] = target.prior;
  for (size_t level = 0; level + 1 < feature.by_level.size(); ++level) {
    std::array<Evidence, kFolds> folds;
    for (const Row row : groups[level]) {
      const double y = target.label ? targets[row] == *target.label : targets[row];
      folds[random.below(kFolds, row)] +=
          {data.weights[row] * (y - target.prior), data.weights[row]};
    }
    // Summed, not subtracted from the total, whose rounding would carry the row's own target.
    std::array<Evidence, kFolds> others;
    Evidence before, after;
    for (size_t fold = 0; fold < kFolds; ++fold) {
      others[fold] += before;
      others[kFolds - 1 - fold] += after;
      before += folds[fold];
      after += folds[kFolds - 1 - fold];
    }
    feature.by_level[level + 1] = mean(before);
    for (const Row row : groups[level]) values[row] = mean(others[random.below(kFolds, row)]);
  }
  return values;
}

// Adds the pairs' features, for as many as keep the model small.
void add_pairs(std::vector<Feature>& features, const Table& table, std::span<const uint32_t> levels,
               std::span<const ColumnPair> columns, size_t outputs, ThreadPool& pool) {
  std::vector<bool> is_checked(levels.size());
  for (const auto [first, second] : columns) {
    for (const uint32_t column : {first, second}) {
      if (column >= levels.size() || levels[column] == 0) {
        throw std::invalid_argument("a pair must be of two categorical columns");
      }
      if (!is_checked[column]) read_levels(table, features[column]);
      is_checked[column] = true;
    }
  }
  size_t numbers_left = kMaxPairNumbers;
  for (const ColumnPair pair : columns) {
    pool.checkpoint();
    const auto pairs =
        std::make_shared<const LevelPairs>(LevelPairs::of(table, pair, levels[pair.first]));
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
  add_pairs(features, data.table, levels, pairs, targets.size(), pool);
  for (size_t index = first_pair; index < features.size(); ++index) statistics.push_back(index);

  std::vector<std::vector<double>> overrides(statistics.empty() ? 0 : features.size());
  pool.run(statistics.size(), statistics.size() * data.rows(), [&](size_t index, size_t) {
    Feature& feature = features[statistics[index]];
    overrides[statistics[index]] = feature.kind == FeatureKind::count
                                       ? fit_counts(feature, data.table)
                                       : fit_means(feature, data, targets[feature.output], random);
  });
  return {std::move(features), std::move(overrides)};
}

}  // namespace pyboost
