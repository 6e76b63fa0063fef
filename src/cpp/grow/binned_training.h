// The training table, ready to grow trees on.
#pragma once

#include <span>
#include <vector>

#include "data/feature_block.h"
#include "grow/settings.h"
#include "loss/loss.h"

namespace pyboost {

struct BinnedTraining {
  std::vector<Feature> features;
  std::vector<Cuts> cuts;
  BinnedColumns columns;
  std::vector<FeatureBlock> blocks;
  std::vector<std::vector<double>> overrides;  // see FeatureTable; only if asked for
};

BinnedTraining bin_training(const Settings& settings, const Loss& loss, const Dataset& data,
                            std::span<const uint32_t> levels, Random random, bool keeps_overrides,
                            ThreadPool& pool);

}  // namespace pyboost
