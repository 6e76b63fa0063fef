#include "articles/random_forest.h"

namespace pyboost {

void RandomForest::fit(const Matrix& X, Vector y, ThreadPool& pool) {
  const SplitSearch sorted(X, pool);
  trees.assign(nTrees, RegTree(maxDepth, minSamples));

  // No tree depends on another, so each grows on a thread of its own.
  pool.run(trees.size(), trees.size() * X.size() * X.features(), [&](size_t t, size_t) {
    ThreadPool alone(1, [&] { pool.checkpoint(); });
    SplitSearch sample(sorted, maxFeatures, Random(seed).branch(t), alone);
    trees[t].fit(sample, y);
  });
}

double RandomForest::predict(Matrix::RowView x) const {
  double total = 0;
  for (const RegTree& tree : trees) total += tree.predict(x);
  return total / nTrees;
}

}  // namespace pyboost
