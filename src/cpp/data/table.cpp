#include "data/table.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

namespace pyboost {
namespace {

void check(const SparseRows& sparse, size_t rows, size_t width) {
  const auto inside = [&](int32_t column) { return static_cast<size_t>(column) < width; };
  if (sparse.starts.size() != rows + 1 || sparse.starts.front() < 0 ||
      !std::ranges::is_sorted(sparse.starts) ||
      std::cmp_greater(sparse.starts.back(), sparse.columns.size()) ||
      !std::ranges::all_of(sparse.columns, inside)) {
    throw std::invalid_argument("the sparse matrix is malformed: an index is out of range");
  }
  for (size_t row = 0; row < rows; ++row) {
    const auto entries = sparse.columns.first(sparse.starts[row + 1]).subspan(sparse.starts[row]);
    if (std::ranges::adjacent_find(entries, std::greater_equal{}) != entries.end()) {
      throw std::invalid_argument("the sparse matrix is malformed: a row's columns do not rise");
    }
  }
}

}  // namespace

void require_few_enough_rows(size_t rows) {
  if (rows > kMaxRows) throw std::invalid_argument("a table may have at most 2^31 - 1 rows");
}

Table::Table(size_t rows, std::vector<Column> columns, std::optional<SparseRows> sparse)
    : rows_(rows), columns_(std::move(columns)), sparse_(sparse) {
  require_few_enough_rows(rows);
  if (sparse_) check(*sparse_, rows, width());
  for (size_t index = 0; index < width(); ++index) {
    if (is_sparse(index) && !sparse_) throw std::invalid_argument("a column has no values");
  }
}

Table Table::of_rows(const double* cells, size_t rows, size_t width, size_t stride) {
  std::vector<Column> columns;
  for (size_t index = 0; index < width; ++index) {
    columns.emplace_back(Column::of({cells + index, 1})).stride = stride * sizeof(double);
  }
  return Table(rows, std::move(columns));
}

Table Table::select(std::span<const Row> rows) const {
  if (selection_ || rows.size() > kMaxRows ||
      std::ranges::any_of(rows, [&](Row row) { return row >= rows_; })) {
    throw std::invalid_argument("the selected rows are not rows of the whole table");
  }
  Table selected = *this;
  selected.rows_ = rows.size();
  selected.selection_ = rows.data();
  return selected;
}

void Table::read_as_bins(size_t index, const Cuts& cuts) {
  Column& column = columns_[index];
  const bool has_bytes =
      column.type == ValueType::u8 && column.stride == 1 && !column.cuts && !selection_;
  uint8_t highest = 0;
  for (size_t row = 0; has_bytes && row < rows_; ++row)
    highest = std::max(highest, static_cast<uint8_t>(column.data[row]));
  if (!has_bytes || highest > cuts.missing_bin())
    throw std::invalid_argument("a column does not hold bins");
  column.cuts = &cuts;
}

template <class Number>
void Table::read(size_t index, Range rows, Number* out) const {
  const Column column = columns_[index];
  with_type(column.type, [&]<class T>(T) {
    if (column.cuts) {
      for (size_t i = 0; i < rows.size(); ++i)
        out[i] = column.cuts->value_in(column.load<uint8_t>(source(rows.begin + i)));
    } else if (selection_) {
      for (size_t i = 0; i < rows.size(); ++i) out[i] = column.load<T>(selection_[rows.begin + i]);
    } else if (column.stride == sizeof(T)) {
      const Column packed{column.data, sizeof(T), column.type};  // a constant stride vectorises
      for (size_t i = 0; i < rows.size(); ++i) out[i] = packed.load<T>(rows.begin + i);
    } else {
      const size_t first = rows.begin, count = rows.size();
#pragma GCC unroll 8
      for (size_t i = 0; i < count; ++i) out[i] = column.load<T>(first + i);
    }
  });
}

template void Table::read(size_t, Range, double*) const;
template void Table::read(size_t, Range, float*) const;

void Table::gather(size_t index, std::span<const Row> rows, double* out) const {
  const Column column = columns_[index];
  with_type(column.type, [&]<class T>(T) {
    for (size_t i = 0; i < rows.size(); ++i) out[i] = column.load<T>(source(rows[i]));
  });
  for (size_t i = 0; column.cuts && i < rows.size(); ++i)
    out[i] = column.cuts->value_in(static_cast<size_t>(out[i]));
}

}  // namespace pyboost
