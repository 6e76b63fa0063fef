#include "grow/round_grower.h"

namespace pyboost {

bool whole_trees_are_faster(size_t rows, size_t features, size_t trees, size_t threads) {
  constexpr size_t kMaxRows = size_t{1} << 17;  // each thread needs its own arrays of rows
  constexpr double kCellsPerThread = 400'000;   // what keeps a thread busy within one tree
  const double by_tree = static_cast<double>(trees) / ceil_div(trees, threads);
  const double within_tree = std::min<double>(threads, rows * features / kCellsPerThread);
  return rows <= kMaxRows && by_tree > 1 && by_tree >= 0.8 * within_tree;
}

RoundGrower::RoundGrower(const Settings& settings, const Dataset& data,
                         const BinnedTraining& binned, const Gradients& gradients, size_t outputs,
                         ThreadPool& pool)
    : pool_(pool),
      rows_(data.rows()),
      outputs_(outputs),
      batch_(data.team().is_alone() &&
                     whole_trees_are_faster(rows_, binned.features.size(), outputs, pool.size())
                 ? outputs
                 : 1),
      leaf_of_row_(batch_ * rows_),
      workers_(pool.size()) {
  const size_t growers = std::min(batch_, pool.size());
  make_grower_ = [&, growers](std::optional<TreeGrower>& grower, ThreadPool& own_pool) {
    grower.emplace(settings, data, binned, gradients, growers, own_pool);
  };
}

void RoundGrower::grow(RowMask sample, Random random, const Receiver& receive) {
  const auto leaves = [&](size_t i) { return leaf_of_row_.span().subspan(i * rows_, rows_); };
  std::vector<GrownTree> trees(batch_);
  for (size_t first = 0; first < outputs_; first += batch_) {
    pool_.run(batch_, 64 * batch_ * rows_, [&](size_t i, size_t index) {
      Worker& worker = workers_[index];
      if (!worker.grower) {
        if (batch_ > 1) worker.alone.emplace(1, [this] { pool_.checkpoint(); });
        make_grower_(worker.grower, worker.alone ? *worker.alone : pool_);
      }
      trees[i] = worker.grower->grow(sample, first + i, random.branch(first + i), leaves(i));
    });
    for (size_t i = 0; i < batch_; ++i) receive(trees[i], leaves(i));
  }
}

}  // namespace pyboost
