#include "articles/ada_boost.h"
#include "articles/binary_gbm.h"
#include "articles/gbm.h"
#include "articles/random_forest.h"
#include "bindings/common.h"

namespace pyboost::bindings {
namespace {

// A struct and the width of the table that it was fitted to, which guards its one-row methods.
template <class Model>
struct Fitted {
  static constexpr bool kCheckConstructed = true;

  Model model;
  size_t features = 0;

  const Model& for_width(size_t width) const {
    if (features == 0) throw py::value_error("the model is not fitted");
    if (width != features) throw py::value_error("the model has another number of features");
    return model;
  }
};

template <class Model>
void fit(Fitted<Model>& self, const PyTable& X, const Array<double>& y, size_t threads) {
  const Vector targets = X.per_row(y);
  Model model = self.model;  // a failed fit leaves the old one whole
  without_gil(threads, [&](ThreadPool& pool) { model.fit(Matrix(X.table), targets, pool); });
  self = {std::move(model), X.table.width()};
}

template <class Model, class Answer>
auto on_one_row(Answer (Model::*method)(Matrix::RowView) const) {
  return [method](const Fitted<Model>& self, const std::vector<double>& x) {
    const Table row = Table::of_rows(x.data(), 1, x.size(), x.size());
    return (self.for_width(x.size()).*method)(Matrix(row)[0]);
  };
}

template <class Model, class Member>
auto getter(Member Model::* member) {
  return [member](const Fitted<Model>& self) { return self.model.*member; };
}

auto scoring(double (*helper)(const BinaryGBM&, const Matrix&, Vector)) {
  return [helper](const Fitted<BinaryGBM>& self, const PyTable& X, const Array<double>& y) {
    return helper(self.for_width(X.table.width()), Matrix(X.table), X.per_row(y));
  };
}

template <class Model, class... Arguments>
py::class_<Fitted<Model>> bind_struct(py::module_& module, const char* name) {
  return bind_class<Fitted<Model>>(module, name)
      .def(py::init([](Arguments... arguments) { return Fitted<Model>{Model(arguments...)}; }))
      .def("fit", &fit<Model>, "X"_a, "y"_a, "threads"_a)
      .def("predict", on_one_row(&Model::predict), "x"_a)
      .def("to_forest", [](const Fitted<Model>& self) {
        return to_python(self.for_width(self.features).to_forest(self.features));
      });
}

}  // namespace

void bind_articles(py::module_& module) {
  bind_struct<RegTree, int, int>(module, "RegTree");
  bind_struct<RandomForest, int, int, int, int, uint64_t>(module, "RandomForest");
  bind_struct<GBM, int, double, int, int>(module, "GBM")
      .def_property_readonly("F0", getter(&GBM::F0));
  bind_struct<BinaryGBM, int, int, int, double>(module, "BinaryGBM")
      .def_property_readonly("F0", getter(&BinaryGBM::F0))
      .def("predict_logit", on_one_row(&BinaryGBM::predict_logit), "x"_a)
      .def("predict_proba", on_one_row(&BinaryGBM::predict_proba), "x"_a);

  bind_class<Stump>(module, "Stump")
      .def_readonly("feature", &Stump::feature)
      .def_readonly("threshold", &Stump::threshold)
      .def_readonly("polarity", &Stump::polarity)
      .def_readonly("alpha", &Stump::alpha);
  bind_struct<AdaBoost, int>(module, "AdaBoost")
      .def_property_readonly("stumps", getter(&AdaBoost::stumps));

  module.def("sigmoid", [](double z) { return sigmoid(z); }, "z"_a);
  module.def("clip01", clip01, "p"_a);
  module.def("accuracy", scoring(accuracy), "model"_a, "X"_a, "y"_a);
  module.def("log_loss", scoring(log_loss), "model"_a, "X"_a, "y"_a);
}

}  // namespace pyboost::bindings
