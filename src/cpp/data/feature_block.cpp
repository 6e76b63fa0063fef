#include "data/feature_block.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace pyboost {
namespace {

constexpr size_t kSparseBlockCells = 16'384;
constexpr size_t kMaxSparseBlockWidth = size_t{1} << 23;  // keeps cell numbers within 32 bits
constexpr double kMaxSparseShare = 0.3;                   // of rows outside the commonest bin
constexpr double kMinSparseSaving = 32;                   // additions per row
constexpr size_t kRowsPerJointCell = 32;                  // below this, joint counts cost too much

using Lane = std::vector<uint32_t>;  // features that share a byte

size_t bins_in_use(const Cuts& cuts) { return cuts.value_bins() + cuts.may_have_missing; }

// Moves to `sparse` the dense columns that are mostly one value, if there are enough to pay.
void move_mostly_constant(std::vector<uint32_t>& dense, std::vector<uint32_t>& sparse,
                          std::span<const Cuts> cuts) {
  const auto is_full = [&](uint32_t feature) {
    return cuts[feature].other_share > kMaxSparseShare;
  };
  double saving = 0;
  for (const uint32_t feature : dense) {
    const size_t bins = bins_in_use(cuts[feature]);
    const double share_of_lane = bins <= 4 ? 0.25 : bins <= 16 ? 0.5 : 1;
    if (!is_full(feature)) saving += share_of_lane - 2 * cuts[feature].other_share;
  }
  if (saving < kMinSparseSaving) return;
  const auto moved = std::stable_partition(dense.begin(), dense.end(), is_full);
  sparse.insert(sparse.end(), moved, dense.end());
  dense.erase(moved, dense.end());
}

// Each lane takes the largest feature left, and then the smallest ones while they fit.
std::vector<Lane> share_lanes(std::vector<uint32_t> features, std::span<const Cuts> cuts,
                              size_t rows) {
  const auto size_of = [&](uint32_t feature) { return bins_in_use(cuts[feature]); };
  std::ranges::stable_sort(features, std::greater{}, size_of);
  const size_t limit = std::min<size_t>(256, rows / kRowsPerJointCell);
  std::vector<Lane> lanes;
  for (size_t largest = 0, end = features.size(); largest < end;) {
    Lane& lane = lanes.emplace_back(1, features[largest++]);
    for (size_t size = size_of(lane[0]); largest < end && lane.size() < 4; --end) {
      if ((size *= size_of(features[end - 1])) > limit) break;
      lane.push_back(features[end - 1]);
    }
  }
  return lanes;
}

FeatureBlock::Member& add_member(FeatureBlock& block, uint32_t feature, const Cuts& cuts) {
  const auto bins = static_cast<uint16_t>(cuts.value_bins());
  const auto first_cell = static_cast<uint32_t>(std::exchange(block.cells, block.cells + bins + 1));
  return block.members.emplace_back(
      FeatureBlock::Member{feature, first_cell, bins, cuts.common_bin});
}

FeatureBlock dense_block(std::span<const Lane> lanes, std::span<const Cuts> cuts) {
  FeatureBlock block;
  for (const Lane& lane : lanes) {
    uint16_t size = 1;
    for (const uint32_t feature : lane) {
      FeatureBlock::Member& member = add_member(block, feature, cuts[feature]);
      member.lane = block.lane_sizes.size();
      member.radix = bins_in_use(cuts[feature]);
      member.place = std::exchange(size, size * member.radix);
    }
    block.lane_sizes.push_back(size);
    if (block.lane_sizes.size() % kSliceLanes == 0) block.cells += kScanWidth;
  }
  return block;
}

// Every block costs a visit per row, so there are only as many as the entries can pay for.
size_t count_sparse_blocks(std::span<const uint32_t> features, std::span<const Cuts> cuts,
                           size_t threads) {
  size_t cells = 0;
  double entries_per_row = 0;
  for (const uint32_t feature : features) {
    cells += cuts[feature].value_bins() + 1;
    entries_per_row += cuts[feature].other_share;
  }
  const size_t affordable = std::max(threads, static_cast<size_t>(entries_per_row / 6));
  return std::max(std::min(ceil_div(cells, kSparseBlockCells), affordable),
                  ceil_div(features.size(), kMaxSparseBlockWidth));
}

void fill_dense(FeatureBlock& block, const BinnedColumns& columns, ThreadPool& pool) {
  const size_t lanes = block.lane_sizes.size();
  block.bytes = Buffer<uint8_t>(columns.rows() * lanes);
  pool.run_chunks(columns.rows(), 512, block.members.size(), [&](Range rows, size_t) {
    for (const FeatureBlock::Member& member : block.members) {
      const uint8_t* from = columns[member.feature].bins;
      uint8_t* to = &block.bytes[member.lane];
      const size_t stride = lanes, place = member.place;
      if (place == 1) {
#pragma GCC unroll 8
        for (size_t row = rows.begin; row < rows.end; ++row) to[row * stride] = from[row];
      } else {
        for (size_t row = rows.begin; row < rows.end; ++row) to[row * stride] += from[row] * place;
      }
    }
  });
}

// Calls visit(row, bin) for each row outside the commonest bin, in order.
template <class Visit>
void for_each_uncommon(const BinnedColumn& column, size_t rows, size_t common, const Visit& visit) {
  if (!column.is_sparse) {
    for (Row row = 0; row < rows; ++row) {
      if (column.bins[row] != common) visit(row, column.bins[row]);
    }
    return;
  }
  for (size_t i = 0; i < column.rows.size(); ++i) {
    if (column.bins[i] != common) visit(column.rows[i], column.bins[i]);
  }
}

void fill_sparse(FeatureBlock& block, const BinnedColumns& columns, ThreadPool& pool) {
  const auto for_each_entry = [&](const auto& visit) {
    for (const FeatureBlock::Member& member : block.members) {
      for_each_uncommon(columns[member.feature], columns.rows(), member.common_bin,
                        [&](Row row, uint8_t bin) { visit(row, member.first_cell + bin); });
      pool.checkpoint();
    }
  };
  std::vector<size_t>& starts = block.row_starts;
  starts.resize(columns.rows() + 1);
  for_each_entry([&](Row row, uint32_t) { ++starts[row + 1]; });
  std::partial_sum(starts.begin(), starts.end(), starts.begin());

  block.row_cells = Buffer<uint32_t>(starts.back());
  std::vector<size_t> next = starts;
  for_each_entry([&](Row row, uint32_t cell) { block.row_cells[next[row]++] = cell; });
}

template <class T>
std::span<const T> part_of(const std::vector<T>& items, size_t index, size_t parts) {
  const Range part = Range{0, items.size()}.part(index, parts);
  return std::span(items).subspan(part.begin, part.size());
}

}  // namespace

std::vector<FeatureBlock> make_blocks(const BinnedColumns& columns, std::span<const Cuts> cuts,
                                      const Team& team, ThreadPool& pool) {
  std::vector<uint32_t> dense = columns.dense_features, sparse;
  for (const uint32_t feature : columns.sparse_features) {
    (columns[feature].is_sparse ? sparse : dense).push_back(feature);
  }
  move_mostly_constant(dense, sparse, cuts);
  const std::vector<Lane> lanes = share_lanes(std::move(dense), cuts, team.sum(columns.rows()));
  const size_t dense_blocks = ceil_div(lanes.size(), kMaxLanes);
  const size_t sparse_blocks = count_sparse_blocks(sparse, cuts, team.max(pool.size()));

  std::vector<FeatureBlock> blocks(dense_blocks + sparse_blocks);
  for (size_t i = 0; i < dense_blocks; ++i) {
    blocks[i] = dense_block(part_of(lanes, i, dense_blocks), cuts);
    fill_dense(blocks[i], columns, pool);
  }
  pool.run(sparse_blocks, sparse.size() * columns.rows(), [&](size_t i, size_t) {
    FeatureBlock& block = blocks[dense_blocks + i];
    for (const uint32_t feature : part_of(sparse, i, sparse_blocks)) {
      add_member(block, feature, cuts[feature]);
    }
    fill_sparse(block, columns, pool);
  });

  size_t cells = 0;
  for (FeatureBlock& block : blocks) {
    block.cells = (ceil_div(block.cells, kScanWidth) + 1) * kScanWidth;
    block.first_cell = std::exchange(cells, cells + block.cells);
  }
  return blocks;
}

}  // namespace pyboost
