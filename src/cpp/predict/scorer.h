// A forest compiled for scoring. It picks the faster of two ways for each table: walking the trees,
// or bit slices. Either adds a row's trees to a double, in order, so a row gets the same bits alone
// and in any batch. Any number of threads may use one scorer.
#pragma once

#include <span>

#include "model/forest.h"
#include "model/link.h"
#include "predict/sliced_forest.h"
#include "predict/walker.h"
#include "runtime/lazy.h"

namespace pyboost {

enum class Method { fastest, walk, slice };

// For tests. Trees too large to slice are walked all the same.
void force_method(Method method);

class Scorer {
 public:
  // Compiles some rounds of a forest, which must outlive the scorer.
  Scorer(const Forest& forest, Range rounds);
  explicit Scorer(const Forest& forest) : Scorer(forest, {0, forest.rounds()}) {}

  // These take the scorer's first `rounds` rounds. Each row's answers are written together, and
  // each tree's leaves.
  void predict(const Table& table, size_t rounds, Link link, double* answers,
               ThreadPool& pool) const;
  void find_leaves(const Table& table, size_t rounds, int32_t* nodes, ThreadPool& pool) const;

  // Advances `scores`, which holds one output's after another's, and writes the answers after each
  // round to one of `stages`.
  void stage(const Table& table, double* scores, Link link, std::span<double* const> stages,
             ThreadPool& pool) const;

  // Adds every round to `scores`, which is laid out in the same way.
  void add_to(const FeatureTable& input, std::span<double> scores, ThreadPool& pool) const;

  // The row has a cell for each column.
  void predict_row(const double* row, Link link, double* answers) const;

  // How many threads are worth starting for that many rows.
  size_t useful_threads(size_t rows) const;

 private:
  template <class Visit>
  void for_each_block(const FeatureTable& input, ThreadPool& pool, const Visit& visit) const;
  void advance(BlockScorer& block, Range trees, size_t rows, ByOutput<double> kept,
               ByOutput<double> scores) const;
  size_t trees_in(size_t rounds) const;
  size_t cycles_to_walk(size_t rows) const;
  size_t cycles_to_slice(size_t rows) const;

  const Forest& forest_;
  Range trees_;
  Walker walker_;
  bool can_slice_ = true;
  // Compiled when first wanted, so that serving single rows need not wait.
  Lazy<SlicedForest> sliced_;
};

}  // namespace pyboost
