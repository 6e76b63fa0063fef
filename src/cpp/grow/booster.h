// The engine: table -> bins -> gradients -> trees -> forest.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "grow/settings.h"
#include "loss/loss.h"
#include "model/forest.h"

namespace pyboost {

struct BoostResult {
  Forest forest;                             // up to the best round
  std::vector<std::vector<double>> history;  // per validation set and round
};

// Told of each round, with the metric of each validation set.
using RoundObserver = std::function<void(size_t round, std::vector<double> metrics)>;

// `levels` has each column's number of levels, and 0 for a column of numbers. Early stopping
// watches the last validation set.
BoostResult boost(const Settings& settings, const Loss& loss, const Dataset& training,
                  std::span<const uint32_t> levels, std::span<const Dataset> validation,
                  const RoundObserver& observer, ThreadPool& pool);

}  // namespace pyboost
