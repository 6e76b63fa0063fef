// What the bindings of losses and of training share.
#pragma once

#include "bindings/common.h"
#include "loss/metrics.h"

namespace pyboost::bindings {

struct PyLoss {
  static constexpr bool kCheckConstructed = true;

  std::shared_ptr<Loss> loss;
  py::object owner = py::none();  // what a compiled loss's functions live in
};

struct PyTeam {
  static constexpr bool kCheckConstructed = true;

  std::shared_ptr<const Team> team;  // null for a process that has all the rows

  const Team& get() const { return team ? *team : Team::alone(); }
};

// A table, its targets and weights, its offsets, each row's query, and who has the other rows.
using PyDataset = std::tuple<PyTable, Array<double>, std::optional<Array<double>>,
                             std::optional<Array<double>>, std::optional<Array<uint32_t>>, PyTeam>;
using PyMetric = std::pair<std::string, std::optional<size_t>>;

Weights weights_of(size_t rows, const std::optional<Array<double>>& weights, const PyTeam& team);
Dataset dataset_of(const PyDataset& data);

inline Metric metric_of(const PyMetric& metric) {
  return {metric.first, metric.second.value_or(SIZE_MAX)};
}

}  // namespace pyboost::bindings
