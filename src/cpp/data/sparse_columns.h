// A table's stored entries, regrouped by column, with rows rising in each.
#pragma once

#include <span>
#include <vector>

#include "data/table.h"
#include "runtime/buffer.h"

namespace pyboost {

struct SparseColumns {
  std::vector<size_t> starts;  // column c has the entries from starts[c] to starts[c + 1]
  Buffer<Row> rows;
  Buffer<double> values;

  SparseColumns(const Table& table, ThreadPool& pool);

  Range entries(size_t column) const { return {starts[column], starts[column + 1]}; }
  std::span<const double> values_of(size_t column) const {
    return values.span().subspan(starts[column], entries(column).size());
  }
};

}  // namespace pyboost
