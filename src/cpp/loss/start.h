// The constant that trees set out from: the one that suits the loss best, on top of any offsets.
#pragma once

#include "loss/loss.h"

namespace pyboost {

// `trees_follow` is false when no column can split, so that the start is the whole model.
std::vector<double> find_start(Loss& loss, const Dataset& data, bool trees_follow,
                               ThreadPool& pool);

// The summed, weighted Hessian of an average output, at these constants.
double total_hessian(std::span<const double> constants, Loss& loss, const Dataset& data,
                     ThreadPool& pool);

}  // namespace pyboost
