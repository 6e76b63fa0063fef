#include "data/sparse_columns.h"

#include <algorithm>
#include <utility>

namespace pyboost {

// A counting sort, with the rows in parts that each know where their entries of a column go.
SparseColumns::SparseColumns(const Table& table, ThreadPool& pool) {
  if (!table.has_sparse()) return;
  const size_t parts = std::clamp<size_t>(table.stored() / (table.width() + 1), 1, pool.size());
  std::vector<std::vector<size_t>> next(parts);
  const auto for_each_entry = [&](const auto& visit) {
    pool.run(parts, table.stored(), [&](size_t part, size_t) {
      next[part].resize(table.width());
      const Range own = Range{0, table.rows()}.part(part, parts);
      for (Row row = own.begin; row < own.end; ++row) {
        table.for_each_stored(
            row, [&](size_t column, double value) { visit(next[part][column]++, row, value); });
        if (row % 1024 == 0) pool.checkpoint();
      }
    });
  };
  for_each_entry([](size_t, Row, double) {});  // counts them

  size_t total = 0;
  for (size_t column = 0; column < table.width(); ++column) {
    starts.push_back(total);
    for (std::vector<size_t>& part : next) total += std::exchange(part[column], total);
  }
  starts.push_back(total);

  rows = Buffer<Row>(total);
  values = Buffer<double>(total);
  for_each_entry([&](size_t place, Row row, double value) {
    rows[place] = row;
    values[place] = value;
  });
}

}  // namespace pyboost
