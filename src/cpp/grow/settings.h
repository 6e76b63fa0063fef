#pragma once

#include <cstddef>
#include <cstdint>

namespace pyboost {

// The engine's settings, under their Python names. A limit of 0 means none.
struct Settings {
  size_t n_estimators = 100;
  double learning_rate = 0.1;
  size_t max_depth = 6;
  size_t max_leaves = 0;
  bool best_first = false;
  double min_child_weight = 1;
  double reg_lambda = 1;
  double reg_alpha = 0;
  double gamma = 0;
  double subsample = 1;
  bool sample_by_gradient = false;
  double colsample_bytree = 1;
  double colsample_bynode = 1;
  size_t max_bin = 256;
  size_t early_stopping_rounds = 0;
  uint64_t seed = 0;
};

}  // namespace pyboost
