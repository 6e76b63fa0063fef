// The inner loops of bit-sliced scoring. A plane is one vector with a bit for each row of a block:
// row r is bit r / B of byte r % B, where B is the vector's size in bytes.
#pragma once

#include <cstdint>
#include <span>

namespace pyboost {

// Eight times a plane's index, which an address scales to any vector size for free.
using PlaneRef = uint16_t;

inline constexpr size_t kMaxPlanes = 8192;
inline constexpr size_t kMaxSelectHeight = 10;
inline constexpr size_t kMaxPermutedLeaves = 256;

// Holds for the rows whose bin is at least `bin`, missing ones aside if `missing_left`.
struct BinTest {
  uint8_t bin, missing_left;
};

// With leaves numbered from left to right, let at_least[i] be the rows whose leaf is i or later.
// A node over leaves [first, end), whose right child starts at `middle`, gives at_least[middle]:
// at_least[first] where its test holds, and at_least[end] elsewhere.
struct Boundary {
  PlaneRef test, first, end, middle;
};

struct PlaneKernels {
  size_t block_rows;

  // Writes a plane per test, from a block's bins.
  void (*compare)(const uint8_t* bins, uint8_t missing_bin, std::span<const BinTest> tests,
                  std::byte* planes);

  // Writes a plane per union of `marked` planes, and returns the end of them. Each union is its
  // number of members, which is a multiple of 4, plus 1 if it is to be complemented; and then the
  // members.
  std::byte* (*unite)(const std::byte* marked, std::span<const uint32_t> unions, std::byte* planes);

  // These two write each row's leaf number: a block of low bytes, then one of high bytes if needed.
  // `tests` is a complete tree, level by level, and a leaf's number is the path to it. It is the
  // faster for trees that are nearly complete.
  void (*select_leaves)(const std::byte* planes, const PlaneRef* tests, size_t height,
                        uint8_t* numbers);
  // Parents come first, and a leaf's number is the Gray code of its place.
  void (*bound_leaves)(const std::byte* planes, std::span<const Boundary> nodes,
                       std::byte* at_least, uint8_t* numbers);

  // Adds values[number] to each row's score. There are a power of two of them, and at least 64. For
  // up to kMaxPermutedLeaves, `quarters` has the lowest 16 bits of each, then the next 16, and so
  // on.
  void (*add_leaves)(const uint8_t* numbers, std::span<const double> values,
                     const uint16_t* quarters, double* scores);
};

const PlaneKernels& plane_kernels();  // for the chosen instruction set

}  // namespace pyboost
