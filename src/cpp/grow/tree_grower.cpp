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
      team_(data.team()),
      pool_(pool),
      gradients_(gradients, data, settings,
                 settings.is_exact && std::ranges::all_of(cuts_, &Cuts::is_lossless)),
      usable_columns_(columns_that_can_split(features_, cuts_)),
      partition_(binned.columns, pool),
      search_(features_, binned.blocks, partition_, gradients_, team_, pool),
      cache_(kHistogramBytes / growers) {}

GrownTree TreeGrower::grow(RowMask sample, size_t output, Random random,
                           std::span<uint32_t> leaf_of_row) {
  gradients_.quantize(output, pool_);
  TreeState state{Penalties(settings_, gradients_.scale()), random.branch(0), Frontier(settings_)};
  if (settings_.cut_noise > 0) {
    state.penalties.noise = noise_ ? &*noise_ : &noise_.emplace(cuts_);
    state.penalties.temperature = settings_.cut_noise * gradients_.variance(pool_);
  }
  const Subset columns =
      Subset::by_count(usable_columns_, settings_.colsample_bytree, random.branch(1));
  std::ranges::copy_if(usable_columns_, std::back_inserter(state.columns),
                       [&](uint32_t column) { return columns.contains(column); });
  search_.pick_features(columns, output);
  cache_.reset(search_.histogram_words());
  partition_.reset(sample);

  state.result.tree = {.nodes = {Node{}}, .output = static_cast<int32_t>(output)};
  Leaf& root = add_leaf(state, 0);
  root.bounds = state.penalties.root_bounds();
  open(state, root, gradients_.total());
  settings_.growth == Growth::symmetric ? grow_symmetric(state) : grow_freely(state);

  std::vector<Rule>& rules = state.result.rules;
  for (const Leaf& node : state.nodes) {
    if (!node.is_split) rules[node.id].left = 0;
  }

  partition_.finish(rules, leaf_of_row);
  if (!sample.empty()) {
    partition_.reset_to_unsampled();
    partition_.finish(rules, leaf_of_row);
  }
  state.result.sums = gradients_.sum_by_leaf(leaf_of_row, state.result.tree.nodes.size(), pool_);
  return std::move(state.result);
}

void TreeGrower::grow_freely(TreeState& state) {
  Leaf& root = state.nodes[0];
  if (root.can_split) search(state, std::array{SearchJob{&root}});
  offer(state, root);

  const std::vector<Rule>& rules = state.result.rules;
  for (std::vector<uint32_t> batch; !(batch = state.frontier.next_batch()).empty();) {
    if (rules[batch.front()].is_leaf()) {
      std::vector<uint32_t> parents = batch;
      std::ranges::copy_if(state.frontier.likely_next(), std::back_inserter(parents),
                           [&](uint32_t id) { return rules[id].is_leaf(); });
      make_children(state, parents);
    }
    for (const uint32_t id : batch) {
      split(state, state.nodes[id]);
      for (const uint32_t side : {0, 1}) offer(state, state.nodes[rules[id].left + side]);
    }
  }
}

TreeGrower::Leaf& TreeGrower::add_leaf(TreeState& state, size_t depth) const {
  Leaf& leaf = state.nodes.emplace_back();
  state.result.rules.emplace_back();
  leaf.id = state.nodes.size() - 1;
  leaf.depth = depth;
  return leaf;
}

// Gives a leaf its sums, and settles what it may split on.
void TreeGrower::open(TreeState& state, Leaf& leaf, Sums total) const {
  leaf.total = total;
  leaf.can_split = (settings_.max_depth == 0 || leaf.depth < settings_.max_depth) &&
                   total.h / 2 >= state.penalties.min_h && !state.frontier.is_full();
  if (!leaf.can_split) return;
  if (!leaf.path.empty())
    leaf.allowed = may_interact(settings_.interaction_groups, leaf.path, state.columns);
  const Random random =
      state.random.branch(settings_.growth == Growth::symmetric ? leaf.depth : leaf.id);
  leaf.random = random.branch(UINT32_MAX);
  leaf.columns = Subset::by_count(leaf.allowed ? *leaf.allowed : state.columns,
                                  settings_.colsample_bynode, random);
}

// Returns whether either child may split in turn.
bool TreeGrower::open_children(TreeState& state, const Leaf& parent) {
  const Split& split = parent.best;
  const uint32_t column = features_[split.feature].column,
                 first = state.result.rules[parent.id].left;
  Leaf &left = state.nodes[first], &right = state.nodes[first + 1];
  const Sums sums[] = {split.left, parent.total - split.left};
  if (state.penalties.has_bounds) {
    const bool has_order = sums[0].h > 0 && sums[1].h > 0 &&
                           split.last_left_bin + 1 < cuts_[split.feature].value_bins();
    std::tie(left.bounds, right.bounds) =
        parent.bounds.divide(has_order ? settings_.direction(column) : 0,
                             state.penalties.step(sums[0], {}), state.penalties.step(sums[1], {}));
  }
  if (settings_.limits_interactions) {
    std::ranges::set_union(parent.path, std::array{column}, std::back_inserter(left.path));
    right.path = left.path;
  }
  open(state, left, sums[0]);
  open(state, right, sums[1]);
  if (!left.can_split && !right.can_split) cache_.give_back(parent.histogram);
  return left.can_split || right.can_split;
}

void TreeGrower::offer(TreeState& state, const Leaf& leaf) const {
  if (leaf.gain > settings_.gamma) state.frontier.add(leaf.id, leaf.depth, leaf.gain);
}

// Enters in the tree a split whose children are ready.
void TreeGrower::split(TreeState& state, Leaf& parent) const {
  std::vector<Rule>& rules = state.result.rules;
  const Split& split = parent.best;
  Node& node = state.result.tree.branch(rules[parent.id].node, split.feature);
  set_test(node, split, features_[split.feature].kind, cuts_[split.feature]);
  parent.is_split = true;
  for (const uint32_t side : {0, 1}) rules[rules[parent.id].left + side].node = node.left + side;
}

void TreeGrower::add_children(TreeState& state, const Leaf& parent) const {
  const Split& split = parent.best;
  Rule& rule = state.result.rules[parent.id];
  set_test(rule, split, features_[split.feature].kind, cuts_[split.feature]);
  rule.left = state.nodes.size();
  add_leaf(state, parent.depth + 1);
  add_leaf(state, parent.depth + 1);
}

// Divides the parents' rows, and finds each child's best split.
void TreeGrower::make_children(TreeState& state, std::span<const uint32_t> parents) {
  std::vector<uint32_t> continuing;  // the nodes with a child that may split in turn
  for (const uint32_t id : parents) {
    add_children(state, state.nodes[id]);
    if (open_children(state, state.nodes[id])) continuing.push_back(id);
  }
  partition_.split(continuing, state.result.rules);
  search(state, jobs_for_children(state, continuing));
}

// The one with fewer rows. The processes of a team could differ on that, so they name the left.
uint32_t TreeGrower::child_to_build(const Rule& parent) const {
  return parent.left +
         (team_.is_alone() && partition_.size(parent.left) > partition_.size(parent.left + 1));
}

std::vector<SearchJob> TreeGrower::jobs_for_children(TreeState& state,
                                                     std::span<const uint32_t> parents) const {
  std::vector<SearchJob> jobs;
  for (const uint32_t id : parents) {
    const Rule& rule = state.result.rules[id];
    Leaf *built = &state.nodes[rule.left], *other = &state.nodes[rule.left + 1];
    if (Word* histogram = state.nodes[id].histogram) {
      if (child_to_build(rule) != built->id) std::swap(built, other);
      other->histogram = histogram;
      jobs.push_back({built, other});
      continue;
    }
    for (Leaf* child : {built, other}) {
      if (child->can_split) jobs.push_back({child});
    }
  }
  return jobs;
}

void TreeGrower::search(TreeState& state, std::span<const SearchJob> jobs) {
  for (const SearchJob& job : jobs) {
    Leaf& leaf = state.nodes[job.built->id];
    const bool children_can_split = settings_.max_depth != leaf.depth + 1;
    if (leaf.can_split && children_can_split &&
        search_.is_worth_keeping(partition_.size(leaf.id))) {
      leaf.histogram = cache_.take();
    }
  }
  search_.search(jobs, state.penalties);

  for (const SearchJob& job : jobs) {
    for (const SearchNode* node : {job.built, job.subtracted}) {
      if (!node) continue;
      Leaf& leaf = state.nodes[node->id];
      if (leaf.best.feature >= 0) {
        leaf.gain = state.penalties.gain(leaf.best.left, leaf.total - leaf.best.left, leaf.bounds);
      }
      if (leaf.gain <= settings_.gamma) cache_.give_back(std::exchange(leaf.histogram, nullptr));
    }
  }
}

}  // namespace pyboost
