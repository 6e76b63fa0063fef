// A tree as training holds it, with each test both on values and on bins.
#pragma once

#include <vector>

#include "grow/row_partition.h"
#include "grow/split_scan.h"
#include "model/tree.h"

namespace pyboost {

struct GrownTree {
  Tree tree;
  std::vector<Rule> rules;
  std::vector<RealSums> sums;  // over the rows of each leaf
};

// Gives a node the split's test.
inline void set_test(Node& node, const Split& split, FeatureKind kind, const Cuts& cuts) {
  node.missing_left = split.missing_left;
  node.right_levels = split.right_levels;
  if (kind == FeatureKind::level) return;
  // A cut after the last bin parts missing values from all others.
  const size_t bin = split.last_left_bin;
  node.threshold = bin < cuts.thresholds.size() ? cuts.thresholds[bin] : kInfinity;
}

inline void set_test(Rule& rule, const Split& split, FeatureKind kind, const Cuts& cuts) {
  rule.feature = split.feature;
  if (kind == FeatureKind::level) {
    rule.right_bins[0] = static_cast<uint32_t>(split.right_levels);
  } else {
    rule.send_right({split.last_left_bin + size_t{1}, cuts.value_bins()});
  }
  if (!split.missing_left) rule.send_right({cuts.missing_bin(), cuts.missing_bin() + 1});
}

}  // namespace pyboost
