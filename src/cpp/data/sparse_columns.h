// A table's stored entries, regrouped by column, with rows rising in each.
#pragma once

#include <numeric>
#include <span>
#include <vector>

#include "data/table.h"
#include "runtime/buffer.h"

namespace pyboost {

struct SparseColumns {
  std::vector<size_t> starts;  // column c has the entries from starts[c] to starts[c + 1]
  Buffer<Row> rows;
  Buffer<double> values;

  SparseColumns(const Table& table, ThreadPool& pool) {
    if (!table.has_sparse()) return;
    const auto for_each_entry = [&](const auto& visit) {
      for (Row row = 0; row < table.rows(); ++row) {
        table.for_each_stored(row, [&](size_t column, double value) { visit(row, column, value); });
        if (row % 1024 == 0) pool.checkpoint();
      }
    };
    starts.resize(table.width() + 1);
    for_each_entry([&](Row, size_t column, double) { ++starts[column + 1]; });
    std::partial_sum(starts.begin(), starts.end(), starts.begin());

    rows = Buffer<Row>(starts.back());
    values = Buffer<double>(starts.back());
    std::vector<size_t> next = starts;
    for_each_entry([&](Row row, size_t column, double value) {
      rows[next[column]] = row;
      values[next[column]++] = value;
    });
  }

  Range entries(size_t column) const { return {starts[column], starts[column + 1]}; }
  std::span<const double> values_of(size_t column) const {
    return values.span().subspan(starts[column], entries(column).size());
  }
};

}  // namespace pyboost
