// Leaf steps for a loss that finds them from each leaf's residuals, as the absolute error does.
#pragma once

#include <span>
#include <vector>

#include "grow/scores.h"

namespace pyboost {

class LeafRefit {
 public:
  LeafRefit(const Dataset& data, const Loss& loss, ThreadPool& pool);

  // A step per node, and NaN for those that no row ends in.
  std::vector<double> steps(const Tree& tree, std::span<const uint32_t> leaf_of_row,
                            std::span<const double> scores);

 private:
  const Dataset& data_;
  const Loss& loss_;
  ThreadPool& pool_;
  Buffer<double> residuals_, weights_;  // leaf by leaf
};

}  // namespace pyboost
