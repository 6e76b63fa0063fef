// Grows a round's trees, one per output.
//
// Usually the threads share each tree. A small table with several classes has too little work in a
// tree for that, so each thread grows whole trees instead. The trees are the same either way.
#pragma once

#include <functional>
#include <optional>

#include "grow/tree_grower.h"

namespace pyboost {

// Whether independent trees are best grown each on one thread.
bool whole_trees_are_faster(size_t rows, size_t features, size_t trees, size_t threads);

class RoundGrower {
 public:
  using Receiver = std::function<void(GrownTree&, std::span<const uint32_t> leaf_of_row)>;

  RoundGrower(const Settings& settings, const Dataset& data, const BinnedTraining& binned,
              const Gradients& gradients, size_t outputs, ThreadPool& pool);

  // Hands the trees to `receive` in order, on the calling thread.
  void grow(RowMask sample, Random random, const Receiver& receive);

 private:
  ThreadPool& pool_;
  size_t rows_, outputs_, batch_;
  std::function<void(std::optional<TreeGrower>&, ThreadPool&)> make_grower_;
  Buffer<uint32_t> leaf_of_row_;  // for each tree of a batch

  struct Worker {
    std::optional<ThreadPool> alone;
    std::optional<TreeGrower> grower;
  };
  std::vector<Worker> workers_;
};

}  // namespace pyboost
