// The sums of shap_tree.h for a lone row, with quadrature points side by side in place of rows.
//
// A tree's splits are listed beforehand, parents first, so two loops with no branch on its shape do
// the work: one passes the products down, and the other their sums up.
#pragma once

#include "predict/shap_tree.h"

namespace pyboost {

struct Fork {
  int32_t node, earlier;  // `earlier` is the node that its player's last test above led to, or 0
  ShapInput input;
  double earlier_share;  // r there
  // For the left and right child.
  std::array<int32_t, 2> children;
  std::array<double, 2> shares, values;  // a child that is not a leaf has the value 1
};

// `latest` has a zero per player, and is left so.
std::vector<Fork> list_forks(const Tree& tree, std::span<const ShapInput> inputs,
                             std::span<int32_t> latest);

class ShapRow {
 public:
  explicit ShapRow(size_t players) : credits_(players) {}

  // `values` has the row's value at each input's place.
  void add(const Tree& tree, std::span<const Fork> forks, std::span<const QuadraturePoint> points,
           const double* values);

  // What a player has been given since this was last asked.
  double take_credit(size_t player);

 private:
  static constexpr size_t kWidth = 8;
  using Points = double __attribute__((vector_size(kWidth * sizeof(double))));

  struct alignas(64) Slot {
    Points at{};
  };

  // 1 / f and (s - r) / f after a test. Those of a fork are for the side that the row takes.
  struct alignas(64) Term {
    Points per_f, factor;
  };

  void add_points(const Tree& tree, std::span<const Fork> forks,
                  std::span<const QuadraturePoint> points, const double* values);

  std::vector<Slot> credits_, products_;  // per player, and per node
  std::vector<Term> terms_;               // for s = 0, for no test, and then per fork
  std::vector<uint32_t> term_of_;         // per node
  std::vector<uint8_t> sides_;            // per fork
};

}  // namespace pyboost
