#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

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

  int direction(size_t column) const { return column < monotone.size() ? monotone[column] : 0; }
};

}  // namespace pyboost
