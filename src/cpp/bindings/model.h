#pragma once

#include "bindings/common.h"
#include "predict/explainer.h"
#include "predict/scorer.h"

namespace pyboost::bindings {

// A forest with its scorer. Neither changes, so any number of threads may predict.
struct Model {
  static constexpr bool kCheckConstructed = true;

  explicit Model(Forest trained) : forest(std::move(trained)) {}
  Model(const Model&) = delete;

  const Scorer& scorer() const { return compiled.get(forest); }

  const Forest forest;
  const Lazy<Scorer> compiled{};
  const Lazy<Explainer> explainer{};
};

using TreeParts = std::tuple<Array<Node>, int32_t, double>;

inline TreeParts parts_of(const Tree& tree) {
  return {array_of(tree.nodes), tree.output, tree.scale};
}

// Links arrive as plain integers, which convert much faster than an enum does.
inline Link link_of(int code) {
  if (code < 0 || code >= kLinks) throw py::value_error("no such link");
  return static_cast<Link>(code);
}

void bind_prediction(py::module_& module, py::class_<Model>& model);

}  // namespace pyboost::bindings
