// A regression tree: each split lowers the sum of squared errors (SSE) as much as it can, and each
// node predicts the mean of its targets. The articles use this tree without listing it.
#pragma once

#include <vector>

#include "articles/matrix.h"
#include "articles/split_search.h"
#include "model/forest.h"

namespace pyboost {

struct RegTree {
  int maxDepth;    // the root has depth 0
  int minSamples;  // a node with fewer rows stays a leaf
  Tree tree;

  RegTree(int maxDepth, int minSamples) : maxDepth(maxDepth), minSamples(minSamples) {}

  void fit(const Matrix& X, Vector y, ThreadPool& pool);
  // For ensembles, which sort X once and fit many trees to it.
  void fit(SplitSearch& X, Vector y);

  double predict(Matrix::RowView x) const;

  Forest to_forest(size_t features) const;
};

// The forest that predicts `start` plus `scale` times each tree's output.
Forest sum_of_trees(size_t features, double start, double scale, const std::vector<RegTree>& trees);

double mean(Vector values);

}  // namespace pyboost
