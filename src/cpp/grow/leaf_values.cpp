#include "grow/leaf_values.h"

#include <stdexcept>

#include "grow/split_scan.h"

namespace pyboost {
namespace {

// Makes each split's value the mean of its children's, by their cover.
void average_upward(Tree& tree) {
  for (size_t index = tree.nodes.size(); index-- > 0;) {
    Node& node = tree.nodes[index];
    if (node.is_leaf()) continue;
    const Node &left = tree.nodes[node.left], &right = tree.nodes[node.right];
    const double share = node.cover > 0 ? right.cover / node.cover : 0.5;
    node.value = left.value + (right.value - left.value) * share;
  }
}

// From the root down, each value becomes a mean of itself and its parent's.
void smooth(Tree& tree, double parent_weight) {
  for (const Node& node : tree.nodes) {
    if (node.is_leaf()) continue;
    for (Node* child : {&tree.nodes[node.left], &tree.nodes[node.right]}) {
      child->value +=
          (node.value - child->value) * (parent_weight / (child->cover + parent_weight));
    }
  }
}

}  // namespace

void LeafValues::set_steps(GrownTree& grown, std::span<const uint32_t> leaf_of_row,
                           const Scores& scores) {
  std::vector<Node>& nodes = grown.tree.nodes;
  std::vector<RealSums>& sums = grown.sums;
  for (size_t index = nodes.size(); index-- > 0;) {
    Node& node = nodes[index];
    if (!node.is_leaf()) {
      const RealSums &left = sums[node.left], &right = sums[node.right];
      sums[index] = {left.g + right.g, left.h + right.h};
      node.gain = split_gain(left, right, settings_.reg_lambda, settings_.reg_alpha);
    }
    node.cover = sums[index].h;
    const double curvature = node.cover + settings_.reg_lambda;
    if (curvature > 0) node.value = -shrink(sums[index].g, settings_.reg_alpha) / curvature;
  }
  if (loss_.refits_leaves()) {
    const std::vector<double> steps = refit_.steps(grown.tree, leaf_of_row, scores.values());
    for (size_t index = 0; index < nodes.size(); ++index) {
      nodes[index].value = std::isnan(steps[index]) ? 0 : steps[index];
    }
    average_upward(grown.tree);
  }
  if (settings_.smoothing > 0) smooth(grown.tree, settings_.smoothing);
  if (settings_.growth != Growth::symmetric) return;
  // A level's split is made in every node, even one where it leaves a side too light to be trusted.
  for (const Node& node : nodes) {
    if (node.is_leaf()) continue;
    for (Node* child : {&nodes[node.left], &nodes[node.right]}) {
      if (child->cover == 0 || child->cover < settings_.min_child_weight) child->value = node.value;
    }
  }
}

void LeafValues::cut_long_steps(Tree& tree, std::span<const uint32_t> leaf_of_row,
                                const Scores& scores) const {
  const double trusted = loss_.trusted_step();
  std::vector<uint8_t> is_doubtful;  // per node; empty while no leaf is
  for (size_t index = 0; index < tree.nodes.size(); ++index) {
    Node& node = tree.nodes[index];
    const bool is_flat = node.cover + settings_.reg_lambda < 1;
    // Under a log link, a step of 700 takes a score to where the loss is no longer computed.
    const bool is_wild = loss_.link() == Link::exp && std::abs(node.value) > 700;
    if (is_flat || is_wild) node.value = std::clamp(node.value, -trusted, trusted);
    if (!(std::abs(node.value) < 1e150)) {
      throw std::domain_error("the fit diverged: its scores overflowed. Lower learning_rate");
    }
    if (node.is_leaf() && std::abs(node.value) > trusted) {
      is_doubtful.resize(tree.nodes.size());
      is_doubtful[index] = true;
    }
  }
  if (is_doubtful.empty()) return;

  const std::vector<double> changes = scores.loss_changes(tree, leaf_of_row, is_doubtful, loss_);
  for (size_t index = 0; index < tree.nodes.size(); ++index) {
    double& value = tree.nodes[index].value;
    if (!(changes[index] <= 0)) value = std::copysign(trusted, value);
  }
}

void LeafValues::make_monotone(Tree& tree) const {
  average_upward(tree);
  std::vector<Bounds> bounds(tree.nodes.size());
  for (size_t index = 0; index < tree.nodes.size(); ++index) {
    Node& node = tree.nodes[index];
    node.value = bounds[index].clamp(node.value);
    if (node.is_leaf()) continue;
    // A split at infinity parts missing values from all others, which have no order.
    const int direction =
        node.threshold == kInfinity ? 0 : settings_.direction(features_[node.feature].column);
    std::tie(bounds[node.left], bounds[node.right]) =
        bounds[index].divide(direction, tree.nodes[node.left].value, tree.nodes[node.right].value);
  }
}

void LeafValues::set(GrownTree& grown, std::span<const uint32_t> leaf_of_row, const Scores& scores,
                     double learning_rate) {
  set_steps(grown, leaf_of_row, scores);
  const double limit = settings_.max_delta_step > 0 ? settings_.max_delta_step : kInfinity;
  for (Node& node : grown.tree.nodes)
    node.value = std::clamp(node.value, -limit, limit) * learning_rate;
  cut_long_steps(grown.tree, leaf_of_row, scores);
  if (!settings_.monotone.empty()) make_monotone(grown.tree);
}

}  // namespace pyboost
