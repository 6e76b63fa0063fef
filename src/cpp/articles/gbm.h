// Gradient boosting for squared error: start from the mean, and let each small tree correct a
// little of what is still wrong.
#pragma once

#include <vector>

#include "articles/reg_tree.h"

namespace pyboost {

struct GBM {
  int M;      // rounds
  double lr;  // the share of each tree's correction that is applied
  int maxDepth, minSamples;
  double F0 = 0;
  std::vector<RegTree> trees;

  GBM(int M, double lr, int maxDepth = 3, int minSamples = 5)
      : M(M), lr(lr), maxDepth(maxDepth), minSamples(minSamples) {}

  void fit(const Matrix& X, Vector y, ThreadPool& pool);
  double predict(Matrix::RowView x) const;

  Forest to_forest(size_t features) const { return sum_of_trees(features, F0, lr, trees); }
};

}  // namespace pyboost
