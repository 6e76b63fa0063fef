// Builds the histograms of a batch of nodes and finds their best splits, in one parallel pass.
//
// A task takes one block of features of one node from rows to split, while the histogram is in its
// thread's cache. The rows of a large node are shared among several tasks, and the last of them to
// finish adds up their parts.
#pragma once

#include <atomic>
#include <span>
#include <vector>

#include "grow/histogram.h"
#include "grow/quantizer.h"
#include "grow/row_partition.h"
#include "grow/split_scan.h"

namespace pyboost {

struct SearchNode {
  uint32_t id = 0;
  Sums total;
  bool can_split = false;
  Subset columns;             // those it may split on
  Word* histogram = nullptr;  // where its histogram is kept, if anywhere
  Split best;
};

// A node to build from its rows, and perhaps its sibling, whose `histogram` holds their parent's.
struct SearchJob {
  SearchNode* built;
  SearchNode* subtracted = nullptr;
};

class NodeSearch {
 public:
  NodeSearch(std::span<const Feature> features, std::span<const FeatureBlock> blocks,
             const RowPartition& partition, const Quantizer& gradients, ThreadPool& pool);

  // Begins a tree that may test the features of `columns` that belong to `output`.
  void pick_features(const Subset& columns, size_t output);

  // Whether subtracting from the histogram of a node this large beats building its larger child.
  bool is_worth_keeping(size_t rows) const { return rows * cells_per_row_ >= cells_in_use_; }
  size_t histogram_words() const;

  // Sets each node's `best`.
  void search(std::span<const SearchJob> jobs, const Penalties& penalties);

 private:
  // One block of one job.
  struct Piece {
    const SearchJob* job;
    const PickedBlock* layout;
    size_t rows, parts, first_partial;
    Split best[2];  // for the built and the subtracted node
  };

  struct Task {
    size_t piece, part;
  };

  size_t plan(std::span<const SearchJob> jobs);
  template <class Width>
  void run(const Task& task, size_t worker, const Penalties& penalties);
  template <class Width>
  Split scan(const SearchNode& node, const Histogram<Width>& histogram,
             const Penalties& penalties) const;

  std::span<const Feature> features_;
  std::span<const FeatureBlock> blocks_;
  const RowPartition& partition_;
  const Quantizer& gradients_;
  ThreadPool& pool_;

  std::vector<PickedBlock> layouts_;
  size_t cells_per_row_ = 0, cells_in_use_ = 0, largest_block_ = 0;
  std::vector<Piece> pieces_;
  std::vector<Task> tasks_;
  std::vector<std::atomic<size_t>> parts_left_;  // per piece
  Buffer<Word> partials_;                        // the parts of shared pieces
  std::vector<Buffer<Word>> scratch_;            // per worker: a block that is not kept
};

}  // namespace pyboost
