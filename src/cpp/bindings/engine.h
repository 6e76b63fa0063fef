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

// A table, its targets and weights, its offsets, and each row's query.
using PyDataset = std::tuple<PyTable, Array<double>, std::optional<Array<double>>,
                             std::optional<Array<double>>, std::optional<Array<uint32_t>>>;
using PyMetric = std::pair<std::string, std::optional<size_t>>;

Dataset dataset_of(const PyDataset& data);

inline Metric metric_of(const PyMetric& metric) {
  return {metric.first, metric.second.value_or(SIZE_MAX)};
}

}  // namespace pyboost::bindings
