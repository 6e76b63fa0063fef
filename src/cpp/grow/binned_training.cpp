#include "grow/binned_training.h"

#include "data/cut_finder.h"

namespace pyboost {

BinnedTraining bin_training(const Settings& settings, const Loss& loss, const Dataset& data,
                            std::span<const uint32_t> levels, Random random, bool keeps_overrides,
                            ThreadPool& pool) {
  const bool needs_means = std::ranges::max(levels) > kMaxSubsetLevels || !settings.pairs.empty();
  TrainingFeatures made = make_features(
      data, levels, settings.pairs,
      needs_means ? loss.mean_targets(data) : std::vector<MeanTarget>{}, random, pool);
  const FeatureTable input{data.table, made.features, made.overrides};
  SparseColumns sparse(data.table, pool);
  std::vector<Cuts> cuts = find_cuts(input, sparse, data.weights, settings.max_bin, pool);
  BinnedColumns columns(input, std::move(sparse), cuts, pool);
  if (!keeps_overrides) made.overrides = {};
  std::vector<FeatureBlock> blocks = make_blocks(columns, cuts, data.team(), pool);
  return {std::move(made.features), std::move(cuts), std::move(columns), std::move(blocks),
          std::move(made.overrides)};
}

}  // namespace pyboost
