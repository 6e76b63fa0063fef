#include "data/feature.h"

#include <array>
#include <stdexcept>
#include <string>

namespace pyboost {

void read_cells(const Table& table, const Feature& feature, Range rows, double* out) {
  table.read(feature.column, rows, out);
  if (!feature.pairs) return;
  std::array<double, 256> seconds;
  for (size_t first = rows.begin; first < rows.end; first += seconds.size()) {
    const Range some{first, std::min(first + seconds.size(), rows.end)};
    table.read(feature.pairs->columns.second, some, seconds.data());
    for (size_t i = 0; i < some.size(); ++i, ++out) *out = feature.pairs->code(*out, seconds[i]);
  }
}

void read_cells(const Table& table, const Feature& feature, std::span<const Row> rows,
                double* out) {
  table.gather(feature.column, rows, out);
  for (size_t i = 0; feature.pairs && i < rows.size(); ++i) {
    out[i] = feature.pairs->code(out[i], table.at(rows[i], feature.pairs->columns.second));
  }
}

void check_columns(const Table& table, std::span<const Feature> features, size_t width) {
  if (table.width() != width) {
    throw std::invalid_argument("the table has " + std::to_string(table.width()) +
                                " columns, but the model has " + std::to_string(width));
  }
  if (!table.has_sparse()) return;
  for (const Feature& feature : features) {
    if ((feature.kind != FeatureKind::number && table.is_sparse(feature.column)) ||
        (feature.pairs && table.is_sparse(feature.pairs->columns.second))) {
      throw std::invalid_argument("level codes must be a dense column");
    }
  }
}

}  // namespace pyboost
