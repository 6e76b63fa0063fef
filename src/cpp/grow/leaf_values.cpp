#include "grow/leaf_values.h"

#include <stdexcept>

#include "grow/split_scan.h"

namespace pyboost {

void set_values(GrownTree& grown, std::span<const uint32_t> leaf_of_row, const Settings& settings,
                const Loss& loss, const Scores& scores) {
  Tree& tree = grown.tree;
  std::vector<RealSums>& sums = grown.sums;
  const double trusted = loss.trusted_step();
  std::vector<uint8_t> is_doubtful;  // per node; empty while no leaf is
  for (size_t index = tree.nodes.size(); index-- > 0;) {
    Node& node = tree.nodes[index];
    if (!node.is_leaf()) {
      const RealSums &left = sums[node.left], &right = sums[node.right];
      sums[index] = {left.g + right.g, left.h + right.h};
      node.gain = split_gain(left, right, settings.reg_lambda, settings.reg_alpha);
    }
    node.cover = sums[index].h;
    const double curvature = sums[index].h + settings.reg_lambda;
    if (curvature == 0) continue;
    node.value = -shrink(sums[index].g, settings.reg_alpha) / curvature * settings.learning_rate;
    if (curvature < 1) node.value = std::clamp(node.value, -trusted, trusted);
    if (!(std::abs(node.value) < 1e150)) {
      throw std::domain_error("the fit diverged: its scores overflowed. Lower learning_rate");
    }
    if (node.is_leaf() && std::abs(node.value) > trusted) {
      is_doubtful.resize(tree.nodes.size());
      is_doubtful[index] = true;
    }
  }
  if (is_doubtful.empty()) return;

  const std::vector<double> changes = scores.loss_changes(tree, leaf_of_row, is_doubtful, loss);
  for (size_t index = 0; index < tree.nodes.size(); ++index) {
    double& value = tree.nodes[index].value;
    if (changes[index] > 0) value = std::copysign(trusted, value);
  }
}

}  // namespace pyboost
