// The kernels that build histograms.
//
// Rows are first added to a block's BinSums. Each feature's sums are then turned into running
// totals, where cell b holds bins 0 to b, which is what the split scan needs. Subtraction works on
// running totals too, so a node's larger child gets them for free.
#pragma once

#include <span>
#include <vector>

#include "data/feature_block.h"
#include "grow/cell.h"

namespace pyboost {

// The part of a block that one tree may use.
struct PickedBlock {
  const FeatureBlock* block;
  std::vector<FeatureBlock::Member> members = {};
  std::vector<uint32_t> lanes = {};  // rising

  void add(const FeatureBlock::Member& member);  // in the block's order

  // Estimates of the work per row, and per node.
  size_t additions_per_row() const;
  size_t cells_in_use() const;

  std::vector<PickedBlock> slices() const;
};

template <class Width>
struct BinSums {
  using Cell = typename Width::Cell;

  const PickedBlock& layout;
  Cell* cells;

  void clear() const;
  void add_rows(std::span<const Row> rows, const Cell* gradients) const;
  void add(const Cell* other) const;

  // To and from just the cells in use, side by side.
  void pack(Cell* packed) const;
  void unpack(const Cell* packed) const;

  // Writes one per value bin. `total` is the sum over all the node's rows.
  void running_totals(const FeatureBlock::Member& member, Sums total, Cell* running) const;
};

void subtract_words(Word* from, const Word* other, size_t words);

}  // namespace pyboost
