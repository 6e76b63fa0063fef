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
};

BinnedTraining bin_training(const Settings& settings, const Loss& loss, const Dataset& data,
                            std::span<const uint32_t> levels, Random random, ThreadPool& pool);

}  // namespace pyboost
