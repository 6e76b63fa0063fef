// Divides rows between a node's children a vector at a time, where the instruction set can.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "data/table.h"

namespace pyboost {

using BinSet = std::array<uint32_t, 8>;  // a bit per bin

// How many rows went each way.
struct Sides {
  size_t left = 0, right = 0;
};

// Takes some of the first `rows`, which must be rising, and leaves the rest to the caller. Those
// that go left are packed at the front, and the others in `spare`, both in order.
Sides divide_groups(const uint8_t* bins, const BinSet& right_bins, std::span<Row> rows, Row* spare);

}  // namespace pyboost
