// What monotone and interaction constraints leave open to a node.
#pragma once

#include <algorithm>
#include <span>
#include <utility>
#include <vector>

#include "runtime/numbers.h"

namespace pyboost {

// The range that the values of a node's leaves must keep to.
struct Bounds {
  double low = -kInfinity, high = kInfinity;

  PYBOOST_INLINE double clamp(double value) const { return std::min(std::max(value, low), high); }

  // The bounds of two children with these values. Under a constraint they meet midway, so that
  // every leaf on one side is at most every leaf on the other.
  std::pair<Bounds, Bounds> divide(int direction, double left, double right) const {
    const double middle = clamp(clamp(left) / 2 + clamp(right) / 2);
    const Bounds lower{low, middle}, upper{middle, high};
    return direction == 0  ? std::pair(*this, *this)
           : direction > 0 ? std::pair(lower, upper)
                           : std::pair(upper, lower);
  }
};

// Those of `columns` that may be tested below tests on `path`: the path's own, and those of any
// group that holds all of it. All of these lists rise.
inline std::vector<uint32_t> may_interact(std::span<const std::vector<uint32_t>> groups,
                                          std::span<const uint32_t> path,
                                          std::span<const uint32_t> columns) {
  std::vector<uint32_t> allowed(path.begin(), path.end());
  for (const std::vector<uint32_t>& group : groups) {
    if (!std::ranges::includes(group, path)) continue;
    std::ranges::copy_if(group, std::back_inserter(allowed), [&](uint32_t column) {
      return std::ranges::binary_search(columns, column);
    });
  }
  std::ranges::sort(allowed);
  allowed.erase(std::unique(allowed.begin(), allowed.end()), allowed.end());
  return allowed;
}

}  // namespace pyboost
