// TreeGrower's other way to grow: one split for each level.
#include <utility>

#include "grow/level_search.h"
#include "grow/tree_grower.h"

namespace pyboost {

// Builds the jobs' histograms and adds them to `level`. They are kept for the children only if
// those will fit in the cache too. Otherwise as many as fit are built at a time.
void TreeGrower::search_level(TreeState& state, std::span<const SearchJob> jobs,
                              LevelSearch& level) {
  const bool keeps = 4 * jobs.size() <= cache_.capacity();
  while (!jobs.empty()) {
    size_t taken = 0;
    while (taken < jobs.size() && (jobs[taken].built->histogram = cache_.take())) ++taken;
    search_.search(jobs.first(taken), state.penalties);

    std::vector<const SearchNode*> nodes;
    for (const SearchJob& job : jobs.first(taken)) {
      nodes.push_back(job.built);
      if (job.subtracted) nodes.push_back(job.subtracted);
    }
    std::ranges::sort(nodes, {}, &SearchNode::id);
    level.add(nodes);
    for (const SearchNode* node : nodes) {
      if (!keeps || !node->can_split)
        cache_.give_back(std::exchange(state.nodes[node->id].histogram, nullptr));
    }
    jobs = jobs.subspan(taken);
  }
}

// A node's histogram may be gone or may skip the chosen feature, so the sums come from the rows.
void TreeGrower::sum_left_children(TreeState& state, std::span<const uint32_t> parents) {
  const size_t shards = partition_.shards();
  std::vector<uint32_t> children;
  size_t rows = 0;
  for (const uint32_t id : parents) {
    children.push_back(child_to_build(state.result.rules[id]));
    rows += partition_.size(children.back());
  }
  std::vector<Sums> by_shard(shards * parents.size()), sums(parents.size());
  pool_.run(shards, rows, [&](size_t shard, size_t) {
    for (size_t i = 0; i < parents.size(); ++i) {
      by_shard[shard * parents.size() + i] = gradients_.sum(partition_.rows(children[i], shard));
    }
  });
  for (size_t shard = 0; shard < shards; ++shard) {
    for (size_t i = 0; i < parents.size(); ++i) sums[i] += by_shard[shard * parents.size() + i];
  }
  team_.add_up(sums);
  for (size_t i = 0; i < parents.size(); ++i) {
    Leaf& parent = state.nodes[parents[i]];
    const bool is_left = children[i] == state.result.rules[parent.id].left;
    parent.best.left = is_left ? sums[i] : parent.total - sums[i];
  }
}

void TreeGrower::grow_symmetric(TreeState& state) {
  if (!state.nodes[0].can_split || search_.layouts().empty()) return;
  LevelSearch level(features_, search_.layouts(), gradients_.is_wide(), state.penalties, pool_);
  std::vector<uint32_t> parents{0};
  std::vector<SearchJob> jobs{{&state.nodes[0]}};
  for (size_t depth = 1; !parents.empty(); ++depth) {
    search_level(state, jobs, level);
    const auto [best, gain] = level.take_best(state.nodes[parents.front()].random);
    if (!(gain > settings_.gamma)) return;
    for (const uint32_t id : parents) {
      state.nodes[id].best = best;
      add_children(state, state.nodes[id]);
      split(state, state.nodes[id]);
    }
    if (depth == settings_.max_depth) return;

    partition_.split(parents, state.result.rules);
    sum_left_children(state, parents);
    const size_t first_child = state.result.rules[parents.front()].left;
    std::erase_if(parents, [&](uint32_t id) { return !open_children(state, state.nodes[id]); });
    jobs = jobs_for_children(state, parents);
    parents.clear();
    for (size_t id = first_child; id < state.nodes.size(); ++id) {
      if (state.nodes[id].can_split) parents.push_back(id);
    }
  }
}

}  // namespace pyboost
