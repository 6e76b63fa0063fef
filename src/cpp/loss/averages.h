// Weighted averages of targets.
#pragma once

#include <span>

#include "data/dataset.h"

namespace pyboost {

double weighted_mean(std::span<const double> y, const Weights& weights);

// An extreme target can drag the mean far from every ordinary row, and rounds would then be spent
// walking back. This is the mean of the ordinary rows in that case, and otherwise the mean.
double ordinary_mean(std::span<const double> y, const Weights& weights);

}  // namespace pyboost
