#pragma once

#include <algorithm>
#include <numeric>
#include <span>
#include <vector>

#include "data/table.h"

namespace pyboost {

// Rows grouped by a small whole number, and rising within each group.
class RowGroups {
 public:
  RowGroups() = default;

  // Each row's group is below `groups`.
  template <class Number>
  RowGroups(std::span<const Number> group_of_row, size_t groups)
      : starts_(groups + 1), rows_(group_of_row.size()) {
    for (const Number group : group_of_row) ++starts_[static_cast<size_t>(group)];
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    for (Row row = rows_.size(); row-- > 0;) {
      rows_[--starts_[static_cast<size_t>(group_of_row[row])]] = row;
    }
  }

  size_t size() const { return starts_.size() - 1; }

  std::span<const Row> operator[](size_t group) const {
    return std::span(rows_).subspan(starts_[group], starts_[group + 1] - starts_[group]);
  }

 private:
  std::vector<Row> starts_{0}, rows_;
};

}  // namespace pyboost
