// Finds values' bins. A value's bin is the number of thresholds below it, and a missing value takes
// the bin after the last.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace pyboost {

inline constexpr size_t kMaxThresholds = 254;

class BinSearch {
 public:
  // At most kMaxThresholds rising thresholds, which must outlive the search.
  explicit BinSearch(std::span<const double> thresholds);

  void find(std::span<const double> values, uint8_t* bins) const;
  void find(std::span<const float> values, uint8_t* bins) const;
  uint8_t find(double value) const;

  uint8_t missing_bin() const { return thresholds_.size() + 1; }

 private:
  std::span<const double> thresholds_;
  int depth_;
  // The thresholds as complete search trees, in which the children of node i are 2i and 2i + 1.
  // They hold the keys of floats, which halves the work. Rounded down, they decide every float.
  // Rounded to nearest, they decide all doubles but those that round to the same float.
  std::vector<int32_t> rounded_down_, nearest_;
};

}  // namespace pyboost
