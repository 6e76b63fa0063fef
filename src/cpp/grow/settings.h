#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "data/level_pairs.h"

namespace pyboost {

enum class Growth { depthwise, best_first, symmetric };

inline constexpr size_t kMaxSymmetricDepth = 16;

// The settings that shape trees, mostly under their Python names. A limit of 0 means none.
struct Settings {
  size_t max_depth = 6;
  size_t max_leaves = 0;
  Growth growth = Growth::depthwise;
  double min_child_weight = 1;
  double reg_lambda = 1;
  double reg_alpha = 0;
  double gamma = 0;
  double max_delta_step = 0;
  bool search_within_delta = false;  // whether Newton steps are the leaves' own, and so bounded too
  double subsample = 1;
  bool sample_by_gradient = false;
  double colsample_bytree = 1;
  double colsample_bynode = 1;
  size_t max_bin = 256;
  uint64_t seed = 0;
  std::vector<int> monotone = {};  // per column: 1 for rising, -1 for falling; or empty
  bool limits_interactions = false;
  std::vector<std::vector<uint32_t>> interaction_groups = {};  // of rising columns

  // The self-tuning fit sets the rest.
  double cut_noise = 0;  // the temperature of CutNoise, in variances of a gradient
  double smoothing = 0;  // a node's value is drawn to its parent's, as if that had this Hessian
  bool is_exact = true;  // whether a table that is binned without loss gets wide cells
  bool has_linear_start = false;
  std::vector<ColumnPair> pairs = {};  // of categorical columns, which get statistics together
  // As one of several Members: its weight, its rate as a multiple of the round's, and its rounds.
  double weight = 1, rate_factor = 1, rounds = 1;

  int direction(size_t column) const { return column < monotone.size() ? monotone[column] : 0; }
};

}  // namespace pyboost
