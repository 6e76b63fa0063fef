// A binary decision tree. Node 0 is the root, and children come after their parent.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

namespace pyboost {

struct Node {
  int32_t feature = -1;  // -1 in a leaf
  int32_t left = -1;
  int32_t right = -1;
  int32_t missing_left = 0;   // whether a missing value, or an unseen level, goes left
  double threshold = 0;       // a value at or below it goes left
  uint64_t right_levels = 0;  // for a level feature: see Tree::right_levels
  double value = 0;           // the node's answer, were it a leaf
  double gain = 0;            // how much the split lowers the loss
  double cover = 0;           // the training rows' summed Hessian, or their number

  bool is_leaf() const { return feature < 0; }
};

struct Tree {
  std::vector<Node> nodes;
  int32_t output = 0;  // the score that the tree adds to
  double scale = 1;    // it adds this times its leaf's value
  // Sets of levels too large for a node. If the tree has any, its nodes hold indices of these.
  std::vector<std::vector<uint64_t>> level_sets = {};

  // Bit i is set when level i goes right. Levels past the end go left.
  std::span<const uint64_t> right_levels(const Node& node) const {
    if (level_sets.empty()) return {&node.right_levels, 1};
    return level_sets[node.right_levels];
  }

  // The most splits from the root to a leaf.
  uint32_t height() const {
    std::vector<uint32_t> depths(nodes.size());
    for (size_t index = 0; index < nodes.size(); ++index) {
      const Node& node = nodes[index];
      if (!node.is_leaf()) depths[node.left] = depths[node.right] = depths[index] + 1;
    }
    return std::ranges::max(depths);
  }

  // Gives a leaf two leaves as children, and returns it for the caller to fill in the test.
  Node& branch(size_t index, size_t feature) {
    const auto left = static_cast<int32_t>(nodes.size());
    nodes.resize(nodes.size() + 2);
    Node& node = nodes[index];
    node.feature = static_cast<int32_t>(feature);
    node.left = left;
    node.right = left + 1;
    return node;
  }
};

}  // namespace pyboost
