// The contrast to boosting: deep trees that know nothing of each other, averaged. Each sees a
// bootstrap sample of the rows, and a random subset of the features at each split.
#pragma once

#include <cstdint>
#include <vector>

#include "articles/reg_tree.h"

namespace pyboost {

struct RandomForest {
  int nTrees, maxDepth, minSamples, maxFeatures;
  uint64_t seed;
  std::vector<RegTree> trees;

  RandomForest(int nTrees, int maxDepth, int minSamples, int maxFeatures, uint64_t seed)
      : nTrees(nTrees),
        maxDepth(maxDepth),
        minSamples(minSamples),
        maxFeatures(maxFeatures),
        seed(seed) {}

  void fit(const Matrix& X, Vector y, ThreadPool& pool);
  double predict(Matrix::RowView x) const;

  Forest to_forest(size_t features) const { return sum_of_trees(features, 0, 1.0 / nTrees, trees); }
};

}  // namespace pyboost
