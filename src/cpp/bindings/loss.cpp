#include "bindings/c_api.h"
#include "bindings/engine.h"
#include "grow/booster.h"
#include "loss/losses.h"
#include "loss/start.h"

namespace pyboost::bindings {
namespace {

// `size` is the number of classes or of targets, and `shape` the loss's own numbers.
std::unique_ptr<Loss> built_in(const std::string& name, size_t size,
                               const std::vector<double>& shape) {
  if (size == 0 || size > INT32_MAX) throw py::value_error("a loss needs a target");
  if (name == "squared_error") return squared_error(size);
  if (name == "absolute_error") return absolute_error(size);
  if (name == "huber") return huber(size, shape.at(0));
  if (name == "quantile" && !shape.empty()) return quantile(size, shape);
  if (name == "poisson") return poisson(size);
  if (name == "gamma") return gamma_deviance(size);
  if (name == "tweedie") return tweedie(size, shape.at(0));
  if (name == "log_loss") return log_loss(size);
  if (name == "exponential") return exponential();
  if (name == "lambdamart") return lambda_mart();
  if (name == "pairwise") return pairwise();
  throw py::value_error("no such loss");
}

PyLoss with_compiled(const PyLoss& usual, const py::object& handle) {
  const void* functions = PyCapsule_GetPointer(handle.attr("capsule").ptr(), kLossCapsule);
  if (!functions) throw py::error_already_set();
  return {compiled_loss(*static_cast<const LossFunctions*>(functions), usual.loss), handle};
}

// function(scores) gives g and h, all three flat.
PyLoss with_function(const PyLoss& usual, const py::function& function) {
  const auto call = [borrowed = py::handle(function)](std::span<const double> scores,
                                                      std::span<double> out) {
    const py::gil_scoped_acquire held;
    const auto [g, h] = borrowed(array_of(scores)).cast<std::pair<Array<double>, Array<double>>>();
    if (span_of(g).size() != scores.size() || span_of(h).size() != scores.size()) {
      throw py::value_error("expected a gradient and a Hessian per score");
    }
    std::ranges::copy(span_of(h), std::ranges::copy(span_of(g), out.begin()).out);
  };
  return {function_loss(call, usual.loss), function};
}

// The first target that the loss cannot take, and what it takes.
std::optional<std::pair<double, std::string>> refusal(const PyLoss& self, const Array<double>& y) {
  const TargetRange range = self.loss->valid_targets();
  for (const double target : span_of(y)) {
    if (!range.contains(target)) return std::pair(target, std::string(range.text));
  }
  return {};
}

Dataset scored_dataset(const Loss& loss, const PyDataset& given, const Array<double>& scores) {
  Dataset data = dataset_of(given);
  check_dataset(data, loss);
  if (span_of(scores).size() != loss.outputs() * data.rows() ||
      !std::ranges::all_of(span_of(scores), [](double score) { return std::isfinite(score); })) {
    throw py::value_error("expected a finite score per output and row");
  }
  return data;
}

double evaluate_scores(const PyLoss& self, const PyMetric& metric, const PyDataset& given,
                       const Array<double>& scores) {
  ThreadPool pool(1);
  return evaluate(metric_of(metric), *self.loss, scored_dataset(*self.loss, given, scores),
                  span_of(scores), pool);
}

// g and h, each with one output's rows after another's, and without weights.
py::array_t<double> derivatives(const PyLoss& self, const PyDataset& given,
                                const Array<double>& scores) {
  Loss& loss = *self.loss;
  const Dataset data = scored_dataset(loss, given, scores);
  py::array_t<double> result({size_t{2}, loss.outputs(), data.rows()});
  ThreadPool pool(1);
  loss.prepare(data, span_of(scores), Random(0), pool);
  pool.run_chunks(data.rows(), kChunkRows, 1, [&](Range rows, size_t) {
    const ByOutput<double> g{result.mutable_data() + rows.begin, data.rows()};
    loss.gradients(Chunk::of(data, span_of(scores), rows), g, {g[loss.outputs()], g.stride});
  });
  return result;
}

// How many rows the table stands for, and what one adds to a leaf's Hessian at the best constant.
std::pair<double, double> average_row(const PyLoss& self, const PyDataset& given) {
  Dataset data = dataset_of(given);
  check_dataset(data, *self.loss);
  const std::optional<std::vector<double>> tamed = data.weights.tamed();
  if (tamed) data.weights = Weights(data.rows(), *tamed, data.team());
  ThreadPool pool(1);
  const std::vector<double> start = find_start(*self.loss, data, true, pool);
  const double rows = data.weights.observations();
  return {rows, total_hessian(start, *self.loss, data, pool) / rows};
}

}  // namespace

Dataset dataset_of(const PyDataset& given) {
  const auto& [X, y, weights, offsets, queries, team] = given;
  Dataset data{X.table, span_of(y), weights_of(X.table.rows(), weights, team)};
  if (offsets) data.offsets = span_of(*offsets);
  if (queries) {
    const std::span<const uint32_t> numbers = span_of(*queries);
    if (numbers.size() != data.rows() || numbers.empty() ||
        std::ranges::max(numbers) >= data.rows()) {
      throw py::value_error("expected a small query number per row");
    }
    data.queries =
        std::make_shared<const RowGroups>(numbers, std::ranges::max(numbers) + size_t{1});
  }
  return data;
}

void bind_loss(py::module_& module) {
  bind_class<PyLoss>(module, "Loss")
      .def(py::init([](const std::string& name, size_t size, const std::vector<double>& shape) {
             return PyLoss{built_in(name, size, shape)};
           }),
           "name"_a, "size"_a, "shape"_a)
      .def("with_compiled", &with_compiled, "handle"_a)
      .def("with_function", &with_function, "function"_a)
      .def_property_readonly("outputs", [](const PyLoss& self) { return self.loss->outputs(); })
      .def_property_readonly("link", [](const PyLoss& self) { return self.loss->link(); })
      .def_property_readonly("metric", [](const PyLoss& self) { return self.loss->metric_name(); })
      .def("refusal", &refusal, "y"_a)
      .def("evaluate", &evaluate_scores, "metric"_a, "data"_a, "scores"_a)
      .def("average_row", &average_row, "data"_a)
      .def("derivatives", &derivatives, "data"_a, "scores"_a);
}

}  // namespace pyboost::bindings
