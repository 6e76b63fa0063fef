#include "articles/reg_tree.h"

#include <numeric>
#include <utility>

namespace pyboost {
namespace {

struct Spread {
  double mean = 0, sse = 0;
  bool all_equal = true;
};

Spread spread_of(Vector y, std::span<const Row> rows) {
  Spread spread;
  for (const Row row : rows) spread.mean += y[row];
  spread.mean /= static_cast<double>(rows.size());
  for (const Row row : rows) {
    spread.sse += (y[row] - spread.mean) * (y[row] - spread.mean);
    spread.all_equal &= y[row] == y[rows.front()];
  }
  return spread;
}

}  // namespace

void RegTree::fit(const Matrix& X, Vector y, ThreadPool& pool) {
  SplitSearch search(X, pool);
  fit(search, y);
}

void RegTree::fit(SplitSearch& X, Vector y) {
  // A stack in place of recursion, because a tree can be as deep as it has rows.
  struct Pending {
    int index, depth;
    Range rows;
  };
  std::vector<Pending> pending{{0, 0, X.root()}};
  tree.nodes.assign(1, Node{});

  while (!pending.empty()) {
    const auto [index, depth, rows] = pending.back();
    pending.pop_back();

    const Spread targets = spread_of(y, X.rows(rows));
    tree.nodes[index].value = targets.mean;
    tree.nodes[index].cover = static_cast<double>(rows.size());
    if (depth >= maxDepth || std::cmp_less(rows.size(), minSamples) || targets.all_equal) continue;

    const std::optional<ExactSplit> split = X.best_split(rows, y, targets.mean, targets.sse);
    if (!split) continue;

    Node& node = tree.branch(index, split->feature);
    node.threshold = split->threshold;
    node.gain = split->gain;
    const auto [left, right] = X.divide(rows, *split, depth + 1 == maxDepth);
    pending.push_back({node.right, depth + 1, right});
    pending.push_back({node.left, depth + 1, left});
  }
}

double RegTree::predict(Matrix::RowView x) const {
  const Node* node = &tree.nodes.at(0);
  while (!node->is_leaf()) {
    const bool goes_right = x[node->feature] > node->threshold;
    node = &tree.nodes[node->left + goes_right];  // the right child follows the left
  }
  return node->value;
}

Forest RegTree::to_forest(size_t features) const { return sum_of_trees(features, 0, 1, {*this}); }

Forest sum_of_trees(size_t features, double start, double scale,
                    const std::vector<RegTree>& trees) {
  Forest forest{features, number_features(features), {start}, {}};
  for (const RegTree& member : trees) forest.trees.emplace_back(member.tree).scale = scale;
  return forest;
}

double mean(Vector values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

}  // namespace pyboost
