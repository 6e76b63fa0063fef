// Finds values' bins. A value's bin is the number of thresholds below it, and a missing value takes
// the bin after the last.
#pragma once

#include <array>
#include <cstdint>
#include <span>

namespace pyboost {

class BinSearch {
 public:
  // At most 254 rising thresholds, which must outlive the search.
  explicit BinSearch(std::span<const double> thresholds);

  void find(std::span<const double> values, uint8_t* bins) const;
  uint8_t find(double value) const;

 private:
  std::span<const double> thresholds_;
  int depth_;
  // The thresholds as a complete search tree: the children of node i are 2i and 2i + 1. Floats
  // halve the work, and decide all but the values that round to the same float as a threshold.
  alignas(64) std::array<float, 256> tree_{};
};

}  // namespace pyboost
