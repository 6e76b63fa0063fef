#include "grow/row_partition.h"

#include <algorithm>
#include <numeric>

namespace pyboost {
namespace {

size_t count_shards(size_t rows, size_t threads) {
  constexpr size_t kMinRows = 4096, kCachedRows = 65'536, kMaxRows = size_t{1} << 23;
  const size_t per_thread = std::min(ceil_div(rows, threads * kCachedRows), ceil_div(128, threads));
  // Many shards would slow deep trees, but a task must stay short enough to interrupt.
  return std::max(
      {std::min(per_thread * threads, rows / kMinRows), ceil_div(rows, kMaxRows), size_t{1}});
}

// The first place in [from, end) that holds `row` or more, which is usually near `from`.
const Row* gallop(const Row* from, const Row* end, Row row) {
  ptrdiff_t step = 1;
  for (; step < end - from && from[step] < row; step *= 2) from += step;
  return std::lower_bound(from, from + std::min(step, end - from), row);
}

// Calls visit(row, goes_right) for each of `rows`, in order.
template <class Visit>
void for_each_side(const BinnedColumn& column, const Rule rule, std::span<const Row> rows,
                   Visit visit) {
  const uint8_t* bins = column.bins;
  if (!column.is_sparse) {
#pragma GCC unroll 4
    for (const Row row : rows) visit(row, rule.goes_right(bins[row]));
    return;
  }
  const Row *first = column.rows.data(), *entry = first, *end = first + column.rows.size();
  const uint32_t zero_side = rule.goes_right(column.zero_bin);
  for (const Row row : rows) {
    if (entry != end && *entry < row) entry = gallop(entry, end, row);
    visit(row, entry != end && *entry == row ? rule.goes_right(bins[entry - first]) : zero_side);
  }
}

}  // namespace

RowPartition::RowPartition(const BinnedColumns& columns, ThreadPool& pool)
    : columns_(columns),
      pool_(pool),
      shards_(count_shards(columns.rows(), pool.size())),
      rows_(columns.rows()),
      spare_(pool.size()),
      stretches_(shards_) {}

void RowPartition::reset(RowMask sample) {
  is_divided_.clear();
  make_room(1);
  Rule unsampled_right;
  unsampled_right.send_right({0, 1});
  pool_.run(shards_, rows_.size() / 4, [&](size_t shard, size_t worker) {
    Range& root = stretch(0, shard) = whole_shard(shard);
    vectorized([root, rows = rows_.data()]() PYBOOST_INLINE {
      std::iota(rows + root.begin, rows + root.end, static_cast<Row>(root.begin));
    });
    if (!sample.empty()) {
      root.end = divide(root, {sample.data(), false, 0, {}}, unsampled_right, worker);
    }
  });
}

void RowPartition::reset_to_unsampled() {
  std::ranges::fill(is_divided_, false);
  for (size_t shard = 0; shard < shards_; ++shard) {
    stretch(0, shard) = {stretch(0, shard).end, whole_shard(shard).end};
  }
}

size_t RowPartition::size(size_t node) const {
  size_t rows = 0;
  for (size_t shard = 0; shard < shards_; ++shard) rows += stretch(node, shard).size();
  return rows;
}

void RowPartition::make_room(size_t nodes) {
  for (std::vector<Range>& shard : stretches_) shard.resize(nodes);
  is_divided_.resize(nodes);
}

// Returns where the rows that go right begin.
size_t RowPartition::divide(Range whole, const BinnedColumn& column, const Rule& rule,
                            size_t worker) {
  const std::span<Row> rows = rows_.span().subspan(whole.begin, whole.size());
  if (spare_[worker].size() == 0) spare_[worker] = Buffer<Row>(ceil_div(rows_.size(), shards_));
  Row* spare = spare_[worker].data();

  const Sides sides =
      column.is_sparse ? Sides{} : divide_groups(column.bins, rule.right_bins, rows, spare);
  // Each row is written to both sides and one side advances: a branch could not be predicted.
  size_t left = sides.left, right = sides.right;
  for_each_side(column, rule, rows.subspan(left + right), [&](Row row, uint32_t goes_right) {
    rows.data()[left] = spare[right] = row;
    right += goes_right;
    left += 1 - goes_right;
  });
  std::copy_n(spare, right, rows.data() + left);
  return whole.begin + left;
}

void RowPartition::divide(size_t node, size_t shard, const Rule& rule, size_t worker) {
  const Range whole = stretch(node, shard);
  const size_t middle = divide(whole, columns_[rule.feature], rule, worker);
  stretch(rule.left, shard) = {whole.begin, middle};
  stretch(rule.left + 1, shard) = {middle, whole.end};
}

void RowPartition::split(std::span<const uint32_t> nodes, std::span<const Rule> rules) {
  make_room(rules.size());
  size_t rows = 0;
  for (const uint32_t node : nodes) {
    rows += size(node);
    is_divided_[node] = true;
  }
  // With too few shards to go round, the nodes are shared out too.
  const size_t groups = std::min(nodes.size(), ceil_div(pool_.size(), shards_));
  pool_.run(shards_ * groups, 4 * rows, [&](size_t task, size_t worker) {
    for (size_t i = task % groups; i < nodes.size(); i += groups) {
      divide(nodes[i], task / groups, rules[nodes[i]], worker);
    }
  });
}

void RowPartition::finish_shard(size_t shard, std::span<const Rule> rules, uint32_t* leaf_of_row,
                                size_t worker) {
  for (std::vector<uint32_t> pending{0}; !pending.empty();) {
    const uint32_t node = pending.back();
    pending.pop_back();
    const Rule& rule = rules[node];
    const std::span<const Row> rows = this->rows(node, shard);
    if (rule.is_leaf()) {
      for (const Row row : rows) leaf_of_row[row] = rule.node;
    } else if (!is_divided_[node] && rules[rule.left].is_leaf() && rules[rule.left + 1].is_leaf()) {
      // The last step moves no rows.
      for_each_side(columns_[rule.feature], rule, rows,
                    [leaf_of_row, left = rules[rule.left].node](Row row, uint32_t goes_right) {
                      leaf_of_row[row] = left + goes_right;
                    });
    } else {
      if (!is_divided_[node]) divide(node, shard, rule, worker);
      pending.insert(pending.end(), {rule.left, rule.left + 1});
    }
  }
}

void RowPartition::finish(std::span<const Rule> rules, std::span<uint32_t> leaf_of_row) {
  make_room(rules.size());
  pool_.run(shards_, 2 * rows_.size(), [&](size_t shard, size_t worker) {
    finish_shard(shard, rules, leaf_of_row.data(), worker);
  });
}

}  // namespace pyboost
