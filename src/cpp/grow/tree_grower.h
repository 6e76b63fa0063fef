// Grows the shape of one tree from the current gradients. The booster gives it its values.
#pragma once

#include <deque>
#include <span>
#include <vector>

#include "grow/binned_training.h"
#include "grow/frontier.h"
#include "grow/grown_tree.h"
#include "grow/histogram_cache.h"
#include "grow/node_search.h"

namespace pyboost {

class LevelSearch;

class TreeGrower {
 public:
  // `growers` is how many work at once, and share the memory allowed for histograms.
  TreeGrower(const Settings& settings, const Dataset& data, const BinnedTraining& binned,
             const Gradients& gradients, size_t growers, ThreadPool& pool);

  // Grows on the rows in `sample`, and records the leaf of every row.
  GrownTree grow(RowMask sample, size_t output, Random random, std::span<uint32_t> leaf_of_row);

 private:
  struct Leaf : SearchNode {
    size_t depth = 0;
    double gain = 0;
    std::vector<uint32_t> path;  // under interaction constraints: the columns tested above, rising
    bool is_split = false;       // in the tree; its children may have been made ready before that
  };

  // What lives as long as one tree.
  struct TreeState {
    Penalties penalties;
    Random random;
    Frontier frontier;
    std::vector<uint32_t> columns = {};  // those that the tree may split on
    std::deque<Leaf> nodes = {};         // jobs point into it as it grows
    GrownTree result = {};
  };

  void grow_freely(TreeState& state);
  void make_children(TreeState& state, std::span<const uint32_t> parents);
  void offer(TreeState& state, const Leaf& leaf) const;
  void search(TreeState& state, std::span<const SearchJob> jobs);

  // In symmetric_growth.cpp.
  void grow_symmetric(TreeState& state);
  void search_level(TreeState& state, std::span<const SearchJob> jobs, LevelSearch& level);
  void sum_left_children(TreeState& state, std::span<const uint32_t> parents);

  // For both.
  Leaf& add_leaf(TreeState& state, size_t depth) const;
  void add_children(TreeState& state, const Leaf& parent) const;
  void open(TreeState& state, Leaf& leaf, Sums total) const;
  bool open_children(TreeState& state, const Leaf& parent);
  std::vector<SearchJob> jobs_for_children(TreeState& state,
                                           std::span<const uint32_t> parents) const;
  uint32_t child_to_build(const Rule& parent) const;
  void split(TreeState& state, Leaf& parent) const;

  const Settings& settings_;
  std::span<const Feature> features_;
  std::span<const Cuts> cuts_;
  const Team& team_;
  ThreadPool& pool_;
  Quantizer gradients_;
  std::vector<uint32_t> usable_columns_;
  RowPartition partition_;
  NodeSearch search_;
  HistogramCache cache_;
  std::optional<CutNoise> noise_;  // made when first wanted
};

}  // namespace pyboost
