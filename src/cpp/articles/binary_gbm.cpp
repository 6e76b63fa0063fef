#include "articles/binary_gbm.h"

namespace pyboost {

void BinaryGBM::fit(const Matrix& X, Vector y, ThreadPool& pool) {
  const size_t N = X.size();
  SplitSearch sorted(X, pool);
  trees.clear();

  // The best constant under log loss is the log-odds of the positive rate.
  const double rate = std::clamp(mean(y), 1e-6, 1 - 1e-6);
  F0 = log_of_positive(rate / (1 - rate));
  std::vector<double> logit(N, F0), residuals(N);

  for (int round = 0; round < rounds; ++round) {
    // 1. Label minus probability is the loss's negative gradient.
    for (size_t i = 0; i < N; ++i) residuals[i] = y[i] - sigmoid(logit[i]);

    // 2. Fit a small tree to it.
    RegTree& tree = trees.emplace_back(treeDepth, minSamples);
    tree.fit(sorted, residuals);

    // 3. Take a short step in its direction.
    for (size_t i = 0; i < N; ++i) logit[i] += learningRate * tree.predict(X[i]);
  }
}

double BinaryGBM::predict_logit(Matrix::RowView x) const {
  double logit = F0;
  for (const RegTree& tree : trees) logit += learningRate * tree.predict(x);
  return logit;
}

double accuracy(const BinaryGBM& model, const Matrix& X, Vector y) {
  double correct = 0;
  for (size_t i = 0; i < X.size(); ++i) correct += model.predict(X[i]) == y[i];
  return 100 * correct / static_cast<double>(X.size());
}

double log_loss(const BinaryGBM& model, const Matrix& X, Vector y) {
  double total = 0;
  for (size_t i = 0; i < X.size(); ++i) {
    const double p = clip01(model.predict_proba(X[i]));
    total -= log_of_positive(y[i] == 1 ? p : 1 - p);
  }
  return total / static_cast<double>(X.size());
}

}  // namespace pyboost
