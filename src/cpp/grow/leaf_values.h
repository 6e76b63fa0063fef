// Gives a grown tree its values: -G / (H + lambda) or the loss's own step, times the learning rate.
//
// A Newton step overshoots wildly where a loss is nearly flat, as log loss is for a rare class. So
// a step longer than the loss trusts must earn its length: it needs H + lambda of at least 1, and
// must lower the loss of the leaf's rows. Otherwise it is cut short.
//
// Monotone constraints are enforced last, on the final values, so they hold whatever came before.
#pragma once

#include <span>

#include "grow/leaf_refit.h"
#include "grow/tree_grower.h"

namespace pyboost {

class LeafValues {
 public:
  LeafValues(const Settings& settings, const Dataset& data, const Loss& loss,
             std::span<const Feature> features, ThreadPool& pool)
      : settings_(settings), loss_(loss), features_(features), refit_(data, loss, pool) {}

  void set(GrownTree& grown, std::span<const uint32_t> leaf_of_row, const Scores& scores,
           double learning_rate);

 private:
  void set_steps(GrownTree& grown, std::span<const uint32_t> leaf_of_row, const Scores& scores);
  void cut_long_steps(Tree& tree, std::span<const uint32_t> leaf_of_row,
                      const Scores& scores) const;
  void make_monotone(Tree& tree) const;

  const Settings& settings_;
  const Loss& loss_;
  std::span<const Feature> features_;
  LeafRefit refit_;
};

}  // namespace pyboost
