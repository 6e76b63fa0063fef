// Measures of how well scores fit. All are weighted, and none depends on the threads or the team.
#pragma once

#include <string>

#include "loss/loss.h"

namespace pyboost {

// One of "rmse", "mae", "error", "logloss", "auc", "average_precision", "ndcg" and "pairwise", or
// the loss's own.
struct Metric {
  std::string name;
  size_t top = SIZE_MAX;  // the places that NDCG counts
};

// `scores` holds one output's rows after another's.
double evaluate(const Metric& metric, const Loss& loss, const Dataset& data,
                std::span<const double> scores, ThreadPool& pool);

}  // namespace pyboost
