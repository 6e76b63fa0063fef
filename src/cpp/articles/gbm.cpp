#include "articles/gbm.h"

namespace pyboost {

void GBM::fit(const Matrix& X, Vector y, ThreadPool& pool) {
  const size_t N = X.size();
  SplitSearch sorted(X, pool);
  trees.clear();

  // The best constant under squared error is the mean.
  F0 = mean(y);
  std::vector<double> F(N, F0), residuals(N);

  for (int m = 0; m < M; ++m) {
    // 1. The residuals are the loss's negative gradient.
    for (size_t i = 0; i < N; ++i) residuals[i] = y[i] - F[i];

    // 2. Fit a small tree to them.
    RegTree& tree = trees.emplace_back(maxDepth, minSamples);
    tree.fit(sorted, residuals);

    // 3. Take a short step in its direction.
    for (size_t i = 0; i < N; ++i) F[i] += lr * tree.predict(X[i]);
  }
}

double GBM::predict(Matrix::RowView x) const {
  double F = F0;
  for (const RegTree& tree : trees) F += lr * tree.predict(x);
  return F;
}

}  // namespace pyboost
