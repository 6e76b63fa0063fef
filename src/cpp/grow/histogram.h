// The kernels that build a block's histogram. Only the `picked` members of the block are kept up.
//
// A finished histogram holds running totals: cell b of a feature has the sums over bins 0 to b,
// which is what the split scan needs. Subtraction works on running totals too, so the larger child
// gets them for free.
#pragma once

#include <span>
#include <vector>

#include "data/feature_block.h"
#include "grow/cell.h"

namespace pyboost {

struct PickedBlock {
  const FeatureBlock* block;
  std::vector<uint32_t> picked;  // indices of members, rising
};

template <class Width>
struct Histogram {
  using Cell = typename Width::Cell;

  const PickedBlock& layout;
  Cell* cells;

  static Histogram at(const PickedBlock& layout, Word* words, size_t first_cell) {
    return {layout, reinterpret_cast<Cell*>(words) + first_cell};
  }

  void clear() const;
  void add_rows(std::span<const Row> rows, const Cell* gradients) const;
  void add(const Cell* other) const;
  // Turns sums per bin into running totals. `total` is the sum over all the node's rows.
  void finish(Sums total) const;
  void subtract(const Cell* other) const;
};

}  // namespace pyboost
