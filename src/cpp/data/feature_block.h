// A table's bins, row by row: the layout for building histograms. Features come in blocks whose
// histogram about fits the fastest cache, and a block is the unit of work for a thread.
#pragma once

#include <span>
#include <vector>

#include "data/binned_columns.h"

namespace pyboost {

inline constexpr size_t kMaxDenseWidth = 32;
// Cells from one dense feature's histogram to the next. It is off the power of two, so that the
// same bin of different features falls in different cache sets.
inline constexpr size_t kDenseCellStride = 256 + 8;
// The split scan reads a histogram this many cells at a time, even past a feature's last bin.
inline constexpr size_t kScanWidth = 16;

struct FeatureBlock {
  struct Member {
    uint32_t feature;
    uint32_t first_cell;  // in the block's histogram; one cell per value bin, then one for missing
    uint16_t value_bins;
    uint16_t zero_bin;  // if sparse: the bin that gets no entries, and is filled by subtraction
  };

  std::vector<Member> members;
  size_t first_cell = 0, cells = 0;  // the block's place in a node's histogram
  bool is_sparse = false;
  // Dense members start on a cache line. A fixed stride is faster, but wasteful on very wide
  // tables.
  bool has_fixed_stride = false;

  // Dense: member i of row r is at bins[r * members.size() + i].
  Buffer<uint8_t> bins;

  // Sparse: row r adds to the cells listed from row_starts[r] to row_starts[r + 1].
  std::vector<size_t> row_starts;
  Buffer<uint32_t> row_cells;

  size_t cells_per_row() const {
    return is_sparse ? row_cells.size() / row_starts.size() + 4 : members.size();
  }
};

std::vector<FeatureBlock> make_blocks(const BinnedColumns& columns, std::span<const Cuts> cuts,
                                      ThreadPool& pool);

}  // namespace pyboost
