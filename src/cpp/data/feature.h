// A feature is what a tree tests: a column's number, a column's level, or a statistic of its level
// or of its pair of levels with another column.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "data/level_pairs.h"
#include "data/table.h"
#include "runtime/numbers.h"

namespace pyboost {

// A categorical column holds level codes from 0 up, and -1 for a level not seen in training.
enum class FeatureKind : uint8_t {
  number,
  level,        // split by subset; training has an unseen level read as missing
  target_mean,  // the level's smoothed mean target
  count,        // the level's number of training rows
};

inline constexpr size_t kMaxSubsetLevels = 32;

struct Feature {
  uint32_t column = 0;
  FeatureKind kind = FeatureKind::number;
  int32_t output = -1;           // the only output whose trees test it, or -1 for all
  std::vector<double> by_level;  // the value for an unseen level, then for each code

  // Cells in this range count as missing, for models from libraries that mark them with a number.
  double missing_from = kInfinity, missing_to = -kInfinity;

  // For a statistic of two columns, `column` is the first, and a row's cell is its pair's code.
  std::shared_ptr<const LevelPairs> pairs = {};

  bool is_plain() const { return kind == FeatureKind::number && missing_from > missing_to; }

  // The feature's value for a cell of its column.
  double of(double cell) const {
    if (cell >= missing_from && cell <= missing_to) return kMissing;
    if (kind == FeatureKind::number) return cell;
    if (cell >= 0 && cell < static_cast<double>(std::ssize(by_level) - 1)) {
      return by_level[static_cast<int64_t>(cell) + 1];
    }
    return kind == FeatureKind::level && std::isnan(cell) ? kMissing : by_level[0];
  }

  double of_row(const double* cells) const {
    return of(pairs ? pairs->code(cells[column], cells[pairs->columns.second]) : cells[column]);
  }

  // Turns the column's values into the feature's, in place.
  void look_up(std::span<double> values) const {
    if (is_plain()) return;
    for (double& value : values) value = of(value);
  }
};

inline std::vector<Feature> number_features(size_t width) {
  std::vector<Feature> features(width);
  for (uint32_t column = 0; column < width; ++column) features[column].column = column;
  return features;
}

// The cells that a feature looks up, for a range or a list of rows.
void read_cells(const Table& table, const Feature& feature, Range rows, double* out);
void read_cells(const Table& table, const Feature& feature, std::span<const Row> rows, double* out);

// A table read as features. Feature i comes from column i; any further features follow.
struct FeatureTable {
  const Table& table;
  std::span<const Feature> features;
  // Per feature, values that replace its own: training rows must not see their own targets.
  std::span<const std::vector<double>> overrides = {};

  size_t rows() const { return table.rows(); }
  bool is_sparse(size_t feature) const { return table.is_sparse(features[feature].column); }

  void read(size_t feature, Range rows, double* out) const {
    if (is_overridden(feature)) {
      std::copy_n(&overrides[feature][rows.begin], rows.size(), out);
    } else {
      read_cells(table, features[feature], rows, out);
      features[feature].look_up({out, rows.size()});
    }
  }

  void gather(size_t feature, std::span<const Row> rows, double* out) const {
    if (is_overridden(feature)) {
      for (const Row row : rows) *out++ = overrides[feature][row];
    } else {
      read_cells(table, features[feature], rows, out);
      features[feature].look_up({out, rows.size()});
    }
  }

  bool is_overridden(size_t feature) const {
    return feature < overrides.size() && !overrides[feature].empty();
  }
};

// Throws unless `table` has the columns that `features` read, with level codes held densely.
void check_columns(const Table& table, std::span<const Feature> features, size_t width);

}  // namespace pyboost
