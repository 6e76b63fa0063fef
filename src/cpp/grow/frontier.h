// The order of growth: which of the leaves that could be split are split next.
#pragma once

#include <algorithm>
#include <cstdint>
#include <set>
#include <tuple>
#include <vector>

#include "grow/settings.h"

namespace pyboost {

class Frontier {
 public:
  explicit Frontier(const Settings& settings)
      // With no limit on leaves both orders give the same tree, and whole levels are faster.
      : best_first_(settings.growth == Growth::best_first && settings.max_leaves > 0),
        splits_left_(settings.max_leaves > 0 ? settings.max_leaves - 1 : SIZE_MAX) {}

  void add(uint32_t node, size_t depth, double gain) {
    queue_.insert({best_first_ ? 0 : depth, -gain, node});
  }

  bool is_full() const { return splits_left_ == 0; }

  // The leaf of highest gain, or the shallowest leaves by falling gain. Empty when the tree is
  // done.
  std::vector<uint32_t> next_batch() {
    std::vector<uint32_t> batch;
    while (!queue_.empty() && !is_full() && (batch.empty() || !best_first_)) {
      batch.push_back(std::get<uint32_t>(*queue_.begin()));
      queue_.erase(queue_.begin());
      --splits_left_;
    }
    return batch;
  }

  // Leaves that will probably be split later. One leaf at a time is too little work to share among
  // threads, so the grower gets these ready along with a batch. That never changes the order.
  std::vector<uint32_t> likely_next() const {
    std::vector<uint32_t> likely;
    for (auto entry = queue_.begin(); entry != queue_.end(); ++entry) {
      if (likely.size() >= std::min<size_t>(splits_left_ / 2, 128)) break;
      likely.push_back(std::get<uint32_t>(*entry));
    }
    return likely;
  }

 private:
  using Entry = std::tuple<uint64_t, double, uint32_t>;

  bool best_first_;
  size_t splits_left_;
  std::set<Entry> queue_;
};

}  // namespace pyboost
