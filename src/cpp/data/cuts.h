// Where a feature is cut into bins.
#pragma once

#include <vector>

#include "runtime/numbers.h"

namespace pyboost {

inline constexpr size_t kMaxValueBins = 255;  // a bin is a byte, and missing values take one

struct Cuts {
  std::vector<double> thresholds;  // bin i holds values up to thresholds[i]
  bool is_lossless = false;        // each distinct value has a bin of its own
  bool can_split = false;          // the rows fall in more than one bin
  bool may_have_missing = true;
  // A bin that holds many rows, and about what share lie outside it. For a sparse column, zero's.
  uint8_t common_bin = 0;
  double other_share = 1;

  size_t value_bins() const { return thresholds.size() + 1; }
  size_t missing_bin() const { return value_bins(); }

  // Every threshold sends it the way that it sends all of the bin's values.
  double value_in(size_t bin) const {
    return bin < thresholds.size()    ? thresholds[bin]
           : bin == thresholds.size() ? kInfinity
                                      : kMissing;
  }
};

}  // namespace pyboost
