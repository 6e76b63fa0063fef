// A feature's distinct values with their counts in a sample, and the cut points that follow.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace pyboost {

struct Tally {
  std::vector<double> values;  // rising
  std::vector<uint32_t> counts;
  bool has_missing = false;

  // Adds `count` of `value`, which is not NaN.
  void add(double value, uint32_t count);

  // At most `bins` - 1 thresholds: one between every two values if that fits, and otherwise spread
  // so that bins hold equal counts, with a bin to itself for each very common value.
  std::vector<double> thresholds(size_t bins) const;
};

// Holds the sort's buffers between features.
class TallyMaker {
 public:
  const Tally& tally(std::span<const double> sample);

 private:
  std::vector<uint64_t> keys_, spare_;
  Tally tally_;
};

}  // namespace pyboost
