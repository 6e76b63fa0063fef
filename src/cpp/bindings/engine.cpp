#include "bindings/engine.h"

#include "bindings/model.h"
#include "grow/lockstep.h"

namespace pyboost::bindings {
namespace {

std::vector<ColumnPair> pairs_of(const py::dict& values) {
  std::vector<ColumnPair> pairs;
  for (const py::handle pair : values.attr("get")("pairs", py::tuple())) {
    const auto [first, second] = pair.cast<std::pair<uint32_t, uint32_t>>();
    pairs.push_back({first, second});
  }
  return pairs;
}

// Python checks each setting and names it. This guards the core against a direct call.
Settings settings_of(const py::dict& values, const Loss& loss) {
  const auto count = [&](const char* name) { return values[name].cast<size_t>(); };
  const auto text = [&](const char* name) { return values[name].cast<std::string>(); };
  const auto amount = [&](const char* name) {
    const auto value = values[name].cast<double>();
    if (!(value >= 0 && value < kInfinity)) throw py::value_error("a setting is out of range");
    return value;
  };
  const auto extra = [&](const char* name, double otherwise) {
    return values.contains(name) ? amount(name) : otherwise;
  };
  const auto groups =
      values["interaction_groups"].cast<std::optional<std::vector<std::vector<uint32_t>>>>();
  return {.max_depth = count("max_depth"),
          .max_leaves = count("max_leaves"),
          .growth = text("grow_policy") == "lossguide"   ? Growth::best_first
                    : text("grow_policy") == "symmetric" ? Growth::symmetric
                                                         : Growth::depthwise,
          .min_child_weight = amount("min_child_weight"),
          .reg_lambda = amount("reg_lambda"),
          .reg_alpha = amount("reg_alpha"),
          .gamma = amount("gamma"),
          .max_delta_step = amount("max_delta_step"),
          .search_within_delta = amount("max_delta_step") > 0 && !loss.refits_leaves(),
          .subsample = amount("subsample"),
          .sample_by_gradient = text("sampling_method") == "gradient_based",
          .colsample_bytree = amount("colsample_bytree"),
          .colsample_bynode = amount("colsample_bynode"),
          .max_bin = std::max<size_t>(count("max_bin"), 2),
          .seed = count("seed"),
          .monotone = values["monotone"].cast<std::vector<int>>(),
          .limits_interactions = groups.has_value(),
          .interaction_groups = groups.value_or(std::vector<std::vector<uint32_t>>{}),
          .cut_noise = extra("cut_noise", 0),
          .smoothing = extra("smoothing", 0),
          .is_exact = !values.contains("members"),
          .has_linear_start = extra("linear_start", 0) > 0,
          .pairs = pairs_of(values),
          .weight = extra("weight", 1),
          .rate_factor = extra("rate_factor", 1),
          .rounds = extra("rounds", 1)};
}

// Each entry of "members" has the settings in which it differs.
std::vector<Settings> members_of(const py::dict& values, const Loss& loss) {
  std::vector<Settings> members;
  for (const py::handle changes : values.attr("get")("members", py::tuple())) {
    members.push_back(settings_of(values | changes, loss));
  }
  return members;
}

// The settings, the loss, the training rows, each column's number of levels, the validation rows,
// the start, and the forest to go on from or None.
using PyTask = std::tuple<py::dict, PyLoss, PyDataset, std::vector<uint32_t>,
                          std::vector<PyDataset>, std::vector<double>, py::object>;

// Holds the threads until it is closed.
class Trainer {
 public:
  static constexpr bool kCheckConstructed = true;

  Trainer(std::vector<PyTask> given, const std::vector<PyMetric>& metrics, size_t threads)
      : given_(std::move(given)) {
    if (given_.empty()) throw py::value_error("there is nothing to train");
    std::ranges::transform(metrics, std::back_inserter(metrics_), metric_of);
    std::vector<Task> tasks;
    for (const auto& [values, loss, training, levels, validation, start, earlier] : given_) {
      std::vector<Dataset>& sets = datasets_.emplace_back(std::vector{dataset_of(training)});
      for (const PyDataset& set : validation) sets.push_back(dataset_of(set));
      tasks.push_back({settings_.emplace_back(settings_of(values, *loss.loss)), *loss.loss,
                       sets.front(), levels, std::span(sets).subspan(1), start,
                       earlier.is_none() ? nullptr : &earlier.cast<const Model&>().forest,
                       members_.emplace_back(members_of(values, *loss.loss)),
                       values.attr("get")("first_round", 0).cast<size_t>()});
    }
    std::function<void()> poll = signal_check();
    const py::gil_scoped_release released;
    boosters_ = std::make_unique<Lockstep>(tasks, std::min(threads, kMaxThreads), std::move(poll));
  }

  auto add_rounds(size_t rounds, double learning_rate) {
    // Taken out meanwhile: no other call can then reach them, and a failure closes the trainer.
    open();
    std::unique_ptr<Lockstep> working = std::move(boosters_);
    auto values = [&] {
      const py::gil_scoped_release released;
      return working->add_rounds(rounds, learning_rate, metrics_);
    }();
    boosters_ = std::move(working);
    return values;
  }

  py::array_t<double> validation_scores(size_t task, size_t set) const {
    const std::span<const double> scores = open()[task].validation_scores(set);
    return array_of(scores);
  }

  py::object forest(size_t task, size_t rounds) const {
    const Forest& whole = open()[task].forest();
    const auto trees =
        std::span(whole.trees).first(std::min(rounds, whole.rounds()) * whole.round_size());
    return to_python({whole.width, whole.features, whole.start, {trees.begin(), trees.end()}});
  }

  // These describe the first task.
  std::vector<TreeParts> trees_from(size_t first) const {
    const std::vector<Tree>& trees = open()[0].forest().trees;
    std::vector<TreeParts> parts;
    for (size_t index = first; index < trees.size(); ++index)
      parts.push_back(parts_of(trees[index]));
    return parts;
  }
  size_t linear_rounds() const { return open()[0].linear_rounds(); }
  std::vector<double> gain_by_column() const {
    return open()[0].forest().sum_by_column(&Node::gain);
  }
  size_t node_count() const { return open()[0].node_count(); }

  void close() { boosters_.reset(); }

 private:
  const Lockstep& open() const {
    if (!boosters_) throw std::runtime_error("the fit is over, or is in the middle of a round");
    return *boosters_;
  }

  std::vector<PyTask> given_;
  std::deque<Settings> settings_;
  std::deque<std::vector<Settings>> members_;
  std::deque<std::vector<Dataset>> datasets_;
  std::vector<Metric> metrics_;
  std::unique_ptr<Lockstep> boosters_;
};

}  // namespace

void bind_engine(py::module_& module) {
  module.attr("MAX_SYMMETRIC_DEPTH") = kMaxSymmetricDepth;
  bind_class<Trainer>(module, "Trainer")
      .def(py::init<std::vector<PyTask>, const std::vector<PyMetric>&, size_t>(), "tasks"_a,
           "metrics"_a, "threads"_a)
      .def("add_rounds", &Trainer::add_rounds, "rounds"_a, "learning_rate"_a)
      .def("validation_scores", &Trainer::validation_scores, "task"_a, "index"_a)
      .def("forest", &Trainer::forest, "task"_a, "rounds"_a)
      .def("trees_from", &Trainer::trees_from, "first"_a)
      .def("linear_rounds", &Trainer::linear_rounds)
      .def("gain_by_column", &Trainer::gain_by_column)
      .def("node_count", &Trainer::node_count)
      .def("close", &Trainer::close);
}

}  // namespace pyboost::bindings
