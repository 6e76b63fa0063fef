// Turns categorical columns into features.
//
// A column with few levels is split by subset. A larger one is replaced by two kinds of number: how
// many training rows have the level, and their mean target, shrunk toward the overall one. A
// training row must not see its own target in that mean, or trees would learn to read it back. So
// the rows are dealt into folds, and each gets the mean over the other folds.
// Chosen pairs of columns get both statistics too, with each pair of levels as one level.
#pragma once

#include <span>
#include <vector>

#include "data/dataset.h"
#include "data/feature.h"
#include "runtime/random.h"

namespace pyboost {

// What a target mean averages for one output: the target itself, or whether it is `label`.
struct MeanTarget {
  double prior;
  std::optional<double> label;
  size_t index = 0;  // which of a row's targets
};

struct TrainingFeatures {
  std::vector<Feature> features;
  std::vector<std::vector<double>> overrides;  // see FeatureTable
};

// `levels` has each column's number of levels, and 0 for a column of numbers.
TrainingFeatures make_features(const Dataset& data, std::span<const uint32_t> levels,
                               std::span<const ColumnPair> pairs,
                               std::span<const MeanTarget> targets, Random random,
                               ThreadPool& pool);

}  // namespace pyboost
