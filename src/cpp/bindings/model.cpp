#include "bindings/common.h"
#include "loss/loss.h"
#include "model/forest.h"
#include "predict/scorer.h"

namespace pyboost::bindings {
namespace {

constexpr int kStateVersion = 1;

// A forest with all its trees compiled. Neither changes, so any number of threads may predict.
struct Model {
  static constexpr bool kCheckConstructed = true;

  explicit Model(Forest trained)
      : forest(std::move(trained)), scorer(forest, {0, forest.trees.size()}) {}
  Model(const Model&) = delete;

  const Forest forest;
  const Scorer scorer;
};

using FeatureState = std::tuple<uint32_t, uint8_t, int32_t, std::vector<double>>;
using TreeState = std::tuple<Array<Node>, int32_t, double>;

FeatureState state_of(const Feature& feature) {
  return {feature.column, static_cast<uint8_t>(feature.kind), feature.output, feature.by_level};
}

TreeState state_of(const Tree& tree) { return {array_of(tree.nodes), tree.output, tree.scale}; }

py::dict get_state(const Model& model) {
  py::list features, trees;
  for (const Feature& feature : model.forest.features) features.append(state_of(feature));
  for (const Tree& tree : model.forest.trees) trees.append(state_of(tree));
  return py::dict("version"_a = kStateVersion, "width"_a = model.forest.width,
                  "start"_a = model.forest.start, "features"_a = features, "trees"_a = trees);
}

std::unique_ptr<Model> from_state(const py::dict& state) {
  if (state["version"].cast<int>() != kStateVersion) {
    throw py::value_error("the model was saved by a newer pyboost");
  }
  Forest forest{state["width"].cast<size_t>(), {}, state["start"].cast<std::vector<double>>(), {}};
  for (auto& [column, kind, output, by_level] :
       state["features"].cast<std::vector<FeatureState>>()) {
    forest.features.push_back({column, FeatureKind{kind}, output, std::move(by_level)});
  }
  for (const auto& [nodes, output, scale] : state["trees"].cast<std::vector<TreeState>>()) {
    forest.trees.push_back({{nodes.data(), nodes.data() + nodes.size()}, output, scale});
  }
  forest.check();
  return std::make_unique<Model>(std::move(forest));
}

py::array_t<double> start_scores(const Model& model, const PyTable& X) {
  const std::vector<double>& start = model.forest.start;
  py::array_t<double> scores({X.table.rows(), start.size()});
  double* out = scores.mutable_data();
  for (size_t row = 0; row < X.table.rows(); ++row) {
    for (const double value : start) *out++ = value;
  }
  return scores;
}

void add_scores(const Scorer& scorer, const PyTable& X, py::array_t<double>& scores,
                size_t threads) {
  const std::span<double> out{scores.mutable_data(), static_cast<size_t>(scores.size())};
  without_gil(threads, [&](ThreadPool& pool) { scorer.add_to(X.table, out, pool); });
}

py::array_t<double> predict(const Model& model, const PyTable& X, size_t threads) {
  py::array_t<double> scores = start_scores(model, X);
  add_scores(model.scorer, X, scores, threads);
  return scores;
}

py::array_t<double> advance(const Model& model, const PyTable& X, const Array<double>& before,
                            size_t first_tree, size_t end_tree, size_t threads) {
  py::array_t<double> scores(std::vector(before.shape(), before.shape() + before.ndim()),
                             before.data());
  add_scores(Scorer(model.forest, {first_tree, end_tree}), X, scores, threads);
  return scores;
}

py::array_t<double> probabilities(const Array<double>& scores, size_t threads) {
  if (scores.ndim() != 2 || scores.shape(1) == 0) throw py::value_error("expected rows of scores");
  const py::ssize_t outputs = scores.shape(1);
  py::array_t<double> result({scores.shape(0), std::max<py::ssize_t>(outputs, 2)});
  double* out = result.mutable_data();
  const std::span<const double> values = span_of(scores);
  without_gil(threads, [&](ThreadPool& pool) { class_probabilities(values, outputs, out, pool); });
  return result;
}

// One forest with an output for each of `parts`, which must be alike and have one output each.
py::object stack_outputs(const std::vector<std::reference_wrapper<const Model>>& parts) {
  const Forest& first = parts.at(0).get().forest;
  Forest stacked{first.width, first.features, {}, {}};
  for (const Model& part : parts) stacked.start.push_back(part.forest.start.front());
  for (size_t round = 0; round < first.trees.size(); ++round) {
    for (int32_t output = 0; const Model& part : parts) {
      stacked.trees.emplace_back(part.forest.trees.at(round)).output = output++;
    }
  }
  stacked.check();
  return to_python(std::move(stacked));
}

}  // namespace

py::object to_python(Forest forest) { return py::cast(std::make_unique<Model>(std::move(forest))); }

void bind_model(py::module_& module) {
  PYBIND11_NUMPY_DTYPE(Node, feature, left, right, missing_left, threshold, right_levels, value,
                       gain, cover);

  py::class_<Model>(module, "Forest")
      .def(py::init(&from_state), "state"_a)
      .def("state", &get_state)
      .def("__reduce__",
           [](const Model& self) {
             return py::make_tuple(py::type::of<Model>(), py::make_tuple(get_state(self)));
           })
      .def_property_readonly("start", [](const Model& self) { return array_of(self.forest.start); })
      .def_property_readonly("tree_count",
                             [](const Model& self) { return self.forest.trees.size(); })
      .def("tree", [](const Model& self, size_t i) { return state_of(self.forest.trees.at(i)); })
      .def("feature",
           [](const Model& self, size_t i) {
             const Feature& feature = self.forest.features.at(i);
             return std::pair(feature.column, static_cast<int>(feature.kind));
           })
      .def("gain_by_column",
           [](const Model& self) { return array_of(self.forest.gain_by_column()); })
      .def("start_scores", &start_scores, "X"_a)
      .def("predict", &predict, "X"_a, "threads"_a)
      .def("advance", &advance, "X"_a, "scores"_a, "first_tree"_a, "end_tree"_a, "threads"_a);

  module.attr("MAX_SUBSET_LEVELS") = kMaxSubsetLevels;
  module.def("stack_outputs", &stack_outputs, "parts"_a);
  module.def("class_probabilities", &probabilities, "scores"_a, "threads"_a);
}

}  // namespace pyboost::bindings
