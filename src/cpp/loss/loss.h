// A loss gives the booster its start, each row's gradient g and Hessian h, and a metric. The tree
// grower sees only g and h.
#pragma once

#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "data/categories.h"
#include "data/dataset.h"
#include "loss/compiled_loss.h"
#include "model/link.h"
#include "runtime/numbers.h"

namespace pyboost {

// The most rows that a loss is handed at once.
inline constexpr size_t kChunkRows = 1024;

class Loss {
 public:
  virtual ~Loss() = default;

  virtual size_t outputs() const { return 1; }

  // Throws if a target is not one that the loss is defined for.
  virtual void check_targets(std::span<const double> y) const = 0;

  // The constant scores that minimise the loss.
  virtual std::vector<double> best_constant(const Dataset& data) const = 0;

  // The scores that trees set out from.
  virtual std::vector<double> start(const Dataset& data) const { return best_constant(data); }

  // Per output, what the statistics of a large categorical column average.
  virtual std::vector<MeanTarget> mean_targets(const Dataset& data) const = 0;

  virtual void gradients(std::span<const double> y, ByOutput<const double> scores,
                         ByOutput<double> g, ByOutput<double> h) const = 0;

  // How far a Newton step may move a score without being checked.
  virtual double trusted_step() const { return kInfinity; }

  // The metric is `metric` of the weighted mean of `row_losses`.
  virtual void row_losses(std::span<const double> y, ByOutput<const double> scores,
                          double* losses) const = 0;
  virtual double metric(double mean_loss) const { return mean_loss; }
};

std::unique_ptr<Loss> squared_error();

// Targets are class indices. Two classes share one output; more have one each.
std::unique_ptr<Loss> log_loss(size_t classes);

// The user's g and h. `usual` gives all else, and the start too if `start` is empty.
std::unique_ptr<Loss> compiled_loss(const LossFunctions& functions, std::unique_ptr<Loss> usual,
                                    std::vector<double> start);

}  // namespace pyboost
