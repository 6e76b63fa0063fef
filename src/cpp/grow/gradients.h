// Every row's weighted g and h for one round, in full precision, and how large they are.
//
// With several outputs they are stored, because each depends on all the scores. So they are while
// they fit in cache. Otherwise they are worked out afresh for each chunk that is read, which costs
// less than fetching them from memory.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "grow/subset.h"
#include "loss/loss.h"
#include "runtime/buffer.h"

namespace pyboost {

// A summary of the absolute values of g or h. A row with a count stands for that many.
struct alignas(64) Magnitudes {
  double max = 0;
  Total total;
  int64_t nonzero = 0, exponent_sum = 0;

  // `counts` is empty, or has one for each row of the table.
  static Magnitudes of(const double* values, Range rows, std::span<const double> counts);
  void operator+=(const Magnitudes& other);

  double sum() const { return std::max(total.value(), max); }  // a Total misses the tiniest values

  // About the geometric mean of the values other than zero. Unlike the mean, it ignores outliers.
  double typical() const;
};

enum Order { kG, kH };

// g and h for a chunk of rows, indexed by Order.
using ChunkValues = std::array<const double*, 2>;
struct alignas(64) ChunkSpace : std::array<double, 2 * kChunkRows> {};

struct RowSample {
  RowMask mask;
  std::span<const float> factors;  // per row, what its weight is multiplied by; empty for all 1
};

class Gradients {
 public:
  Gradients(const Dataset& data, const Loss& loss);

  // `scores` holds one output's rows after another's.
  void watch(std::span<const double> scores) { scores_ = scores; }

  // Rows outside `sample` get zeros.
  void start_round(RowSample sample, ThreadPool& pool);

  // Valid until the output's scores change. The result may point into `space`.
  ChunkValues read(size_t output, Range rows, ChunkSpace& space) const;
  const Magnitudes& magnitudes(size_t output, Order order) const {
    return totals_[order * outputs_ + output];
  }
  // The typical magnitude in the first round that had one: the data's own scale.
  double first_typical(size_t output, Order order) const {
    return first_typical_[order * outputs_ + output];
  }
  bool has_first_typicals() const { return std::ranges::min(first_typical_) > 0; }
  void copy_first_typicals(const Gradients& other) { first_typical_ = other.first_typical_; }

 private:
  void add_up_magnitudes();
  void compute(Range rows, ByOutput<double> series) const;

  const Dataset& data_;
  const Loss& loss_;
  std::span<const double> scores_;
  RowSample sample_;
  size_t outputs_;
  Buffer<double> stored_;  // a series per output for g, then the same for h
  std::vector<std::vector<Magnitudes>> by_worker_;  // per thread and series
  std::vector<Magnitudes> totals_;                  // per series
  std::vector<double> first_typical_;
};

}  // namespace pyboost
