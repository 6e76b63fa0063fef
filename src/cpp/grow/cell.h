// A histogram cell holds the sums of g and h as integers. Integer sums do not depend on order, so
// the model does not depend on the threads, and subtracting one histogram from another is exact.
// Updating a cell of either width is one addition.
#pragma once

#include <cstdint>

#include "runtime/isa.h"
#include "runtime/numbers.h"

namespace pyboost {

struct Sums {
  int64_t g = 0, h = 0;

  Sums operator+(const Sums& other) const { return {g + other.g, h + other.h}; }
  void operator+=(const Sums& other) { *this = *this + other; }
  Sums operator-(const Sums& other) const { return {g - other.g, h - other.h}; }
};

struct RealSums {
  double g = 0, h = 0;
};

// Histograms are stored as words; unsigned, so that packed halves may borrow from each other.
using Word = uint64_t;

// g in the high half and h in the low, 31 bits each.
struct Narrow {
  using Cell = Word;
  using Real = float;  // enough to rank splits

  PYBOOST_INLINE static Cell pack(Sums sums) { return (Word(sums.g) << 32) + Word(sums.h); }
  PYBOOST_INLINE static Sums unpack(Cell cell) { return {int32_t(cell >> 32), int32_t(cell)}; }
};

// 62 bits each: for exact results on few-valued tables, and when some rows dwarf the rest.
struct Wide {
  using Cell = Word __attribute__((vector_size(16)));
  using Real = double;

  PYBOOST_INLINE static Cell pack(Sums sums) { return Cell{Word(sums.g), Word(sums.h)}; }
  PYBOOST_INLINE static Sums unpack(Cell cell) { return {int64_t(cell[0]), int64_t(cell[1])}; }
};

template <class Width>
typename Width::Cell* cells_at(Word* words, size_t first_cell) {
  return reinterpret_cast<typename Width::Cell*>(words) + first_cell;
}

// Integer units per unit of g and of h.
struct Scale {
  double g = 1, h = 1;
};

}  // namespace pyboost
