#include "model/forest.h"

#include <stdexcept>
#include <string>
#include <utility>

namespace pyboost {
namespace {

void require(bool holds, const char* problem) {
  if (!holds) throw std::invalid_argument(std::string("the model is damaged: ") + problem);
}

void check_tree(const Tree& tree, const Forest& forest) {
  require(static_cast<size_t>(tree.output) < forest.outputs(), "a tree has no output");
  require(!tree.nodes.empty(), "a tree is empty");
  std::vector<bool> has_parent(tree.nodes.size());
  for (size_t index = 0; index < tree.nodes.size(); ++index) {
    const Node& node = tree.nodes[index];
    if (node.is_leaf()) continue;
    require(std::cmp_less(node.feature, forest.features.size()), "a split has no feature");
    for (const int32_t child : {node.left, node.right}) {
      require(std::cmp_greater(child, index) && std::cmp_less(child, tree.nodes.size()) &&
                  !has_parent[child],
              "the nodes do not form a tree");
      has_parent[child] = true;
    }
  }
}

}  // namespace

void Forest::check() const {
  require(outputs() > 0, "it has no output");
  require(features.size() >= width, "a column has no feature");
  for (size_t index = 0; index < features.size(); ++index) {
    const Feature& feature = features[index];
    const bool is_number = feature.kind == FeatureKind::number;
    require(index < width ? feature.column == index : feature.column < width && !is_number,
            "a feature reads the wrong column");
    require(feature.kind <= FeatureKind::count, "a feature is of no known kind");
    require(is_number == feature.by_level.empty(), "a feature's levels do not suit its kind");
  }
  for (const Tree& tree : trees) check_tree(tree, *this);
}

std::vector<double> Forest::gain_by_column() const {
  std::vector<double> gains(width);
  for (const Tree& tree : trees) {
    for (const Node& node : tree.nodes) {
      if (!node.is_leaf()) gains[features[node.feature].column] += node.gain;
    }
  }
  return gains;
}

}  // namespace pyboost
