// The running scores of a set of rows, one output's after another's.
#pragma once

#include <span>

#include "loss/loss.h"
#include "model/tree.h"
#include "runtime/buffer.h"

namespace pyboost {

class Scores {
 public:
  Scores(const Dataset& data, std::span<const double> start, ThreadPool& pool);

  std::span<const double> values() const { return values_.span(); }

  // To be filled in before each `add`.
  std::span<uint32_t> leaf_of_row() { return leaf_of_row_.span(); }
  void add(const Tree& tree);

  // Per node: how adding `tree` would change the loss of its rows, for the `wanted` leaves.
  std::vector<double> loss_changes(const Tree& tree, std::span<const uint8_t> wanted,
                                   const Loss& loss) const;

  double metric(const Loss& loss) const;

 private:
  const Dataset& data_;
  ThreadPool& pool_;
  Buffer<double> values_;
  Buffer<uint32_t> leaf_of_row_;
};

}  // namespace pyboost
