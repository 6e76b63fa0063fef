// Scores rows by walking down the trees: the way for a few rows, and for huge trees.
//
// A row is read into 64-bit keys, made so that a step needs no branch. Many walks then go side by
// side: one row down many trees, or many rows down one.
#pragma once

#include <memory>
#include <vector>

#include "model/forest.h"
#include "predict/block_scorer.h"

namespace pyboost {

class Walker {
 public:
  static constexpr size_t kBlockRows = 128;

  // Compiles `trees`, which are then numbered from 0. The forest must outlive the walker.
  Walker(const Forest& forest, Range trees);

  std::unique_ptr<BlockScorer> block_scorer(const FeatureTable& input) const;

  // Adds every tree to one row's scores. The row has a cell for each column.
  void add_row(const double* row, double* scores) const;

  size_t features_used() const { return inputs_.size(); }
  size_t nodes() const { return steps_.size(); }
  size_t steps_per_row() const { return steps_per_row_; }  // roughly

 private:
  // A row goes on to `next`, or to the step after that if it goes right. A leaf leads to itself.
  // For a number, right means a key above `test`. For a level, `test` has the start of a set in
  // `level_bits_` in its upper half, and in its lower the last key that the set covers.
  struct Step {
    uint64_t test = UINT64_MAX;
    uint32_t key = 0, next = 0;
  };

  struct Walk {
    uint32_t root, height, output;
  };

  class Block;

  void compile(const Tree& tree);
  uint32_t first_key(size_t feature);
  uint64_t compile_levels(const Tree& tree, const Node& node);
  size_t key_count() const { return 2 * inputs_.size() + 2; }
  void write_keys(size_t feature, double value, uint64_t* row_keys) const;
  template <class KeysOf>
  void walk(uint32_t* at, size_t lanes, uint32_t height, const KeysOf& keys_of) const;
  void add_across_trees(const uint64_t* keys, Range trees, ByOutput<double> scores) const;

  static constexpr uint32_t kUnused = UINT32_MAX;
  static constexpr uint32_t kLevelFlag = 1u << 31;  // in Step::key

  const Forest& forest_;
  std::vector<Step> steps_;
  std::vector<double> values_;  // per step
  std::vector<int32_t> nodes_;  // per step: its index in its tree
  std::vector<Walk> walks_;
  std::vector<uint64_t> level_bits_{0};
  // A feature has two keys: a missing value is highest in the first, and lowest in the second.
  std::vector<uint32_t> first_keys_;  // per feature
  std::vector<uint32_t> inputs_;      // the features that the trees test
  size_t steps_per_row_ = 0;
};

}  // namespace pyboost
