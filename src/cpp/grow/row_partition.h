// Which rows are at which node of the tree being grown.
//
// The rows are divided into shards that about fit a thread's cache. In each shard a node is one
// stretch of an index array, with rows rising, and a split divides that stretch in place. Shards
// never trade rows, so nothing is merged. All nodes of one shard are handled together, so that a
// level of the tree reads each cache line from memory once, and not once per node.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "data/binned_columns.h"
#include "grow/row_groups.h"
#include "grow/subset.h"

namespace pyboost {

// A node's test, on bins.
struct Rule {
  uint32_t feature = 0;
  uint32_t left = 0;  // the left child, followed by the right; 0 in a leaf
  uint32_t node = 0;  // its place in the finished tree, where siblings are neighbours too
  BinSet right_bins{};

  bool is_leaf() const { return left == 0; }
  void send_right(Range bins) {
    for (size_t first = bins.begin / 32 * 32; first < bins.end; first += 32) {
      const uint64_t below_end = (uint64_t{1} << std::min<size_t>(bins.end - first, 32)) - 1;
      const size_t skipped = std::max(bins.begin, first) - first;
      right_bins[first / 32] |= static_cast<uint32_t>(below_end >> skipped << skipped);
    }
  }
  uint32_t goes_right(uint8_t bin) const { return right_bins[bin / 32] >> bin % 32 & 1; }
};

class RowPartition {
 public:
  RowPartition(const BinnedColumns& columns, ThreadPool& pool);

  // Puts the sample's rows at the root.
  void reset(RowMask sample = {});
  // Puts there the rows that the last `reset` left out.
  void reset_to_unsampled();

  // Moves the rows of `nodes` to their children.
  void split(std::span<const uint32_t> nodes, std::span<const Rule> rules);

  // Takes every row the rest of the way down, and records its leaf.
  void finish(std::span<const Rule> rules, std::span<uint32_t> leaf_of_row);

  size_t size(size_t node) const;

  size_t shards() const { return shards_; }
  std::span<const Row> rows(size_t node, size_t shard) const {
    return rows_.span().subspan(stretch(node, shard).begin, stretch(node, shard).size());
  }

 private:
  Range& stretch(size_t node, size_t shard) { return stretches_[shard][node]; }
  Range stretch(size_t node, size_t shard) const { return stretches_[shard][node]; }
  Range whole_shard(size_t shard) const { return Range{0, rows_.size()}.part(shard, shards_); }
  void make_room(size_t nodes);
  size_t divide(Range whole, const BinnedColumn& column, const Rule& rule, size_t worker);
  void divide(size_t node, size_t shard, const Rule& rule, size_t worker);
  void finish_shard(size_t shard, std::span<const Rule> rules, uint32_t* leaf_of_row,
                    size_t worker);

  const BinnedColumns& columns_;
  ThreadPool& pool_;
  size_t shards_;
  Buffer<Row> rows_;
  std::vector<Buffer<Row>> spare_;             // per worker: room for one shard
  std::vector<std::vector<Range>> stretches_;  // per shard and node
  std::vector<uint8_t> is_divided_;            // per node
};

}  // namespace pyboost
