// Each feature's rows in rising order of value. Sorting once per fit, rather than once per node or
// round, is what makes the article models fast.
#pragma once

#include <span>
#include <vector>

#include "articles/matrix.h"
#include "runtime/thread_pool.h"

namespace pyboost {

struct SortedRow {
  Row row;
  uint32_t rank;  // among the feature's distinct values: equal values share a rank
};

using SortedColumn = std::vector<SortedRow>;

// Rows of equal value keep their order.
std::vector<SortedColumn> sort_columns(const Matrix& X, ThreadPool& pool);

// The threshold between the row at `position` of a feature's sorted rows and the next one.
double threshold_after(const Matrix& X, size_t feature, std::span<const SortedRow> sorted,
                       size_t position);

}  // namespace pyboost
