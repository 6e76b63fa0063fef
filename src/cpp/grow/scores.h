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
  Scores(const Scores& other);

  std::span<const double> values() const { return values_.span(); }
  std::span<double> values() { return values_.span(); }

  void add(const Tree& tree, std::span<const uint32_t> leaf_of_row, ThreadPool& pool);

  // Per node: how adding `tree` would change the loss of its rows, for the `wanted` leaves.
  std::vector<double> loss_changes(const Tree& tree, std::span<const uint32_t> leaf_of_row,
                                   std::span<const uint8_t> wanted, const Loss& loss) const;

 private:
  const Dataset& data_;
  Buffer<double> values_;
};

}  // namespace pyboost
