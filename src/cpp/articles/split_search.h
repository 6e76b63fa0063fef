// The exact split search behind RegTree.
//
// A node is a range of positions, the same in every feature's sorted rows. Splitting it moves the
// left child's rows to the front of that range in each, in order, so nothing is sorted again.
#pragma once

#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "articles/shortlist.h"
#include "articles/sorted_columns.h"
#include "runtime/random.h"

namespace pyboost {

struct ExactSplit {
  size_t feature;
  double threshold;
  double gain;  // the fall in the sum of squared errors
  size_t left_rows;
};

class SplitSearch {
 public:
  // Searches all rows and features.
  SplitSearch(const Matrix& X, ThreadPool& pool);

  // Searches a bootstrap sample of `whole`'s rows, and `features_per_split` features at each split.
  SplitSearch(const SplitSearch& whole, size_t features_per_split, Random random, ThreadPool& pool);

  // Begins a new tree, and returns its root.
  Range root();

  // A node's rows, in rising order.
  std::span<const Row> rows(Range node) const { return {&rows_[node.begin], node.size()}; }

  // The split that lowers the node's SSE most, given the mean and SSE of its targets.
  std::optional<ExactSplit> best_split(Range node, Vector y, double mean, double sse);

  // Returns the children. If they will stay leaves, only their `rows` are kept up.
  std::pair<Range, Range> divide(Range node, const ExactSplit& split, bool children_are_leaves);

 private:
  std::span<const SortedRow> sorted(size_t feature, Range node) const;
  std::span<Shortlist> choose_features(Range node);
  void allocate();

  const Matrix& X_;
  ThreadPool& pool_;
  size_t features_per_split_;
  Random random_{0};
  size_t draws_ = 0;

  std::vector<Row> root_rows_, rows_, spare_rows_;
  std::vector<SortedColumn> root_columns_;  // never changed, so that every tree can start from them
  std::vector<SortedColumn> columns_;       // the nodes below the root
  std::vector<SortedColumn> spare_;         // per worker
  std::vector<uint8_t> goes_left_;          // per row
  std::vector<size_t> feature_order_;
  std::vector<Shortlist> shortlists_;
};

}  // namespace pyboost
