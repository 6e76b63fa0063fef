// The articles' Matrix: X[i] is a row and X[i][j] a value. It is a view of the caller's array.
#pragma once

#include <span>
#include <stdexcept>

#include "data/table.h"

namespace pyboost {

using Vector = std::span<const double>;

class Matrix {
 public:
  class RowView {
   public:
    RowView(const Table& table, size_t row) : table_(table), row_(row) {}
    double operator[](size_t feature) const { return table_.at(row_, feature); }

   private:
    const Table& table_;
    size_t row_;
  };

  explicit Matrix(const Table& table) : table_(table) {
    if (table.has_sparse()) throw std::invalid_argument("the article models need dense data");
    if (size() == 0 || features() == 0) throw std::invalid_argument("X is empty");
  }

  size_t size() const { return table_.rows(); }
  size_t features() const { return table_.width(); }
  RowView operator[](size_t row) const { return {table_, row}; }

 private:
  const Table& table_;
};

}  // namespace pyboost
