#include "bindings/c_api.h"
#include "bindings/common.h"
#include "grow/booster.h"

namespace pyboost::bindings {
namespace {

using PyDataset = std::tuple<PyTable, Array<double>, std::optional<Array<double>>>;

Dataset dataset_of(const PyDataset& data) {
  const auto& [X, y, weights] = data;
  const std::span<const double> values = weights ? X.per_row(*weights) : std::span<const double>{};
  if (!std::ranges::all_of(values, [](double weight) { return weight > 0 && weight <= 1e100; })) {
    throw py::value_error("a weight, times its class weight, must be at most 1e100");
  }
  return {X.table, X.per_row(y), Weights(X.table.rows(), values)};
}

// Python checks each setting and names it. This guards the core against a direct call.
Settings settings_of(const py::dict& values) {
  const auto count = [&](const char* name) { return values[name].cast<size_t>(); };
  const auto amount = [&](const char* name) {
    const auto value = values[name].cast<double>();
    if (!(value >= 0 && value < kInfinity)) throw py::value_error("a setting is out of range");
    return value;
  };
  return {.n_estimators = count("n_estimators"),
          .learning_rate = amount("learning_rate"),
          .max_depth = count("max_depth"),
          .max_leaves = count("max_leaves"),
          .best_first = values["grow_policy"].cast<std::string>() == "lossguide",
          .min_child_weight = amount("min_child_weight"),
          .reg_lambda = amount("reg_lambda"),
          .reg_alpha = amount("reg_alpha"),
          .gamma = amount("gamma"),
          .subsample = amount("subsample"),
          .sample_by_gradient = values["sampling_method"].cast<std::string>() == "gradient_based",
          .colsample_bytree = amount("colsample_bytree"),
          .colsample_bynode = amount("colsample_bynode"),
          .max_bin = std::max<size_t>(count("max_bin"), 2),
          .early_stopping_rounds = count("early_stopping_rounds"),
          .seed = count("seed")};
}

// The user's loss, with its start if it has one.
using PyLoss = std::pair<py::capsule, std::vector<double>>;

std::unique_ptr<Loss> loss_of(size_t classes, const std::optional<PyLoss>& custom) {
  std::unique_ptr<Loss> usual = classes == 0 ? squared_error() : log_loss(classes);
  if (!custom) return usual;
  const void* functions = PyCapsule_GetPointer(custom->first.ptr(), kLossCapsule);
  if (!functions) throw py::error_already_set();
  return compiled_loss(*static_cast<const LossFunctions*>(functions), std::move(usual),
                       custom->second);
}

py::tuple train(const py::dict& values, size_t classes, const std::optional<PyLoss>& custom,
                const PyDataset& training, const Array<uint32_t>& levels,
                const std::vector<PyDataset>& validation,
                const std::optional<py::function>& on_round, size_t threads) {
  const Settings settings = settings_of(values);
  const std::unique_ptr<Loss> loss = loss_of(classes, custom);
  const Dataset data = dataset_of(training);
  const std::span<const uint32_t> level_counts = span_of(levels);
  std::vector<Dataset> watched;
  for (const PyDataset& set : validation) watched.push_back(dataset_of(set));

  RoundObserver observer;
  if (on_round) {
    observer = [&](size_t round, std::vector<double> metrics) {
      const py::gil_scoped_acquire held;
      (*on_round)(round, metrics);
    };
  }
  // On a tiny table, passing histograms between cores costs more than a second thread saves.
  constexpr size_t kTinyTable = 16'000;
  if (data.rows() * data.table.width() * loss->outputs() < kTinyTable) threads = 1;
  BoostResult result = without_gil(threads, [&](ThreadPool& pool) {
    return boost(settings, *loss, data, level_counts, watched, observer, pool);
  });
  return py::make_tuple(to_python(std::move(result.forest)), result.history);
}

}  // namespace

void bind_engine(py::module_& module) {
  module.def("boost", &train, "settings"_a, "classes"_a, "custom"_a, "training"_a, "levels"_a,
             "validation"_a, "on_round"_a, "threads"_a);
}

}  // namespace pyboost::bindings
