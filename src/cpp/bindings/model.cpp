#include "bindings/model.h"

#include "model/forest_bytes.h"

namespace pyboost::bindings {
namespace {

using FeatureParts = std::tuple<uint32_t, uint8_t, int32_t, Array<double>>;

template <class T>
std::vector<T> vector_of(const Array<T>& array) {
  return {array.data(), array.data() + array.size()};
}

// Importers build a forest this way, and so do the pickles of version 0.1.0, which lack the last
// three parts.
std::unique_ptr<Model> from_parts(const py::dict& parts) {
  Forest forest{parts["width"].cast<size_t>(), {}, parts["start"].cast<std::vector<double>>(), {}};
  for (const auto& [column, kind, output, by_level] :
       parts["features"].cast<std::vector<FeatureParts>>()) {
    forest.features.push_back({column, FeatureKind{kind}, output, vector_of(by_level)});
  }
  for (const auto& [nodes, output, scale] : parts["trees"].cast<std::vector<TreeParts>>()) {
    forest.trees.push_back({vector_of(nodes), output, scale});
  }
  const auto part = [&]<class T>(const char* name, T otherwise) {
    return parts.contains(name) ? parts[name].cast<T>() : otherwise;
  };
  forest.parallel_trees = part("parallel_trees", size_t{1});
  for (const auto& [index, range] :
       part("missing", std::map<size_t, std::pair<double, double>>{})) {
    Feature& feature = forest.features.at(index);
    std::tie(feature.missing_from, feature.missing_to) = range;
  }
  for (const auto& [index, sets] :
       part("level_sets", std::map<size_t, std::vector<Array<uint64_t>>>{})) {
    for (const auto& words : sets) forest.trees.at(index).level_sets.push_back(vector_of(words));
  }
  forest.check();
  return std::make_unique<Model>(std::move(forest));
}

// With these trees added, and then at most so many rounds.
py::object with_trees(const Model& model, const std::vector<TreeParts>& trees, size_t rounds) {
  Forest forest = model.forest;
  for (const auto& [nodes, output, scale] : trees)
    forest.trees.push_back({vector_of(nodes), output, scale});
  if (rounds < forest.rounds()) forest.trees.resize(rounds * forest.round_size());
  forest.check();
  return to_python(std::move(forest));
}

py::object from_bytes(const py::buffer& buffer) {
  const py::buffer_info view = buffer.request();
  if (view.ndim != 1 || view.strides[0] != 1) throw py::type_error("expected bytes");
  return to_python(
      forest_from_bytes({static_cast<const char*>(view.ptr), static_cast<size_t>(view.size)}));
}

py::array_t<uint32_t> right_levels(const Model& model, size_t tree_index, size_t node_index) {
  const Tree& tree = model.forest.trees.at(tree_index);
  const Node& node = tree.nodes.at(node_index);
  if (node.is_leaf() || model.forest.features[node.feature].kind != FeatureKind::level) {
    throw py::value_error("the node does not test a level");
  }
  std::vector<uint32_t> levels;
  for (uint32_t first = 0; uint64_t word : tree.right_levels(node)) {
    for (; word != 0; word &= word - 1) levels.push_back(first + std::countr_zero(word));
    first += 64;
  }
  return array_of(levels);
}

// For each code of a pair feature, its level in the first column and in the second.
py::tuple pair_levels(const Model& model, size_t index) {
  const LevelPairs* pairs = model.forest.features.at(index).pairs.get();
  if (!pairs) throw py::value_error("the feature reads one column");
  std::vector<uint32_t> firsts;
  for (size_t level = 1; level < pairs->starts.size(); ++level) {
    firsts.resize(pairs->starts[level], level - 1);
  }
  return py::make_tuple(array_of(firsts), array_of(pairs->seconds));
}

// The two columns of each feature that has two.
std::map<uint32_t, std::pair<uint32_t, uint32_t>> pair_columns(const Forest& forest) {
  std::map<uint32_t, std::pair<uint32_t, uint32_t>> columns;
  for (const uint32_t index : forest.pair_features()) {
    const auto [first, second] = forest.features[index].pairs->columns;
    columns[index] = {first, second};
  }
  return columns;
}

// A row of values for each of those features.
py::array_t<double> pair_values(const Model& model, const PyTable& X) {
  const Forest& forest = model.forest;
  check_columns(X.table, forest.features, forest.width);
  const std::vector<uint32_t> features = forest.pair_features();
  const size_t rows = X.table.rows();
  py::array_t<double> values({features.size(), rows});
  for (size_t i = 0; i < features.size(); ++i) {
    FeatureTable{X.table, forest.features}.read(features[i], {0, rows},
                                                values.mutable_data() + i * rows);
  }
  return values;
}

// Every tree's nodes end to end, and each tree's size, output and scale.
py::tuple all_nodes(const Forest& forest) {
  py::array_t<Node> nodes(forest.node_count());
  std::vector<int64_t> sizes, outputs;
  std::vector<double> scales;
  for (Node* next = nodes.mutable_data(); const Tree& tree : forest.trees) {
    next = std::ranges::copy(tree.nodes, next).out;
    sizes.push_back(tree.nodes.size());
    outputs.push_back(tree.output);
    scales.push_back(tree.scale);
  }
  return py::make_tuple(nodes, array_of(sizes), array_of(outputs), array_of(scales));
}

// For each of these features: its column, its kind, a pair's second column, and whether it takes
// some numbers for missing. A leaf's feature, -1, has -1, -1, -1 and 0.
py::array_t<int64_t> describe(const Model& model, const Array<int32_t>& indices) {
  const size_t count = indices.size();
  py::array_t<int64_t> facts({size_t{4}, count});
  for (int64_t* out = facts.mutable_data(); const int32_t index : span_of(indices)) {
    const Feature* feature = index < 0 ? nullptr : &model.forest.features.at(index);
    out[0] = feature ? int64_t{feature->column} : -1;
    out[count] = feature ? static_cast<int64_t>(feature->kind) : -1;
    out[2 * count] = feature && feature->pairs ? int64_t{feature->pairs->columns.second} : -1;
    out[3 * count] = feature && feature->missing_from <= feature->missing_to;
    ++out;
  }
  return facts;
}

py::bytes to_bytes(const Forest& forest) {
  py::bytes bytes = bytes_of(nullptr, write_bytes(forest, nullptr));
  write_bytes(forest, PyBytes_AsString(bytes.ptr()));
  return bytes;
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

// A property that reads the forest.
auto reading(auto read) {
  return [read](const Model& self) { return read(self.forest); };
}

auto summing(double Node::* field) {
  return reading([field](const Forest& forest) { return array_of(forest.sum_by_column(field)); });
}

}  // namespace

py::object to_python(Forest forest) { return py::cast(std::make_unique<Model>(std::move(forest))); }

void bind_model(py::module_& module) {
  PYBIND11_NUMPY_DTYPE(Node, feature, left, right, missing_left, threshold, right_levels, value,
                       gain, cover);
  module.attr("NODE") = py::dtype::of<Node>();
  module.attr("MAX_SUBSET_LEVELS") = kMaxSubsetLevels;
  py::native_enum<FeatureKind>(module, "FeatureKind", "enum.IntEnum")
      .value("number", FeatureKind::number)
      .value("level", FeatureKind::level)
      .value("target_mean", FeatureKind::target_mean)
      .value("row_count", FeatureKind::count)
      .finalize();

  auto model = bind_class<Model>(module, "Forest");
  model.def(py::init(&from_parts), "parts"_a)
      .def_static("from_bytes", &from_bytes)
      .def("to_bytes", reading(to_bytes))
      .def("all_nodes", reading(all_nodes))
      .def("describe", &describe, "features"_a)
      .def_property_readonly("width", reading([](const Forest& f) { return f.width; }))
      .def_property_readonly("start", reading([](const Forest& f) { return array_of(f.start); }))
      .def_property_readonly("tree_count", reading([](const Forest& f) { return f.trees.size(); }))
      .def_property_readonly("rounds", reading([](const Forest& f) { return f.rounds(); }))
      .def_property_readonly("node_count", reading([](const Forest& f) { return f.node_count(); }))
      .def("gain_by_column", summing(&Node::gain))
      .def("cover_by_column", summing(&Node::cover))
      .def("splits_by_column", summing(nullptr))
      .def("tree",
           [](const Model& self, size_t index) { return parts_of(self.forest.trees.at(index)); })
      .def("with_trees", &with_trees, "trees"_a, "rounds"_a = SIZE_MAX)
      .def_property_readonly("pair_columns", reading(pair_columns))
      .def("pair_levels", &pair_levels, "feature"_a)
      .def("pair_values", &pair_values, "X"_a)
      .def("right_levels", &right_levels, "tree"_a, "node"_a)
      .def("feature", [](const Model& self, size_t index) {
        const Feature& feature = self.forest.features.at(index);
        const py::array_t<double> by_level(feature.by_level.size(), feature.by_level.data(),
                                           py::cast(self, py::return_value_policy::reference));
        by_level.attr("setflags")(false);
        return py::make_tuple(feature.column, feature.kind, by_level,
                              std::pair(feature.missing_from, feature.missing_to));
      });
  bind_prediction(module, model);

  module.def("stack_outputs", &stack_outputs, "parts"_a);
}

}  // namespace pyboost::bindings
