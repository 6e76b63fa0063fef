#include "grow/booster.h"

#include <deque>
#include <stdexcept>

#include "grow/leaf_values.h"
#include "grow/row_sampler.h"
#include "grow/tree_grower.h"

namespace pyboost {
namespace {

// Independent sources of randomness.
enum Draw { kFolds, kRows, kColumns };

struct BinnedTraining {
  std::vector<Feature> features;
  std::vector<Cuts> cuts;
  BinnedColumns columns;
};

BinnedTraining bin_training(const Settings& settings, const Loss& loss, const Dataset& data,
                            std::span<const uint32_t> levels, ThreadPool& pool) {
  const bool needs_means = std::ranges::max(levels) > kMaxSubsetLevels;
  TrainingFeatures made =
      make_features(data, levels, needs_means ? loss.mean_targets(data) : std::vector<MeanTarget>{},
                    Random(settings.seed).branch(kFolds), pool);
  const FeatureTable input{data.table, made.features, made.overrides};
  SparseColumns sparse(data.table, pool);
  std::vector<Cuts> cuts = find_cuts(input, sparse, data.weights, settings.max_bin, pool);
  BinnedColumns columns(input, std::move(sparse), cuts, pool);
  return {std::move(made.features), std::move(cuts), std::move(columns)};
}

// Rows that follow each new tree but have no say in it.
class Validation {
 public:
  Validation(const Dataset& data, const BinnedTraining& training, const Forest& forest,
             ThreadPool& pool)
      : columns_({data.table, training.features}, SparseColumns(data.table, pool), training.cuts,
                 pool),
        partition_(columns_, pool),
        scores_(data, forest.start, pool) {}

  void add(const GrownTree& grown) {
    partition_.reset();
    partition_.finish(grown.rules, scores_.leaf_of_row());
    scores_.add(grown.tree);
  }

  double metric(const Loss& loss) const { return scores_.metric(loss); }

 private:
  BinnedColumns columns_;
  RowPartition partition_;
  Scores scores_;
};

void check(const Dataset& data, const Loss& loss) {
  if (data.rows() == 0 || data.table.width() == 0) throw std::invalid_argument("X is empty");
  loss.check_targets(data.y);
}

}  // namespace

BoostResult boost(const Settings& settings, const Loss& loss, const Dataset& training,
                  std::span<const uint32_t> levels, std::span<const Dataset> validation,
                  const RoundObserver& observer, ThreadPool& pool) {
  check(training, loss);
  check_columns(training.table, {}, levels.size());
  const std::vector<double> tamed = training.weights.tamed();
  const Dataset ordinary{training.table, training.y,
                         tamed.empty() ? training.weights : Weights(training.rows(), tamed)};
  BinnedTraining binned = bin_training(settings, loss, ordinary, levels, pool);

  BoostResult result{{levels.size(), binned.features, {}, {}}, {}};
  Forest& forest = result.forest;
  const bool can_split = std::ranges::any_of(binned.cuts, &Cuts::can_split);
  forest.start = can_split ? loss.start(ordinary) : loss.best_constant(training);

  std::deque<Validation> watched;
  for (const Dataset& data : validation) {
    check(data, loss);
    check_columns(data.table, forest.features, forest.width);
    watched.emplace_back(data, binned, forest, pool);
    result.history.emplace_back();
  }

  Scores scores(training, forest.start, pool);
  Gradients gradients(training, loss, scores.values());
  Quantizer quantizer(gradients, training, settings,
                      std::ranges::all_of(binned.cuts, &Cuts::is_lossless));
  TreeGrower grower(settings, binned.features, binned.cuts, binned.columns, quantizer, pool);
  RowSampler sampler(settings, training.rows(), loss.outputs());
  const Random row_draws = Random(settings.seed).branch(kRows);
  const Random column_draws = Random(settings.seed).branch(kColumns);
  const bool stops_early = settings.early_stopping_rounds > 0 && !watched.empty();

  size_t best_round = 0;
  for (size_t round = 0; round < settings.n_estimators; ++round) {
    pool.checkpoint();
    const RowSample sample = sampler.draw(row_draws.branch(round), gradients, pool);
    gradients.start_round(sample, pool);

    for (size_t output = 0; output < loss.outputs(); ++output) {
      quantizer.quantize(output, pool);
      GrownTree grown = grower.grow(sample.mask, output, column_draws.branch(forest.trees.size()),
                                    scores.leaf_of_row());
      Tree& tree = grown.tree;
      set_values(tree, quantizer.sum_by_leaf(scores.leaf_of_row(), tree.nodes.size(), pool),
                 settings, loss, scores);
      scores.add(tree);
      for (Validation& set : watched) set.add(grown);
      forest.trees.push_back(tree);
    }

    std::vector<double> metrics;
    for (const Validation& set : watched) {
      result.history[metrics.size()].push_back(set.metric(loss));
      metrics.push_back(result.history[metrics.size()].back());
    }
    if (observer) observer(round, metrics);
    if (!stops_early || metrics.back() < result.history.back()[best_round]) best_round = round;
    if (stops_early && round - best_round >= settings.early_stopping_rounds) break;
  }
  forest.trees.resize(std::min(forest.trees.size(), (best_round + 1) * loss.outputs()));
  return result;
}

}  // namespace pyboost
