// A table with a target and a weight per row.
#pragma once

#include <memory>
#include <span>

#include "data/row_groups.h"
#include "data/table.h"
#include "data/weights.h"

namespace pyboost {

struct Dataset {
  const Table& table;
  std::span<const double> y;  // numbers or class indices, one target's rows after another's
  Weights weights;
  std::span<const double> offsets = {};           // if any: one output's rows after another's
  std::shared_ptr<const RowGroups> queries = {};  // for ranking

  size_t rows() const { return table.rows(); }  // this process's own
  const Team& team() const { return weights.team(); }
  std::span<const double> target(size_t index) const { return y.subspan(index * rows(), rows()); }

  // Writes each output's constant plus its offsets, laid out as those are.
  void fill_scores(std::span<const double> constants, double* scores, ThreadPool& pool) const;
};

}  // namespace pyboost
