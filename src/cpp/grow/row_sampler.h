// Draws the rows that a round trains on.
//
// Uniformly, every row has the same chance. By gradient, a row's chance is in proportion to its
// |g| plus a fifth of the mean |g|, up to certainty, and a drawn row is weighted by one over its
// chance, which keeps every sum unbiased.
#pragma once

#include <vector>

#include "grow/gradients.h"
#include "grow/settings.h"

namespace pyboost {

class RowSampler {
 public:
  RowSampler(const Settings& settings, const Dataset& data, size_t outputs);

  // Valid until the next draw.
  RowSample draw(Random random, Gradients& gradients, ThreadPool& pool);

 private:
  std::vector<size_t> grade_rows(Gradients& gradients, ThreadPool& pool);

  const Settings& settings_;  // its share may change between rounds
  const Dataset& data_;
  size_t outputs_;
  Buffer<uint8_t> mask_;
  // By gradient only. A row's grade is the leading bits of its |g|: counting grades needs no order.
  Buffer<uint16_t> grades_;
  Buffer<float> factors_;
};

}  // namespace pyboost
