// Weighted quantiles, by quickselect. The processes of a team agree on each pivot and add up the
// weight on each side of it, for many sets of values at once.
#pragma once

#include <span>
#include <vector>

#include "runtime/team.h"

namespace pyboost {

struct WeightedValues {
  std::span<double> values, weights;  // no weights, if all are 1
};

// For each set, the value with a share `alpha` of the weight below it, or the middle of the gap
// that has; NaN for an empty set. Whole weights act as repeated values. It overwrites the sets.
std::vector<double> weighted_quantiles(std::span<const WeightedValues> sets, double alpha,
                                       const Team& team, ThreadPool& pool);

}  // namespace pyboost
