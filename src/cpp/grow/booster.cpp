#include "grow/booster.h"

#include <deque>
#include <stdexcept>

#include "grow/leaf_values.h"
#include "grow/round_grower.h"
#include "grow/row_sampler.h"

namespace pyboost {
namespace {

// Independent sources of randomness.
enum Draw { kFolds, kRows, kColumns };

// Rows that follow each new tree but have no say in it.
class Validation {
 public:
  Validation(const Dataset& data, const BinnedTraining& training, const Forest& forest,
             ThreadPool& pool)
      : columns_({data.table, training.features}, SparseColumns(data.table, pool), training.cuts,
                 pool),
        partition_(columns_, pool),
        scores_(data, forest.start, pool),
        leaf_of_row_(data.rows()) {}

  void add(const GrownTree& grown) {
    partition_.reset();
    partition_.finish(grown.rules, leaf_of_row_.span());
    scores_.add(grown.tree, leaf_of_row_.span());
  }

  double metric(const Loss& loss) const { return scores_.metric(loss); }

 private:
  BinnedColumns columns_;
  RowPartition partition_;
  Scores scores_;
  Buffer<uint32_t> leaf_of_row_;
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
  const Random random(settings.seed);
  const BinnedTraining binned =
      bin_training(settings, loss, ordinary, levels, random.branch(kFolds), pool);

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
  RowSampler sampler(settings, training.rows(), loss.outputs());
  RoundGrower grower(settings, training, binned, gradients, loss.outputs(), pool);
  const RoundGrower::Receiver add_tree = [&](GrownTree& grown, std::span<const uint32_t> leaves) {
    set_values(grown, leaves, settings, loss, scores);
    scores.add(grown.tree, leaves);
    for (Validation& set : watched) set.add(grown);
    forest.trees.push_back(grown.tree);
  };
  const bool stops_early = settings.early_stopping_rounds > 0 && !watched.empty();

  size_t best_round = 0;
  for (size_t round = 0; round < settings.n_estimators; ++round) {
    pool.checkpoint();
    const RowSample sample = sampler.draw(random.branch(kRows).branch(round), gradients, pool);
    gradients.start_round(sample, pool);
    grower.grow(sample.mask, random.branch(kColumns).branch(round), add_tree);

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
