#include "bindings/common.h"
#include "runtime/isa.h"

namespace pyboost::bindings {

std::function<void()> signal_check() {
  // Only the main thread runs signal handlers, so the others need never stop for the GIL.
  const py::object main_thread = py::module_::import("threading").attr("main_thread")();
  if (main_thread.attr("ident").cast<unsigned long>() != PyThread_get_thread_ident()) return {};
  return [] {
    const py::gil_scoped_acquire held;
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
  };
}

PYBIND11_MODULE(_core, module) {
  module.doc() = "pyboost's C++ core. Private: use the estimators in pyboost.";

  py::native_enum<Isa>(module, "Isa", "enum.Enum")
      .value("baseline", Isa::baseline)
      .value("avx2", Isa::avx2)
      .value("avx512", Isa::avx512)
      .finalize();
  module.def("supported_isas", supported_isas);
  module.def("current_isa", current_isa);
  module.def("set_isa", set_isa, "isa"_a);

  bind_table(module);
  bind_model(module);
  bind_row(module);
  bind_articles(module);
  bind_bins(module);
  bind_team(module);
  bind_loss(module);
  bind_engine(module);
}

}  // namespace pyboost::bindings
