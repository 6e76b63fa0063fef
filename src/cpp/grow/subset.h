// Which rows a round trains on, and which columns a tree or a node may split.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <span>
#include <vector>

#include "runtime/random.h"

namespace pyboost {

// A subset whose members are the indices that draw no more than a limit.
class Subset {
 public:
  Subset() = default;  // everything

  // Each index is in with probability `share`.
  static Subset by_chance(double share, Random random) {
    return share < 1 ? Subset(random, static_cast<uint64_t>(std::ldexp(share, 64))) : Subset();
  }

  // Exactly `share` of `candidates`, rounded down but at least one.
  static Subset by_count(std::span<const uint32_t> candidates, double share, Random random) {
    if (share >= 1 || candidates.empty()) return {};
    const double wanted = share * static_cast<double>(candidates.size()) + 1e-9;
    const size_t last = std::max<size_t>(static_cast<size_t>(wanted), 1) - 1;
    std::array<uint64_t, 32> few;
    std::vector<uint64_t> many(candidates.size() > few.size() ? candidates.size() : 0);
    const auto draws = many.empty() ? std::span(few).first(candidates.size()) : std::span(many);
    for (size_t i = 0; i < draws.size(); ++i) draws[i] = random.bits(candidates[i]);
    if (!many.empty()) {
      std::ranges::nth_element(many, many.begin() + last);
      return {random, many[last]};
    }
    // Every node draws, and for a few columns, counting beats branches that cannot be predicted.
    return {random, vectorized([=]() PYBOOST_INLINE {
              uint64_t limit = 0;
              for (const uint64_t draw : draws) {
                size_t rank = 0;
                for (const uint64_t other : draws) rank += other < draw;
                limit = rank == last ? draw : limit;
              }
              return limit;
            })};
  }

  bool is_everything() const { return limit_ == UINT64_MAX; }
  PYBOOST_INLINE bool contains(uint64_t index) const { return random_.bits(index) <= limit_; }

 private:
  Subset(Random random, uint64_t limit) : random_(random), limit_(limit) {}

  Random random_{0};
  uint64_t limit_ = UINT64_MAX;
};

// Per row, 1 if it is in this round's sample and 0 if not. Empty when every row is.
using RowMask = std::span<const uint8_t>;

}  // namespace pyboost
