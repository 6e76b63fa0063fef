// A table's bins, row by row: the layout for building histograms. Features come in blocks whose
// histogram about fits the fastest cache, and a block is the unit of work for a thread.
//
// The cost of a histogram is one addition per row and feature, so both kinds of block avoid some.
// In a dense block, few-valued features share a byte, and one addition counts them all jointly. A
// sparse block lists only the bins other than each feature's commonest.
#pragma once

#include <span>
#include <vector>

#include "data/binned_columns.h"
#include "runtime/team.h"

namespace pyboost {

inline constexpr size_t kMaxLanes = 32;
// Cells from one lane's counts to the next. It is off the power of two, so that the same byte value
// of different lanes falls in different cache sets.
inline constexpr size_t kLaneStride = 256 + 8;
// Threads may share a dense block's scan by slices of this many lanes.
inline constexpr size_t kSliceLanes = 4;
// The split scan reads a histogram this many cells at a time, even past a feature's last bin.
inline constexpr size_t kScanWidth = 16;

struct FeatureBlock {
  struct Member {
    uint32_t feature;
    uint32_t first_cell;  // in the block's histogram: a cell per value bin, and one more
    uint16_t value_bins;
    uint16_t common_bin;  // if sparse: the bin that is not listed, and is found by subtraction
    // If dense: its lane's byte is a mixed-radix number, with this feature's bin as one digit.
    uint16_t lane = 0, place = 1, radix = 0;
  };

  std::vector<Member> members;
  size_t first_cell = 0, cells = 0;  // the block's place in a node's histogram

  // Dense: lane i of row r is bytes[r * lanes + i], and is below lane_sizes[i].
  std::vector<uint16_t> lane_sizes;
  Buffer<uint8_t> bytes;

  // Sparse: row r adds to the cells listed from row_starts[r] to row_starts[r + 1].
  std::vector<size_t> row_starts;
  Buffer<uint32_t> row_cells;

  bool is_sparse() const { return lane_sizes.empty(); }
  // The size of the array that rows are added to.
  size_t bin_sum_cells() const { return is_sparse() ? cells : lane_sizes.size() * kLaneStride; }
};

// Every process of a team gets the same layout.
std::vector<FeatureBlock> make_blocks(const BinnedColumns& columns, std::span<const Cuts> cuts,
                                      const Team& team, ThreadPool& pool);

}  // namespace pyboost
