#include "data/feature.h"

#include <stdexcept>
#include <string>

namespace pyboost {

void check_columns(const Table& table, std::span<const Feature> features, size_t width) {
  if (table.width() != width) {
    throw std::invalid_argument("the table has " + std::to_string(table.width()) +
                                " columns, but the model has " + std::to_string(width));
  }
  if (!table.has_sparse()) return;
  for (const Feature& feature : features) {
    if (feature.kind != FeatureKind::number && table.is_sparse(feature.column)) {
      throw std::invalid_argument("level codes must be a dense column");
    }
  }
}

}  // namespace pyboost
