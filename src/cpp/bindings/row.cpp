// Scores one row of Python values with no table in between, since at that size reading is the cost.
// It reads only the values whose meaning is plain. It passes others to `convert`, and answers None
// for a row that it cannot take, which the general path then reads or refuses.
#include "bindings/model.h"

namespace pyboost::bindings {
namespace {

// How to read a column that is not plain numbers. Without `codes`, every value is converted.
struct Rule {
  py::object codes;
  bool takes_text = false, takes_numbers = true, is_plain = true;
};

using RuleParts = std::tuple<std::optional<py::dict>, bool, bool>;
using Cells = std::vector<double>;

class RowScorer {
 public:
  static constexpr bool kCheckConstructed = true;

  RowScorer(const Model& model, std::optional<py::tuple> names,
            const std::map<size_t, RuleParts>& rules, double unseen, py::function convert,
            bool arrays_are_cells, bool needs_finite)
      : model_(model),
        width_(model.forest.width),
        names_(std::move(names)),
        rules_(rules.empty() ? 0 : width_),
        unseen_(unseen),
        convert_(std::move(convert)),
        arrays_are_cells_(arrays_are_cells || rules.empty()),
        needs_finite_(needs_finite) {
    if (names_ && names_->size() != width_) throw py::value_error("expected a name per column");
    for (const auto& [column, parts] : rules) {
      const auto& [codes, takes_text, takes_numbers] = parts;
      rules_.at(column) = {codes ? py::object(*codes) : py::object(), takes_text, takes_numbers,
                           false};
    }
  }

  // A table of one row: a two-dimensional array, or a list that holds the row.
  py::object score_table(py::handle X, int link) const {
    if (PyList_CheckExact(X.ptr()) && PyList_GET_SIZE(X.ptr()) == 1) {
      const auto row = py::reinterpret_borrow<py::object>(PyList_GET_ITEM(X.ptr(), 0));
      return is_array(row) ? py::none() : score_row(row, link);
    }
    if (!is_array(X)) return py::none();
    const auto array = py::reinterpret_borrow<py::array>(X);
    return array.ndim() == 2 && array.shape(0) == 1 ? score_array(array, link) : py::none();
  }

  // A list, a tuple, a dict or a one-dimensional array.
  py::object score_row(py::handle row, int link) const {
    if (is_array(row)) {
      const auto array = py::reinterpret_borrow<py::array>(row);
      return array.ndim() == 1 ? score_array(array, link) : py::none();
    }
    if (PyDict_CheckExact(row.ptr()) && names_) {
      return score_values(link, [&](size_t column) {
        PyObject* value =
            PyDict_GetItemWithError(row.ptr(), PyTuple_GET_ITEM(names_->ptr(), column));
        if (!value && PyErr_Occurred()) throw py::error_already_set();
        return value;
      });
    }
    if (!PyList_CheckExact(row.ptr()) && !PyTuple_CheckExact(row.ptr())) return py::none();
    return score_values(link, [&](size_t column) {
      // Looked at each time, since `convert` runs Python code.
      const bool fits = std::cmp_equal(PySequence_Fast_GET_SIZE(row.ptr()), width_);
      return fits ? PySequence_Fast_GET_ITEM(row.ptr(), column) : nullptr;
    });
  }

 private:
  bool is_array(py::handle value) const { return py::type::handle_of(value).is(ndarray_); }

  py::object score_array(const py::array& array, int link) const {
    const py::ssize_t axis = array.ndim() - 1;
    if (std::cmp_not_equal(array.shape(axis), width_)) return py::none();
    const std::optional<ValueType> type = value_type(array);
    if (!type || !arrays_are_cells_) {
      if (!type && array.dtype().kind() != 'O') return py::none();
      const py::list values = array.attr("tolist")();
      return score_row(axis == 0 ? py::object(values) : values[0], link);
    }
    const Column values{static_cast<const std::byte*>(array.data()), array.strides(axis), *type};
    Cells cells(width_);
    with_type(*type, [&]<class T>(T) {
      for (size_t column = 0; column < width_; ++column) cells[column] = values.load<T>(column);
    });
    return score(cells, link);
  }

  // value_at(column) is a borrowed reference, or null if there is none.
  template <class ValueAt>
  py::object score_values(int link, const ValueAt& value_at) const {
    Cells cells(width_);
    for (size_t column = 0; column < width_; ++column) {
      const auto value = py::reinterpret_borrow<py::object>(value_at(column));
      if (!value) return py::none();
      const bool is_plain = rules_.empty() || rules_[column].is_plain;
      std::optional<double> cell = is_plain ? number(value) : level(rules_[column], value);
      if (!cell) cell = py::cast<std::optional<double>>(convert_(column, value));
      if (!cell) return py::none();
      cells[column] = *cell;
    }
    return score(cells, link);
  }

  std::optional<double> number(py::handle value) const {
    PyObject* object = value.ptr();
    if (PyFloat_Check(object)) return PyFloat_AS_DOUBLE(object);
    if (value.is_none()) return kMissing;
    const py::handle type = py::type::handle_of(value);
    if (!PyLong_Check(object) && !type.is(float32_) && !type.is(int64_)) return {};
    const double result = PyFloat_AsDouble(object);
    if (result == -1 && PyErr_Occurred()) return PyErr_Clear(), std::nullopt;
    return result;
  }

  std::optional<double> level(const Rule& rule, py::handle value) const {
    PyObject* key = value.ptr();
    const bool is_float = PyFloat_Check(key);
    if (is_float && std::isnan(PyFloat_AS_DOUBLE(key))) key = Py_None;
    if (!rule.codes) return key == Py_None ? std::optional(kMissing) : std::nullopt;
    const bool is_number = is_float || PyLong_CheckExact(key) || PyBool_Check(key);
    if (key != Py_None &&
        !(is_number ? rule.takes_numbers : PyUnicode_CheckExact(key) && rule.takes_text)) {
      return {};
    }
    if (PyObject* code = PyDict_GetItem(rule.codes.ptr(), key))
      return py::handle(code).cast<double>();
    if (is_float && key != Py_None) return {};  // it may be a level in another precision
    return unseen_;
  }

  py::object score(const Cells& cells, int link) const {
    if (needs_finite_ &&
        !std::ranges::all_of(cells, [](double cell) { return std::isfinite(cell); })) {
      return py::none();
    }
    py::array_t<double> answers({size_t{1}, answer_count(link_of(link), model_.forest.outputs())});
    model_.scorer().predict_row(cells.data(), link_of(link), answers.mutable_data());
    return answers;
  }

  static py::object numpy_type(const char* name) { return py::module_::import("numpy").attr(name); }

  const Model& model_;
  size_t width_;
  std::optional<py::tuple> names_;
  std::vector<Rule> rules_;  // per column; empty if all are plain
  double unseen_;
  py::function convert_;
  bool arrays_are_cells_, needs_finite_;
  py::object ndarray_ = numpy_type("ndarray"), float32_ = numpy_type("float32"),
             int64_ = numpy_type("int64");
};

}  // namespace

void bind_row(py::module_& module) {
  bind_class<RowScorer>(module, "RowScorer")
      .def(py::init<const Model&, std::optional<py::tuple>, const std::map<size_t, RuleParts>&,
                    double, py::function, bool, bool>(),
           py::keep_alive<1, 2>(), "forest"_a, py::kw_only(), "names"_a, "rules"_a, "unseen"_a,
           "convert"_a, "arrays_are_cells"_a, "needs_finite"_a)
      .def("score_table", &RowScorer::score_table)
      .def("score_row", &RowScorer::score_row);
}

}  // namespace pyboost::bindings
