// One tree's g and h as integers.
//
// They are scaled so that their absolute sums just fit a cell. Narrow cells are used unless the
// table is binned without loss, where results should be exact, or a typical row would round to
// nothing beside a few huge ones. A handful of rows too huge even for wide cells are lowered for
// the split search. Leaf values come from wide sums and include what was taken off.
#pragma once

#include <span>
#include <vector>

#include "grow/cell.h"
#include "grow/gradients.h"
#include "grow/settings.h"

namespace pyboost {

class Quantizer {
 public:
  Quantizer(const Gradients& gradients, const Dataset& data, const Settings& settings,
            bool always_wide);

  void quantize(size_t output, ThreadPool& pool);

  bool is_wide() const { return is_wide_; }
  Scale scale() const { return scale_; }
  Sums total() const { return total_; }

  template <class Width>
  const typename Width::Cell* cells() const {
    return reinterpret_cast<const typename Width::Cell*>(cells_.data());
  }

  Sums sum(std::span<const Row> rows) const {
    return is_wide_ ? sum<Wide>(rows) : sum<Narrow>(rows);
  }

  // The sum of g squared over that of h, in units: about what a split of pure noise gains.
  double variance(ThreadPool& pool) const;

  // The sums of g and h over the rows at each of `nodes` nodes.
  std::vector<RealSums> sum_by_leaf(std::span<const uint32_t> leaf_of_row, size_t nodes,
                                    ThreadPool& pool) const;

 private:
  struct Lowered {
    Row row;
    double value, excess;
  };

  // What is known of g, or of h.
  struct Series {
    Magnitudes magnitudes;
    std::vector<Lowered> lowered;   // by row
    bool is_lowered = false;        // in any process
    double least_that_matters = 0;  // the penalties ignore anything much smaller
  };

  template <class Width>
  Sums sum(std::span<const Row> rows) const {
    typename Width::Cell total{};
    for (const Row row : rows) total += cells<Width>()[row];
    return Width::unpack(total);
  }

  void measure(Order order, ThreadPool& pool);
  ChunkValues read(Range rows, ChunkSpace& space) const;
  Scale fit_scale(double sum_limit) const;
  Scale fit_narrow_scale() const;
  template <class Width>
  Sums pack(Range rows, Scale scale, typename Width::Cell* cells) const;
  template <class Width>
  void pack_all(ThreadPool& pool);

  const Gradients& gradients_;
  const Dataset& data_;
  size_t output_ = 0, rows_;
  std::span<const double> counts_;
  double total_count_;
  bool are_frequencies_, always_wide_, is_wide_ = false;
  std::array<Series, 2> series_;
  Scale scale_;
  Sums total_;
  Buffer<Word> cells_;
};

}  // namespace pyboost
