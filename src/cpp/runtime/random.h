// Random draws as hashes of what they decide, such as (seed, round, row). A draw is the same
// whichever thread makes it, and in whatever order.
#pragma once

#include <cstdint>
#include <vector>

#include "runtime/isa.h"
#include "runtime/thread_pool.h"

namespace pyboost {

class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  // 64 random bits, different for each index. The constants are SplitMix64's.
  PYBOOST_INLINE uint64_t bits(uint64_t index) const {
    uint64_t mixed = state_ + (index + 1) * 0x9e3779b97f4a7c15;
    mixed = (mixed ^ (mixed >> 30)) * 0xbf58476d1ce4e5b9;
    mixed = (mixed ^ (mixed >> 27)) * 0x94d049bb133111eb;
    return mixed ^ (mixed >> 31);
  }

  // A whole number below `limit`, which is at most 2^32.
  uint64_t below(uint64_t limit, uint64_t index) const { return (bits(index) >> 32) * limit >> 32; }

  // An independent source of draws.
  Random branch(uint64_t index) const { return Random(bits(index)); }

 private:
  uint64_t state_;
};

// Cuts the places below `total` into `count` equal stretches, and draws one from each. Returns
// those of them that are in `wanted`, rising.
inline std::vector<size_t> draw_evenly(size_t count, size_t total, Range wanted, Random random) {
  std::vector<size_t> places;
  if (count == 0) return places;
  for (size_t i = wanted.begin * count / total; i < count; ++i) {
    const Range stretch = Range{0, total}.part(i, count);
    const size_t place = stretch.begin + random.below(stretch.size(), i);
    if (place >= wanted.end) break;
    if (place >= wanted.begin) places.push_back(place);
  }
  return places;
}

}  // namespace pyboost
