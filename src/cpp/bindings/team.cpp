// The team, and what Python asks of all its rows together.
#include "bindings/engine.h"
#include "data/cut_finder.h"

namespace pyboost::bindings {
namespace {

// The channel has check(), send(rank, bytes) and receive(rank).
class PythonLink : public Team::Link {
 public:
  explicit PythonLink(py::object channel) : channel_(std::move(channel)) {}

  void check() override {
    const py::gil_scoped_acquire held;
    channel_.attr("check")();
  }

  void send(size_t to, std::span<const std::byte> message) override {
    const py::gil_scoped_acquire held;
    channel_.attr("send")(to, bytes_of(message.data(), message.size()));
  }

  void receive(size_t from, const std::function<void*(size_t)>& room) override {
    const py::gil_scoped_acquire held;
    const py::buffer_info view = channel_.attr("receive")(from).cast<py::buffer>().request();
    if (view.ndim != 1 || view.itemsize != 1 || view.strides[0] != 1)
      throw py::type_error("expected bytes");
    std::copy_n(static_cast<const char*>(view.ptr), view.size, static_cast<char*>(room(view.size)));
  }

 private:
  py::object channel_;
};

PyTeam make_team(size_t rank, size_t size, const py::object& channel) {
  if (channel.is_none()) return {};
  return {std::make_shared<const Team>(rank, size, std::make_unique<PythonLink>(channel))};
}

py::bytes join(const PyTeam& self, std::string_view own) {
  std::vector<char> bytes(own.begin(), own.end());
  self.get().join(bytes);
  return bytes_of(bytes.data(), bytes.size());
}

double total(const PyTeam& self, const Array<double>& given) {
  const std::span<const double> values = span_of(given);
  return self.get()
      .sum(total_of(values.size(), [=](size_t i) PYBOOST_INLINE { return values[i]; }))
      .value();
}

py::array_t<double> class_totals(const PyTeam& self, const Array<double>& labels, size_t classes,
                                 const std::optional<Array<double>>& weights) {
  if (!std::ranges::all_of(span_of(labels), [&](double y) {
        return y >= 0 && y < std::min<size_t>(classes, INT32_MAX);
      })) {
    throw py::value_error("a class is out of range");
  }
  return array_of(weights_of(labels.size(), weights, self).sum_by_class(span_of(labels), classes));
}

py::array_t<double> tamed(const PyTeam& self, const Array<double>& weights) {
  const std::optional<std::vector<double>> changed =
      weights_of(weights.size(), weights, self).tamed();
  return changed ? array_of(*changed) : py::array_t<double>(weights);
}

py::array_t<Row> sample(const PyTeam& self, size_t rows,
                        const std::optional<Array<double>>& weights) {
  return array_of(sample_for_cuts(rows, weights_of(rows, weights, self)));
}

py::array_t<size_t> draw(size_t count, size_t total, size_t begin, size_t end, uint64_t seed,
                         uint64_t branch) {
  if (count > total || total > kMaxRows || begin > end || end > total)
    throw py::value_error("no such draw");
  return array_of(draw_evenly(count, total, {begin, end}, Random(seed).branch(branch)));
}

}  // namespace

Weights weights_of(size_t rows, const std::optional<Array<double>>& weights, const PyTeam& team) {
  const std::span<const double> values = weights ? span_of(*weights) : std::span<const double>{};
  if (weights && values.size() != rows) throw py::value_error("expected one weight per row");
  if (!std::ranges::all_of(values, [](double weight) { return weight > 0 && weight <= 1e100; })) {
    throw py::value_error("a weight, times its class weight, must be at most 1e100");
  }
  return {rows, values, team.get()};
}

void bind_team(py::module_& module) {
  module.attr("MAX_ROWS") = kMaxRows;
  module.def("draw_evenly", &draw, "count"_a, "total"_a, "begin"_a, "end"_a, "seed"_a, "branch"_a);
  bind_class<PyTeam>(module, "Team")
      .def(py::init(&make_team), "rank"_a = 0, "size"_a = 1, "channel"_a = py::none())
      .def_property_readonly("is_alone", [](const PyTeam& self) { return self.get().is_alone(); })
      .def_property_readonly("rank", [](const PyTeam& self) { return self.get().rank(); })
      .def("join", &join, "own"_a)
      .def("total", &total, "values"_a)
      .def("class_totals", &class_totals, "labels"_a, "classes"_a, "weights"_a)
      .def("tamed", &tamed, "weights"_a)
      .def("sample_for_cuts", &sample, "rows"_a, "weights"_a);
}

}  // namespace pyboost::bindings
