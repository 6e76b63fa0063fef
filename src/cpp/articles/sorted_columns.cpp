#include "articles/sorted_columns.h"

#include "runtime/numbers.h"
#include "runtime/radix_sort.h"

namespace pyboost {
namespace {

SortedColumn sort_column(const Matrix& X, size_t feature) {
  struct Keyed {
    uint64_t key;
    Row row;
  };
  std::vector<Keyed> keyed(X.size()), spare;
  for (Row row = 0; row < X.size(); ++row) keyed[row] = {sort_key(X[row][feature]), row};
  radix_sort(keyed, spare, [](const Keyed& item) { return item.key; });

  SortedColumn sorted(X.size());
  uint32_t rank = 0;
  for (size_t i = 0; i < keyed.size(); ++i) {
    rank += i > 0 && keyed[i].key != keyed[i - 1].key;
    sorted[i] = {keyed[i].row, rank};
  }
  return sorted;
}

}  // namespace

std::vector<SortedColumn> sort_columns(const Matrix& X, ThreadPool& pool) {
  std::vector<SortedColumn> columns(X.features());
  pool.run(X.features(), 8 * X.size() * X.features(),
           [&](size_t feature, size_t) { columns[feature] = sort_column(X, feature); });
  return columns;
}

double threshold_after(const Matrix& X, size_t feature, std::span<const SortedRow> sorted,
                       size_t position) {
  return threshold_between(X[sorted[position].row][feature], X[sorted[position + 1].row][feature]);
}

}  // namespace pyboost
