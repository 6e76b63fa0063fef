// A ridge regression under the booster's loss, on the binned features.
//
// A number counts as its bin's middle, standardised. A missing value and each level have a
// coefficient of their own. So a feature's effect is a table by bin, which a tree can hold.
// Each Newton step is solved by conjugate gradients. No sum depends on the order of the rows.
#pragma once

#include "grow/binned_training.h"

namespace pyboost {

// What one feature adds to one output, and the summed Hessian of the rows, both by bin.
struct Effect {
  uint32_t feature;
  std::vector<double> values, covers;
};

// Per output, the effects to add to `scores`. Sparse and monotone columns have none, and neither
// has any column of a very wide table.
std::vector<std::vector<Effect>> fit_linear(const Settings& settings, const Loss& loss,
                                            const Dataset& data, const BinnedTraining& binned,
                                            std::span<const double> scores, ThreadPool& pool);

}  // namespace pyboost
