#include "grow/tree_grower.h"

#include <utility>

namespace pyboost {
namespace {

constexpr size_t kHistogramBytes = size_t{128} << 20;

std::vector<uint32_t> columns_that_can_split(std::span<const Feature> features,
                                             std::span<const Cuts> cuts) {
  std::vector<uint32_t> columns;
  for (size_t feature = 0; feature < features.size(); ++feature) {
    if (cuts[feature].can_split) columns.push_back(features[feature].column);
  }
  std::ranges::sort(columns);
  columns.erase(std::unique(columns.begin(), columns.end()), columns.end());
  return columns;
}

}  // namespace

TreeGrower::TreeGrower(const Settings& settings, const Dataset& data, const BinnedTraining& binned,
                       const Gradients& gradients, size_t growers, ThreadPool& pool)
    : settings_(settings),
      features_(binned.features),
      cuts_(binned.cuts),
      pool_(pool),
      gradients_(gradients, data, settings, std::ranges::all_of(cuts_, &Cuts::is_lossless)),
      usable_columns_(columns_that_can_split(features_, cuts_)),
      partition_(binned.columns, pool),
      search_(features_, binned.blocks, partition_, gradients_, pool),
      cache_(kHistogramBytes / growers) {}

GrownTree TreeGrower::grow(RowMask sample, size_t output, Random random,
                           std::span<uint32_t> leaf_of_row) {
  gradients_.quantize(output, pool_);
  Growth growth{Penalties(settings_, gradients_.scale()), random.branch(0), Frontier(settings_)};
  const Subset columns =
      Subset::by_count(usable_columns_, settings_.colsample_bytree, random.branch(1));
  std::ranges::copy_if(usable_columns_, std::back_inserter(growth.columns),
                       [&](uint32_t column) { return columns.contains(column); });
  search_.pick_features(columns, output);
  cache_.reset(search_.histogram_words());
  partition_.reset(sample);

  growth.result.tree = {.nodes = {Node{}}, .output = static_cast<int32_t>(output)};
  Leaf& root = add_leaf(growth, gradients_.total(), 0);
  if (root.can_split) search(growth, std::array{SearchJob{&root}});
  offer(growth, root);

  std::vector<Rule>& rules = growth.result.rules;
  for (std::vector<uint32_t> batch; !(batch = growth.frontier.next_batch()).empty();) {
    if (rules[batch.front()].is_leaf()) {
      std::vector<uint32_t> parents = batch;
      std::ranges::copy_if(growth.frontier.likely_next(), std::back_inserter(parents),
                           [&](uint32_t id) { return rules[id].is_leaf(); });
      make_children(growth, parents);
    }
    for (const uint32_t id : batch) split(growth, growth.nodes[id]);
  }
  for (const Leaf& node : growth.nodes) {
    if (!node.is_split) rules[node.id].left = 0;
  }

  partition_.finish(rules, leaf_of_row);
  if (!sample.empty()) {
    partition_.reset_to_unsampled();
    partition_.finish(rules, leaf_of_row);
  }
  growth.result.sums = gradients_.sum_by_leaf(leaf_of_row, growth.result.tree.nodes.size(), pool_);
  return std::move(growth.result);
}

TreeGrower::Leaf& TreeGrower::add_leaf(Growth& growth, Sums total, size_t depth) const {
  Leaf& leaf = growth.nodes.emplace_back();
  growth.result.rules.emplace_back();
  leaf.id = growth.nodes.size() - 1;
  leaf.total = total;
  leaf.depth = depth;
  leaf.can_split = (settings_.max_depth == 0 || depth < settings_.max_depth) &&
                   total.h / 2 >= growth.penalties.min_h && !growth.frontier.is_full();
  if (leaf.can_split) {
    leaf.columns =
        Subset::by_count(growth.columns, settings_.colsample_bynode, growth.random.branch(leaf.id));
  }
  return leaf;
}

void TreeGrower::offer(Growth& growth, const Leaf& leaf) const {
  if (leaf.gain > settings_.gamma) growth.frontier.add(leaf.id, leaf.depth, leaf.gain);
}

// Enters in the tree a split whose children are ready.
void TreeGrower::split(Growth& growth, Leaf& parent) const {
  std::vector<Rule>& rules = growth.result.rules;
  const Split& split = parent.best;
  Node& node = growth.result.tree.branch(rules[parent.id].node, split.feature);
  node.missing_left = split.missing_left;
  node.right_levels = split.right_levels;
  if (features_[split.feature].kind != FeatureKind::level) {
    // A cut after the last bin parts missing values from all others.
    const std::vector<double>& thresholds = cuts_[split.feature].thresholds;
    const size_t bin = split.last_left_bin;
    node.threshold = bin < thresholds.size() ? thresholds[bin] : kInfinity;
  }
  parent.is_split = true;
  for (const uint32_t side : {0, 1}) {
    const uint32_t child = rules[parent.id].left + side;
    rules[child].node = node.left + side;
    offer(growth, growth.nodes[child]);
  }
}

void TreeGrower::set_rule(Growth& growth, const Leaf& parent) const {
  const Split& split = parent.best;
  const Cuts& cuts = cuts_[split.feature];
  Rule& rule = growth.result.rules[parent.id];
  rule.feature = split.feature;
  rule.left = growth.nodes.size();
  if (features_[split.feature].kind == FeatureKind::level) {
    rule.right_bins[0] = static_cast<uint32_t>(split.right_levels);
  } else {
    rule.send_right({split.last_left_bin + size_t{1}, cuts.value_bins()});
  }
  if (!split.missing_left) rule.send_right({cuts.missing_bin(), cuts.missing_bin() + 1});
}

// Divides the parents' rows, and finds each child's best split.
void TreeGrower::make_children(Growth& growth, std::span<const uint32_t> parents) {
  std::vector<uint32_t> continuing;  // the nodes with a child that may split in turn
  for (const uint32_t id : parents) {
    const Leaf& parent = growth.nodes[id];
    set_rule(growth, parent);
    const Leaf& left = add_leaf(growth, parent.best.left, parent.depth + 1);
    const Leaf& right = add_leaf(growth, parent.total - parent.best.left, parent.depth + 1);
    if (left.can_split || right.can_split) {
      continuing.push_back(id);
    } else {
      cache_.give_back(parent.histogram);
    }
  }
  partition_.split(continuing, growth.result.rules);

  std::vector<SearchJob> jobs;
  for (const uint32_t id : continuing) {
    const uint32_t left = growth.result.rules[id].left;
    Leaf *smaller = &growth.nodes[left], *larger = &growth.nodes[left + 1];
    if (partition_.size(smaller->id) > partition_.size(larger->id)) std::swap(smaller, larger);
    larger->histogram = growth.nodes[id].histogram;
    if (larger->histogram) {
      jobs.push_back({smaller, larger});
      continue;
    }
    for (Leaf* child : {smaller, larger}) {
      if (child->can_split) jobs.push_back({child});
    }
  }
  search(growth, jobs);
}

void TreeGrower::search(Growth& growth, std::span<const SearchJob> jobs) {
  for (const SearchJob& job : jobs) {
    Leaf& leaf = growth.nodes[job.built->id];
    const bool children_can_split = settings_.max_depth != leaf.depth + 1;
    if (leaf.can_split && children_can_split &&
        search_.is_worth_keeping(partition_.size(leaf.id))) {
      leaf.histogram = cache_.take();
    }
  }
  search_.search(jobs, growth.penalties);

  for (const SearchJob& job : jobs) {
    for (const SearchNode* node : {job.built, job.subtracted}) {
      if (!node) continue;
      Leaf& leaf = growth.nodes[node->id];
      if (leaf.best.feature >= 0) {
        leaf.gain = growth.penalties.gain(leaf.best.left, leaf.total - leaf.best.left);
      }
      if (leaf.gain <= settings_.gamma) cache_.give_back(std::exchange(leaf.histogram, nullptr));
    }
  }
}

}  // namespace pyboost
