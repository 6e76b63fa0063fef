// A table with a target and a weight per row.
#pragma once

#include <algorithm>
#include <cmath>
#include <memory>
#include <numeric>
#include <span>
#include <vector>

#include "data/row_groups.h"
#include "data/table.h"

namespace pyboost {

class Weights {
 public:
  // `values` are positive. With none, every row weighs 1.
  Weights(size_t rows, std::span<const double> values) : values_(values) {
    total_ = values.empty() ? static_cast<double>(rows)
                            : std::accumulate(values.begin(), values.end(), 0.0);
    const auto is_count = [](double weight) { return weight == std::floor(weight); };
    are_counts_ = !values.empty() && total_ <= kMaxCount && std::ranges::all_of(values, is_count);
    are_frequencies_ = are_counts_ && std::ranges::min(values) == 1;
    observations_ = are_frequencies_ ? total_ : static_cast<double>(rows);
  }

  double operator[](size_t row) const { return values_.empty() ? 1 : values_[row]; }
  std::span<const double> values() const { return values_; }
  double total() const { return total_; }

  // Whole weights are applied after every rounding, so that they act exactly as repeated rows.
  // At most one of these two is not empty.
  std::span<const double> counts() const { return are_counts_ ? values_ : values_.first(0); }
  std::span<const double> factors() const { return are_counts_ ? values_.first(0) : values_; }

  // Counts that begin at 1 say how often a row was seen. Other weights only say how much it
  // matters.
  bool are_frequencies() const { return are_frequencies_; }
  double observations() const { return observations_; }

  // The weights with a few overwhelming ones replaced by the median; empty if there are none. What
  // is estimated from the table as a whole, such as the start, must suit the ordinary rows.
  std::vector<double> tamed() const;

 private:
  static constexpr double kMaxCount = 0x1p26;

  std::span<const double> values_;
  double total_, observations_;
  bool are_counts_, are_frequencies_;
};

struct Dataset {
  const Table& table;
  std::span<const double> y;  // numbers or class indices, one target's rows after another's
  Weights weights;
  std::span<const double> offsets = {};           // if any: one output's rows after another's
  std::shared_ptr<const RowGroups> queries = {};  // for ranking

  size_t rows() const { return table.rows(); }
  std::span<const double> target(size_t index) const { return y.subspan(index * rows(), rows()); }

  // Writes each output's constant plus its offsets, laid out as those are.
  void fill_scores(std::span<const double> constants, double* scores, ThreadPool& pool) const;
};

}  // namespace pyboost
