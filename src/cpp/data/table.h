// A read-only view of the caller's table. Each column keeps its own type and stride, and is turned
// into doubles a few rows at a time. Columns may instead lie in one sparse matrix.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <vector>

#include "data/cuts.h"
#include "runtime/thread_pool.h"

namespace pyboost {

using Row = uint32_t;
inline constexpr size_t kMaxRows = INT32_MAX;

void require_few_enough_rows(size_t rows);

enum class ValueType : uint8_t { f32, f64, i8, i16, i32, i64, u8, u16, u32, u64 };

// Calls visit(T{}) with the C++ type that `type` stands for.
template <class Visit>
auto with_type(ValueType type, const Visit& visit) {
  // clang-format off
  switch (type) {
    case ValueType::f32: return visit(float{});
    case ValueType::f64: return visit(double{});
    case ValueType::i8: return visit(int8_t{});
    case ValueType::i16: return visit(int16_t{});
    case ValueType::i32: return visit(int32_t{});
    case ValueType::i64: return visit(int64_t{});
    case ValueType::u8: return visit(uint8_t{});
    case ValueType::u16: return visit(uint16_t{});
    case ValueType::u32: return visit(uint32_t{});
    default: return visit(uint64_t{});
  }
  // clang-format on
}

struct Column {
  const std::byte* data = nullptr;  // null when the column lies in the sparse matrix
  ptrdiff_t stride = 0;             // in bytes
  ValueType type = ValueType::f64;
  // If set, the column was binned beforehand and holds the bytes. Each reads as a value in its bin.
  const Cuts* cuts = nullptr;

  template <class T>
  T load(size_t index) const {
    T value;  // copied, because the caller's array need not be aligned
    std::memcpy(&value, data + static_cast<ptrdiff_t>(index) * stride, sizeof(T));
    return value;
  }

  double operator[](size_t index) const {
    if (cuts) return cuts->value_in(load<uint8_t>(index));
    return with_type(type, [&]<class T>(T) { return static_cast<double>(load<T>(index)); });
  }

  static Column of(std::span<const double> values) {
    return {reinterpret_cast<const std::byte*>(values.data()), sizeof(double), ValueType::f64};
  }
};

// Compressed sparse rows, with columns rising in each.
struct SparseRows {
  std::span<const int64_t> starts;
  std::span<const int32_t> columns;
  Column values;
  double absent = 0;  // an absent entry's value, which only prediction lets differ from zero
};

class Table {
 public:
  // Throws unless the sparse matrix is well formed and present for the columns that need it.
  Table(size_t rows, std::vector<Column> columns, std::optional<SparseRows> sparse = {});

  // Rows of `width` doubles each, which begin `stride` doubles apart.
  static Table of_rows(const double* cells, size_t rows, size_t width, size_t stride);

  // The same table with only these rows, which must outlive it. Nothing is copied.
  Table select(std::span<const Row> rows) const;

  // Marks a column as binned beforehand. Throws unless it holds bins of these cuts.
  void read_as_bins(size_t index, const Cuts& cuts);

  size_t rows() const { return rows_; }
  size_t width() const { return columns_.size(); }
  const Column& column(size_t index) const { return columns_[index]; }
  bool is_sparse(size_t index) const { return columns_[index].data == nullptr; }
  bool has_sparse() const { return sparse_.has_value(); }
  size_t stored() const { return sparse_ ? sparse_->columns.size() : 0; }  // at most

  // The bytes of a column that was binned beforehand, unless rows were selected; otherwise null.
  const uint8_t* bins(size_t index) const {
    const Column& column = columns_[index];
    return column.cuts && !selection_ ? reinterpret_cast<const uint8_t*>(column.data) : nullptr;
  }

  double absent() const { return sparse_->absent; }

  // These read dense columns.
  double at(size_t row, size_t index) const { return columns_[index][source(row)]; }
  template <class Number>  // double or float
  void read(size_t index, Range rows, Number* out) const;
  void gather(size_t index, std::span<const Row> rows, double* out) const;

  // Calls visit(column, value) for each stored entry of a row's sparse columns.
  template <class Visit>
  void for_each_stored(size_t row, const Visit& visit) const {
    const int64_t end = sparse_->starts[source(row) + 1];
    for (int64_t entry = sparse_->starts[source(row)]; entry < end; ++entry) {
      const auto index = static_cast<size_t>(sparse_->columns[entry]);
      if (is_sparse(index)) visit(index, sparse_->values[entry]);
    }
  }

 private:
  size_t source(size_t row) const { return selection_ ? selection_[row] : row; }

  size_t rows_;
  std::vector<Column> columns_;
  std::optional<SparseRows> sparse_;
  const Row* selection_ = nullptr;
};

}  // namespace pyboost
