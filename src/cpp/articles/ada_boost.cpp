#include "articles/ada_boost.h"

#include "articles/reg_tree.h"
#include "runtime/numbers.h"

namespace pyboost {

void AdaBoost::fit(const Matrix& X, Vector y, ThreadPool& pool) {
  const size_t N = X.size();
  StumpSearch search(X, pool);
  stumps.clear();
  std::vector<double> weights(N, 1.0 / static_cast<double>(N));

  for (int t = 0; t < T; ++t) {
    // 1. Take the stump of lowest weighted error.
    const auto best = search.best_stump(y, weights);
    if (!best) break;
    Stump& stump = stumps.emplace_back(best->stump);

    // 2. The lower its error, the greater its say.
    const double error = std::clamp(best->error, 1e-10, 1 - 1e-10);
    const double odds = (1 - error) / error;
    stump.alpha = log_of_positive(odds) / 2;

    // 3. Multiply each weight by exp(-alpha y h(x)), and rescale the weights to sum to 1.
    const double factor[] = {1 / std::sqrt(odds), std::sqrt(odds)};  // for right and wrong rows
    double total = 0;
    for (size_t i = 0; i < N; ++i) total += weights[i] *= factor[stump.predict(X[i]) != y[i]];
    for (double& weight : weights) weight /= total;
  }
  majority = stumps.empty() ? mean(y) : 0;
}

double AdaBoost::vote(Matrix::RowView x) const {
  double total = majority;
  for (const Stump& stump : stumps) total += stump.alpha * stump.predict(x);
  return total;
}

Forest AdaBoost::to_forest(size_t features) const {
  Forest forest{features, number_features(features), {majority}, {}};
  for (const Stump& stump : stumps) {
    Tree& tree = forest.trees.emplace_back(Tree{.nodes = {Node{}}, .scale = stump.alpha});
    Node& root = tree.branch(0, stump.feature);
    root.threshold = stump.threshold;
    root.gain = std::abs(stump.alpha);
    root.cover = stump.rows_below + stump.rows_above;
    tree.nodes[root.left].cover = stump.rows_below;
    tree.nodes[root.right].cover = stump.rows_above;
    tree.nodes[root.left].value = -stump.polarity;
    tree.nodes[root.right].value = stump.polarity;
  }
  return forest;
}

}  // namespace pyboost
