// The histograms of nodes that are waiting to be split. The cache is bounded: when it is full, a
// node goes without, and both its children are built from their rows.
#pragma once

#include <algorithm>
#include <vector>

#include "grow/cell.h"
#include "runtime/buffer.h"

namespace pyboost {

class HistogramCache {
 public:
  explicit HistogramCache(size_t bytes) : budget_words_(bytes / sizeof(Word)) {}

  // Takes back every histogram, and makes them `words` long from now on.
  void reset(size_t words) {
    if (words > words_) slabs_.clear();
    words_ = std::max(words, words_);
    free_.clear();
    for (Buffer<Word>& slab : slabs_) free_histograms_of(slab);
  }

  size_t capacity() const {
    return std::max(kMinSlabs, budget_words_ / (per_slab() * words_)) * per_slab();
  }

  // Null when the cache is full.
  Word* take() {
    if (free_.empty()) {
      if (slabs_.size() * per_slab() >= capacity()) return nullptr;
      free_histograms_of(slabs_.emplace_back(per_slab() * words_));
    }
    Word* histogram = free_.back();
    free_.pop_back();
    return histogram;
  }

  void give_back(Word* histogram) {
    if (histogram) free_.push_back(histogram);
  }

 private:
  static constexpr size_t kSlabWords = (size_t{1} << 20) / sizeof(Word);
  static constexpr size_t kMinSlabs = 2;

  size_t per_slab() const { return std::max<size_t>(kSlabWords / words_, 1); }

  void free_histograms_of(Buffer<Word>& slab) {
    for (size_t first = 0; first < slab.size(); first += words_) free_.push_back(&slab[first]);
  }

  size_t budget_words_, words_ = 1;
  std::vector<Buffer<Word>> slabs_;
  std::vector<Word*> free_;
};

}  // namespace pyboost
