// A forest compiled for scoring.
//
// A block of rows is read into 64-bit keys, one per feature that the trees test. The keys are made
// so that one expression decides every kind of split, and several rows walk a tree side by side
// without a branch. A row adds its trees in order, so it gets the same bits in any batch.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "data/table.h"
#include "model/forest.h"
#include "runtime/thread_pool.h"

namespace pyboost {

class Scorer {
 public:
  // Compiles the trees in `trees`. The forest must outlive the scorer.
  Scorer(const Forest& forest, Range trees);

  // Adds the trees to `scores`, which holds each row's outputs together.
  void add_to(const Table& table, std::span<double> scores, ThreadPool& pool) const;

 private:
  // A row goes to next[((key + wrap) & mask) > threshold]. A number's key sorts as it does, and a
  // missing one has the highest, which a wrap of 1 turns into the lowest. A level's key is its bit.
  struct Step {
    uint64_t mask = 0, threshold = 0;
    uint32_t slot = 0, wrap = 0;
    uint32_t next[2] = {};  // a leaf leads to itself
  };

  struct Walk {
    uint32_t root, depth, output;
  };

  class Block;

  void compile(const Tree& tree);
  uint32_t slot_of(size_t feature);
  void walk(const Walk& tree, const uint64_t* keys, size_t rows, double* scores) const;

  static constexpr uint32_t kUnused = UINT32_MAX;

  const Forest& forest_;
  std::vector<Step> steps_;
  std::vector<double> values_;  // per step
  std::vector<Walk> walks_;
  std::vector<uint32_t> slots_;          // per feature: its place among a row's keys
  std::vector<uint32_t> slot_features_;  // and the reverse
};

}  // namespace pyboost
