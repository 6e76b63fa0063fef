#include "data/feature_block.h"

#include <numeric>
#include <utility>

namespace pyboost {
namespace {

constexpr size_t kMaxFixedStrideWidth = 2048;
constexpr size_t kSparseBlockCells = 16'384;
constexpr size_t kMaxSparseBlockWidth = size_t{1} << 23;  // keeps cell numbers within 32 bits

FeatureBlock lay_out(std::span<const uint32_t> features, const BinnedColumns& columns,
                     std::span<const Cuts> cuts) {
  FeatureBlock block;
  block.is_sparse = columns[features.front()].is_sparse;
  block.has_fixed_stride =
      !block.is_sparse && columns.dense_features.size() <= kMaxFixedStrideWidth;
  for (const uint32_t feature : features) {
    const auto bins = static_cast<uint16_t>(cuts[feature].value_bins());
    block.members.push_back(
        {feature, static_cast<uint32_t>(block.cells), bins, columns[feature].zero_bin});
    block.cells += block.is_sparse          ? bins + 1
                   : block.has_fixed_stride ? kDenseCellStride
                                            : (ceil_div(bins + 1, 8) | 1) * 8;
  }
  block.cells = (ceil_div(block.cells, kScanWidth) + 1) * kScanWidth;
  return block;
}

// Every block costs a visit per row, so there are only as many as the entries can pay for.
size_t count_sparse_blocks(const BinnedColumns& columns, std::span<const Cuts> cuts,
                           size_t threads) {
  size_t cells = 0, entries = 0;
  for (const uint32_t feature : columns.sparse_features) {
    cells += cuts[feature].value_bins() + 1;
    entries += columns[feature].rows.size();
  }
  const size_t affordable = std::max(threads, entries / columns.rows() / 4);
  return std::max(std::min(ceil_div(cells, kSparseBlockCells), affordable),
                  ceil_div(columns.sparse_features.size(), kMaxSparseBlockWidth));
}

void fill_dense(FeatureBlock& block, const BinnedColumns& columns, ThreadPool& pool) {
  const size_t row_bytes = block.members.size();
  block.bins = Buffer<uint8_t>(columns.rows() * row_bytes);
  pool.run_chunks(columns.rows(), 512, block.members.size(), [&](Range rows, size_t) {
    for (size_t i = 0; i < block.members.size(); ++i) {
      const uint8_t* from = columns[block.members[i].feature].bins;
      uint8_t* to = &block.bins[i];
      const size_t stride = row_bytes;
#pragma GCC unroll 8
      for (size_t row = rows.begin; row < rows.end; ++row) to[row * stride] = from[row];
    }
  });
}

void fill_sparse(FeatureBlock& block, const BinnedColumns& columns, ThreadPool& pool) {
  const auto for_each_entry = [&](const auto& visit) {
    for (const FeatureBlock::Member& member : block.members) {
      const BinnedColumn& column = columns[member.feature];
      for (size_t i = 0; i < column.rows.size(); ++i) {
        if (column.bins[i] != column.zero_bin) {
          visit(column.rows[i], member.first_cell + column.bins[i]);
        }
      }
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

}  // namespace

std::vector<FeatureBlock> make_blocks(const BinnedColumns& columns, std::span<const Cuts> cuts,
                                      ThreadPool& pool) {
  std::vector<FeatureBlock> blocks;
  size_t cells = 0;
  const auto divide = [&](std::span<const uint32_t> features, size_t count) {
    for (size_t i = 0; i < count; ++i) {
      const Range part = Range{0, features.size()}.part(i, count);
      blocks.push_back(lay_out(features.subspan(part.begin, part.size()), columns, cuts));
      blocks.back().first_cell = std::exchange(cells, cells + blocks.back().cells);
    }
  };
  divide(columns.dense_features, ceil_div(columns.dense_features.size(), kMaxDenseWidth));
  const size_t dense_blocks = blocks.size();
  divide(columns.sparse_features, count_sparse_blocks(columns, cuts, pool.size()));

  for (size_t i = 0; i < dense_blocks; ++i) fill_dense(blocks[i], columns, pool);
  pool.run(blocks.size() - dense_blocks, cells + columns.rows(),
           [&](size_t i, size_t) { fill_sparse(blocks[dense_blocks + i], columns, pool); });
  return blocks;
}

}  // namespace pyboost
