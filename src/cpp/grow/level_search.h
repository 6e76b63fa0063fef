// Finds the one split that a whole level of a symmetric tree shares: the one whose gains, over the
// nodes where it is allowed, sum highest. A category's levels keep the order that they have at the
// root, so that its cuts mean the same in every node.
#pragma once

#include "grow/level_order.h"
#include "grow/node_search.h"

namespace pyboost {

class LevelSearch {
 public:
  LevelSearch(std::span<const Feature> features, std::span<const PickedBlock> layouts, bool is_wide,
              const Penalties& penalties, ThreadPool& pool);

  // Adds nodes whose histograms are ready. The first of all must be the root.
  void add(std::span<const SearchNode* const> nodes);

  // The best split of the nodes added since the last call, and its gain. Its `left` is not set.
  std::pair<Split, double> take_best(Random random);

 private:
  struct Candidate {
    const FeatureBlock::Member* member;
    size_t first_cell;
    std::vector<double> gains = {};  // per cut, with missing values right; then, if any, left
    // As at the root:
    LevelOrder order = {};
    size_t middle_cut = 0;  // from here on, the left side has most of the weight
  };

  template <class Width>
  void meet_root(Candidate& candidate, const SearchNode& root) const;
  template <class Width>
  void add(Candidate& candidate, const SearchNode& node) const;

  size_t draw_cut(const Candidate& candidate, Random random) const;

  std::span<const Feature> features_;
  bool is_wide_;
  const Penalties& penalties_;
  ThreadPool& pool_;
  std::vector<Candidate> candidates_;
};

}  // namespace pyboost
