// One thread's way of scoring a table, a block of rows at a time.
#pragma once

#include <cstdint>

#include "model/link.h"
#include "runtime/thread_pool.h"

namespace pyboost {

class BlockScorer {
 public:
  virtual ~BlockScorer() = default;

  // Starts on a block. Its trees are then best asked for in order.
  virtual void load(Range rows) = 0;

  // Adds each tree to its output's scores, in order. The scores have room for a whole block.
  virtual void add(Range trees, ByOutput<double> scores) = 0;

  // Writes the node that each row ends in.
  virtual void find_leaves(size_t tree, int32_t* nodes) = 0;
};

}  // namespace pyboost
