#include "bindings/c_api.h"
#include "bindings/model.h"

namespace pyboost::bindings {
namespace {

py::array_t<double> room_for_answers(size_t rows, size_t outputs, Link link) {
  return py::array_t<double>({rows, answer_count(link, outputs)});
}

template <class Work>
void on_useful_threads(const Scorer& scorer, const Table& table, size_t threads, const Work& work) {
  without_gil(std::min(threads, scorer.useful_threads(table.rows())), work);
}

py::array_t<double> predict(const Model& model, const PyTable& X, size_t rounds, int link,
                            size_t threads) {
  auto answers = room_for_answers(X.table.rows(), model.forest.outputs(), link_of(link));
  on_useful_threads(model.scorer(), X.table, threads,
                    [&, out = answers.mutable_data()](ThreadPool& pool) {
                      model.scorer().predict(X.table, rounds, link_of(link), out, pool);
                    });
  return answers;
}

py::array_t<int32_t> find_leaves(const Model& model, const PyTable& X, size_t rounds,
                                 size_t threads) {
  py::array_t<int32_t> nodes(
      {std::min(rounds, model.forest.rounds()) * model.forest.round_size(), X.table.rows()});
  on_useful_threads(model.scorer(), X.table, threads,
                    [&, out = nodes.mutable_data()](ThreadPool& pool) {
                      model.scorer().find_leaves(X.table, rounds, out, pool);
                    });
  return nodes;
}

// By row and output, and then by column and baseline, once or for interactions twice.
py::object explain(const Model& model, const PyTable& X, size_t rounds, bool interactions,
                   size_t threads) {
  std::vector shape{X.table.rows(), model.forest.outputs(), model.forest.width + 1};
  if (interactions) shape.push_back(shape.back());
  // Pages of zeros cost nothing until they are written, and most of a wide table's are not.
  py::array_t<double> values = py::module_::import("numpy").attr("zeros")(shape);
  without_gil(threads, [&, out = values.mutable_data()](ThreadPool& pool) {
    model.explainer.get(model.forest).explain(X.table, rounds, interactions, out, pool);
  });
  return values;
}

// Advances `scores` through some rounds, and returns the answers after each.
py::list stage(const Model& model, const PyTable& X, py::array_t<double, py::array::c_style> scores,
               size_t first_round, size_t end_round, int link, size_t threads) {
  if (static_cast<size_t>(scores.size()) != model.forest.outputs() * X.table.rows()) {
    throw py::value_error("scores must hold one value per output and row");
  }
  // A scorer of just these rounds reads only the columns, and makes only the planes, that they
  // need.
  std::optional<Scorer> part;
  if (first_round > 0 || end_round != model.forest.rounds())
    part.emplace(model.forest, Range{first_round, end_round});
  const Scorer& scorer = part ? *part : model.scorer();

  py::list stages;
  std::vector<double*> places;
  for (size_t round = first_round; round < end_round; ++round) {
    auto answers = room_for_answers(X.table.rows(), model.forest.outputs(), link_of(link));
    places.push_back(answers.mutable_data());
    stages.append(answers);
  }
  on_useful_threads(scorer, X.table, threads,
                    [&, running = scores.mutable_data()](ThreadPool& pool) {
                      scorer.stage(X.table, running, link_of(link), places, pool);
                    });
  return stages;
}

py::array_t<double> link_scores(const py::array_t<double, py::array::f_style>& scores, int link) {
  if (scores.ndim() != 2 || scores.shape(1) == 0) throw py::value_error("expected rows of scores");
  const size_t rows = scores.shape(0), outputs = scores.shape(1);
  std::vector<double> own(scores.data(), scores.data() + scores.size());
  auto answers = room_for_answers(rows, outputs, link_of(link));
  apply_link(link_of(link), {own.data(), rows}, outputs, rows, answers.mutable_data());
  return answers;
}

bool score_rows(const Predictor& self, const double* rows, size_t count, double* answers) noexcept
    try {
  constexpr size_t kFewRows = 8;  // setting up a table costs about as much as scoring these
  const auto& model = *static_cast<const Model*>(self.model);
  const auto link = static_cast<Link>(self.link);
  for (size_t done = 0, step = 0; done < count; done += step) {
    const double* cells = rows + done * self.width;
    double* out = answers + done * self.answers;
    step = count - done <= kFewRows ? 1 : std::min(count - done, kMaxRows);
    if (step == 1) {
      model.scorer().predict_row(cells, link, out);
      continue;
    }
    ThreadPool pool(1);
    model.scorer().predict(Table::of_rows(cells, step, model.forest.width, self.width),
                           model.forest.rounds(), link, out, pool);
  }
  return true;
} catch (const std::exception&) {
  return false;
}

py::capsule predictor(const Model& model, int link) {
  // Rows from `encode` end with the pairs' statistics, which the scorer works out for itself.
  const size_t width = model.forest.width + model.forest.pair_features().size();
  auto made = std::make_unique<Predictor>(Predictor{
      &model, link, width, answer_count(link_of(link), model.forest.outputs()), score_rows});
  return py::capsule(
      made.release(), kPredictorCapsule,
      +[](void* owned) { std::default_delete<Predictor>()(static_cast<Predictor*>(owned)); });
}

}  // namespace

void bind_prediction(py::module_& module, py::class_<Model>& model) {
  py::native_enum<Link>(module, "Link", "enum.IntEnum")
      .value("identity", Link::identity)
      .value("exp", Link::exp)
      .value("sigmoid", Link::sigmoid)
      .value("softmax", Link::softmax)
      .value("shares", Link::shares)
      .value("sorted", Link::sorted)
      .finalize();
  py::native_enum<Method>(module, "Method", "enum.Enum")
      .value("fastest", Method::fastest)
      .value("walk", Method::walk)
      .value("slice", Method::slice)
      .finalize();
  module.def("force_method", force_method, "method"_a);
  module.def("apply_link", &link_scores, "scores"_a, "link"_a);

  model.def("predict", &predict, "X"_a, "rounds"_a, "link"_a, "threads"_a)
      .def("find_leaves", &find_leaves, "X"_a, "rounds"_a, "threads"_a)
      .def("stage", &stage, "X"_a, "scores"_a.noconvert(), "first_round"_a, "end_round"_a, "link"_a,
           "threads"_a)
      .def("explain", &explain, "X"_a, "rounds"_a, "interactions"_a, "threads"_a)
      .def("predictor", &predictor, "link"_a);
}

}  // namespace pyboost::bindings
