// A loss gives the booster its start, each row's gradient g and Hessian h, a link and a metric. The
// tree grower sees only g and h.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "data/categories.h"
#include "data/dataset.h"
#include "data/quantiles.h"
#include "model/link.h"
#include "runtime/numbers.h"

namespace pyboost {

// The most rows that a loss is handed at once.
inline constexpr size_t kChunkRows = 1024;
inline constexpr double kMaxTarget = 1e100;

// Some rows' targets and scores, both indexed from 0.
struct Chunk {
  Range rows;
  ByOutput<const double> y, scores;

  size_t size() const { return rows.size(); }

  // `scores` holds all of one output's rows after another's.
  static Chunk of(const Dataset& data, std::span<const double> scores, Range rows) {
    return {rows, {&data.y[rows.begin], data.rows()}, {&scores[rows.begin], data.rows()}};
  }
};

struct TargetRange {
  double low = -kMaxTarget, high = kMaxTarget;
  bool is_whole = false;
  std::string_view text = "any number";

  bool contains(double y) const {
    return y >= low && y <= high && (!is_whole || y == std::floor(y));
  }
};

class Loss {
 public:
  virtual ~Loss() = default;

  virtual size_t outputs() const { return 1; }
  virtual size_t targets() const { return 1; }  // per row. Output k is for target k % targets()
  virtual Link link() const { return Link::identity; }
  virtual TargetRange valid_targets() const { return {}; }
  virtual bool needs_queries() const { return false; }

  // The constant scores that minimise the loss, without offsets.
  virtual std::vector<double> best_constant(const Dataset& data) const = 0;

  // The scores that trees set out from, without offsets.
  virtual std::vector<double> start(const Dataset& data) const { return best_constant(data); }

  // For a user's loss: the built-in one that it replaces.
  virtual Loss* usual() { return nullptr; }

  // Per output, what the statistics of a large categorical column average.
  virtual std::vector<MeanTarget> mean_targets(const Dataset& data) const;

  // Called with all the scores before `gradients`, for a loss that must see rows together.
  virtual void prepare(const Dataset&, std::span<const double> /*scores*/, Random, ThreadPool&) {}
  // Such a loss serves one round at a time.
  virtual bool is_prepared() const { return needs_queries(); }

  virtual void gradients(Chunk chunk, ByOutput<double> g, ByOutput<double> h) const = 0;

  // How far a Newton step may move a score without being checked.
  virtual double trusted_step() const { return kInfinity; }

  // A loss with no useful curvature gives h = 1, and finds each leaf's step from its rows' targets
  // less their scores. It may overwrite those. A leaf with no rows gets NaN.
  virtual bool refits_leaves() const { return false; }
  virtual std::vector<double> leaf_steps(size_t /*output*/,
                                         std::span<const WeightedValues> /*residuals*/, const Team&,
                                         ThreadPool&) const {
    return {};
  }

  // The metric is `metric` of the weighted mean of `row_losses`.
  virtual std::string_view metric_name() const = 0;
  virtual void row_losses(Chunk chunk, double* losses) const = 0;
  virtual double metric(double mean_loss) const { return mean_loss; }
};

// For losses whose `prepare` works out every row's g and h.
class PreparedGradients {
 public:
  // g for one output's rows after another's, and then h.
  std::span<double> room(size_t outputs, size_t rows) {
    outputs_ = outputs, rows_ = rows;
    values_.resize(2 * outputs * rows);
    return values_;
  }

  void read(Range rows, ByOutput<double> g, ByOutput<double> h) const {
    for (size_t k = 0; k < outputs_; ++k) {
      std::copy_n(&values_[k * rows_ + rows.begin], rows.size(), g[k]);
      std::copy_n(&values_[(outputs_ + k) * rows_ + rows.begin], rows.size(), h[k]);
    }
  }

 private:
  size_t outputs_ = 0, rows_ = 0;
  std::vector<double> values_;
};

// The sum, over all the data's chunks of rows, of the Total that term(rows) gives.
template <class Term>
double sum_over_chunks(const Dataset& data, size_t work_per_row, ThreadPool& pool,
                       const Term& term) {
  struct alignas(64) Subtotal : Total {};
  std::vector<Subtotal> by_worker(pool.size());
  pool.run_chunks(data.rows(), kChunkRows, work_per_row,
                  [&](Range rows, size_t worker) { by_worker[worker] += term(rows); });
  Total total;
  for (const Total& subtotal : by_worker) total += subtotal;
  return data.team().sum(total).value();
}

}  // namespace pyboost
