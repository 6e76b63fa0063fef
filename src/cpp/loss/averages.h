// Weighted averages of targets and residuals.
#pragma once

#include <span>

#include "data/dataset.h"

namespace pyboost {

double weighted_mean(std::span<const double> y, const Weights& weights);

// An extreme target can drag the mean far from every ordinary row, and rounds would then be spent
// walking back. This is the mean of the ordinary rows in that case, and otherwise the mean.
double ordinary_mean(std::span<const double> y, const Weights& weights);

// The value with a share `alpha` of the weight below it, or the middle of the gap that has. Whole
// weights act as repeated values. It overwrites both spans; `weights` is empty if all are 1.
double weighted_quantile(std::span<double> values, std::span<double> weights, double alpha);

}  // namespace pyboost
