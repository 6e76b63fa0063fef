// Builds the histograms of a batch of nodes and finds their best splits.
//
// A piece is one block of features of one node. A small piece goes from rows to split in one task,
// while its histogram is in that thread's cache. For large pieces the threads first work through
// the shards of rows, each adding to a part of its own, and the task then adds up those parts.
//
// In a team, the processes add up all the batch's sums in one exchange, between rows and splits.
// A kept histogram is then followed by the sums of this process's rows alone. So each process reads
// whichever child has fewer of its own rows, and still has the same child's sums as all the others.
#pragma once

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
  Subset columns;                                // those it may split on
  std::optional<std::vector<uint32_t>> allowed;  // and if it has these, only among them
  Bounds bounds;
  Random random{0};           // for drawing its cuts
  Word* histogram = nullptr;  // where its histogram is kept, if anywhere
  Split best;

  bool may_test(uint32_t column) const {
    return (columns.is_everything() || columns.contains(column)) &&
           (!allowed || std::ranges::binary_search(*allowed, column));
  }
};

// When the rows outside a feature's commonest bin weigh too little to make a leaf, neither the node
// nor any below it can split on it, and its running totals are not kept up. The cell after them
// records that, which saves most of the work on sparse data.
template <class Width>
bool is_spent(const FeatureBlock::Member& member, const typename Width::Cell* running) {
  return Width::unpack(running[member.value_bins]).h != 0;
}

// A node to build from its rows, and perhaps its sibling, whose `histogram` holds their parent's.
struct SearchJob {
  SearchNode* built;
  SearchNode* subtracted = nullptr;
};

class NodeSearch {
 public:
  NodeSearch(std::span<const Feature> features, std::span<const FeatureBlock> blocks,
             const RowPartition& partition, const Quantizer& gradients, const Team& team,
             ThreadPool& pool);

  // Begins a tree that may test the features of `columns` that belong to `output`.
  void pick_features(const Subset& columns, size_t output);

  // Whether subtracting from the histogram of a node this large beats building its larger child.
  bool is_worth_keeping(size_t rows) const {
    return !team_.is_alone() || rows * cells_per_row_ >= cells_in_use_;
  }
  size_t histogram_words() const;

  std::span<const PickedBlock> layouts() const { return layouts_; }

  // Builds each node's histogram and, unless the tree is symmetric, sets its `best`.
  void search(std::span<const SearchJob> jobs, const Penalties& penalties);

 private:
  struct Piece {
    const SearchJob* job;
    const PickedBlock* layout;
    uint32_t source;             // the node whose rows are read
    size_t packed_cell;          // where the layout begins among a node's packed sums
    std::optional<size_t> part;  // if it is shared: where each worker's part lies, in cells
    Split best[2] = {};          // for the built and the subtracted node
  };

  struct alignas(64) Worker {
    Buffer<Word> scratch;  // the sums of the piece in hand
    Buffer<Word> parts;
    bool has_parts = false;
  };

  // The work that each of the two steps holds.
  struct Plan {
    size_t shared = 0, rest = 0;
  };

  void search_batch(std::span<const SearchJob> jobs, const Penalties& penalties);
  size_t running_cells() const;
  uint32_t source_of(const SearchJob& job) const;
  Plan plan(std::span<const SearchJob> jobs);
  void slice_large_pieces(Plan& plan);
  template <class Width>
  void run(Plan plan, const Penalties& penalties);
  template <class Width>
  BinSums<Width> part_of(const Piece& piece, Worker& worker) const;
  template <class Width>
  void add_shard(size_t shard, Worker& worker);
  template <class Width>
  BinSums<Width> scratch_of(const Piece& piece, Worker& worker) const;
  template <class Width>
  BinSums<Width> gather(const Piece& piece, Worker& worker);
  template <class Width>
  void contribute(const Piece& piece, Worker& worker, typename Width::Cell* packed);
  template <class Width>
  void finish(Piece& piece, BinSums<Width> sums, const Penalties& penalties);

  std::span<const Feature> features_;
  std::span<const FeatureBlock> blocks_;
  const RowPartition& partition_;
  const Quantizer& gradients_;
  const Team& team_;
  ThreadPool& pool_;

  std::vector<PickedBlock> layouts_;
  std::vector<std::vector<PickedBlock>> slices_;  // per layout
  size_t cells_per_row_ = 0, cells_in_use_ = 0, largest_block_ = 0;
  std::vector<Piece> pieces_;
  std::vector<Piece> shared_;
  size_t part_cells_ = 0;
  std::vector<Worker> workers_;
  std::vector<Word> exchanged_;  // the packed sums of each job
};

}  // namespace pyboost
