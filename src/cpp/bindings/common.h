// What the binding files share.
#pragma once

#include <pybind11/native_enum.h>
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <span>
#include <vector>

#include "data/table.h"
#include "model/forest.h"
#include "runtime/thread_pool.h"

// pybind11 would hand a function raw memory for an object made by __new__ alone. For the types that
// ask, this makes such an argument a TypeError.
template <class T>
  requires T::kCheckConstructed
class pybind11::detail::type_caster<T> : public type_caster_base<T> {
 public:
  bool load(handle source, bool convert) {
    return isinstance<T>(source) &&
           reinterpret_cast<instance*>(source.ptr())->get_value_and_holder().holder_constructed() &&
           type_caster_base<T>::load(source, convert);
  }
};

namespace pybind11::detail {

// pybind11's own would call it a TypeError when there is no memory to convert an array.
template <class T, int Flags>
  requires true
struct pyobject_caster<array_t<T, Flags>> {
  using Wanted = array_t<T, Flags>;
  PYBIND11_TYPE_CASTER(Wanted, handle_type_name<Wanted>::name);

  bool load(handle source, bool convert) try {
    if (!convert && !Wanted::check_(source)) return false;
    value = Wanted(reinterpret_borrow<object>(source));
    return true;
  } catch (const error_already_set& error) {
    if (error.matches(PyExc_MemoryError)) throw;
    return false;
  }

  static handle cast(const handle& source, return_value_policy, handle) { return source.inc_ref(); }
};

}  // namespace pybind11::detail

namespace pyboost::bindings {

namespace py = pybind11;
using namespace py::literals;

template <class T>
using Array = py::array_t<T, py::array::c_style | py::array::forcecast>;

template <class T, int Flags>
std::span<const T> span_of(const py::array_t<T, Flags>& array) {
  return {array.data(), static_cast<size_t>(array.size())};
}

// These two raise MemoryError when there is no room, which pybind11's own copies do not.
template <class Values>
auto array_of(const Values& values) {
  py::array_t<typename Values::value_type> array(values.size());
  std::ranges::copy(values, array.mutable_data());
  return array;
}

// With null `data`, the bytes are for the caller to fill.
inline py::bytes bytes_of(const void* data, size_t size) {
  PyObject* bytes = PyBytes_FromStringAndSize(static_cast<const char*>(data), size);
  if (!bytes) throw py::error_already_set();
  return py::reinterpret_steal<py::bytes>(bytes);
}

// Nothing, if the core cannot read the array as it is.
std::optional<ValueType> value_type(const py::array& array);

// A table, with the arrays that it views.
struct PyTable {
  static constexpr bool kCheckConstructed = true;

  Table table;
  py::object owner;
  std::shared_ptr<const std::vector<Cuts>> cuts = {};  // of columns that hold bins

  // Throws unless there is one value per row.
  std::span<const double> per_row(const Array<double>& values) const {
    if (static_cast<size_t>(values.size()) != table.rows()) {
      throw py::value_error("expected one value per row");
    }
    return span_of(values);
  }
};

// What a pool polls so that Ctrl-C stops its work. Call it with the GIL held.
std::function<void()> signal_check();

inline constexpr size_t kMaxThreads = 1024;

// Calls work(pool) with the GIL released.
template <class Work>
auto without_gil(size_t threads, const Work& work) {
  ThreadPool pool(std::min(threads, kMaxThreads), signal_check());
  const py::gil_scoped_release released;
  return work(pool);
}

// A class that raises, rather than crashes, when pickled.
template <class T>
py::class_<T> bind_class(py::module_& module, const char* name) {
  return py::class_<T>(module, name).def("__reduce__", [](const T&) {
    throw py::type_error("this object cannot be pickled");
  });
}

py::object to_python(Forest forest);

void bind_table(py::module_& module);
void bind_model(py::module_& module);
void bind_row(py::module_& module);
void bind_articles(py::module_& module);
void bind_bins(py::module_& module);
void bind_team(py::module_& module);
void bind_loss(py::module_& module);
void bind_engine(py::module_& module);

}  // namespace pyboost::bindings
