// Each regression loss is a formula for one target and one score. Those with a log link report
// their deviance, which is twice the loss that g and h come from.
#include "loss/averages.h"
#include "loss/losses.h"

namespace pyboost {
namespace {

using Leaves = std::span<const WeightedValues>;

struct Derivatives {
  double g, h;
};

struct Squared {
  static constexpr std::string_view kMetric = "rmse";

  PYBOOST_INLINE Derivatives at(double y, double score) const { return {score - y, 1}; }
  PYBOOST_INLINE double loss(double y, double score) const { return (score - y) * (score - y); }
};

struct Absolute {
  static constexpr std::string_view kMetric = "mae";

  PYBOOST_INLINE Derivatives at(double y, double score) const {
    return {(score > y ? 1.0 : 0.0) - (score < y ? 1.0 : 0.0), 1};
  }
  PYBOOST_INLINE double loss(double y, double score) const { return std::abs(score - y); }
  std::vector<double> steps(Leaves leaves, const Team& team, ThreadPool& pool) const {
    return weighted_quantiles(leaves, 0.5, team, pool);
  }
};

struct Pinball {
  static constexpr std::string_view kMetric = "quantile";
  double alpha;

  PYBOOST_INLINE Derivatives at(double y, double score) const {
    return {(score > y ? 1 - alpha : 0.0) - (score < y ? alpha : 0.0), 1};
  }
  PYBOOST_INLINE double loss(double y, double score) const { return at(y, score).g * (score - y); }
  std::vector<double> steps(Leaves leaves, const Team& team, ThreadPool& pool) const {
    return weighted_quantiles(leaves, alpha, team, pool);
  }
};

struct Huber {
  static constexpr std::string_view kMetric = "huber";
  double slope;

  PYBOOST_INLINE double clip(double x) const { return std::min(std::max(x, -slope), slope); }
  PYBOOST_INLINE Derivatives at(double y, double score) const { return {clip(score - y), 1}; }
  PYBOOST_INLINE double loss(double y, double score) const {
    return clip(score - y) * ((score - y) - clip(score - y) / 2);
  }
  // Friedman's: one gradient step from the median, which suits residuals of any scale.
  std::vector<double> steps(Leaves leaves, const Team& team, ThreadPool& pool) const {
    size_t rows = 0;
    for (const WeightedValues& leaf : leaves) rows += leaf.values.size();
    std::vector<std::vector<double>> space(2 * leaves.size());
    std::vector<WeightedValues> copies(leaves.size());
    pool.run(leaves.size(), rows, [&](size_t i, size_t) {
      space[2 * i].assign(leaves[i].values.begin(), leaves[i].values.end());
      space[2 * i + 1].assign(leaves[i].weights.begin(), leaves[i].weights.end());
      copies[i] = {space[2 * i], space[2 * i + 1]};
    });
    std::vector<double> steps = weighted_quantiles(copies, 0.5, team, pool);

    std::vector<Total> sums(2 * leaves.size());
    pool.run(leaves.size(), rows, [&](size_t i, size_t) {
      const WeightedValues leaf = leaves[i];
      const auto weight = [=](size_t row) PYBOOST_INLINE {
        return leaf.weights.empty() ? 1 : leaf.weights[row];
      };
      sums[2 * i] =
          total_of(leaf.values.size(), [=, *this, median = steps[i]](size_t row) PYBOOST_INLINE {
            return clip(leaf.values[row] - median) * weight(row);
          });
      sums[2 * i + 1] = total_of(leaf.values.size(), weight);
    });
    team.add_up(sums);
    for (size_t i = 0; i < steps.size(); ++i)
      steps[i] += sums[2 * i].value() / sums[2 * i + 1].value();
    return steps;
  }
};

struct LogLinked {
  static constexpr double kLeast = 1e-300;  // its logarithm stands in for that of 0

  // Bounded, so that a product with a target stays finite.
  PYBOOST_INLINE static double exp(double x) { return bounded_exp(x > 300 ? 300 : x); }
  PYBOOST_INLINE static double log(double y) { return log_of_positive(y > kLeast ? y : kLeast); }
};

struct Poisson : LogLinked {
  static constexpr std::string_view kMetric = "poisson_deviance";
  static constexpr TargetRange kRange{.low = 0, .text = "at least 0"};

  PYBOOST_INLINE Derivatives at(double y, double score) const {
    return {exp(score) - y, exp(score)};
  }
  PYBOOST_INLINE double loss(double y, double score) const {
    return 2 * (y * (log(y) - score) - y + exp(score));
  }
};

struct Gamma : LogLinked {
  static constexpr std::string_view kMetric = "gamma_deviance";
  static constexpr TargetRange kRange{.low = std::numeric_limits<double>::denorm_min(),
                                      .text = "above 0"};

  PYBOOST_INLINE Derivatives at(double y, double score) const {
    const double ratio = y * exp(-score);
    return {1 - ratio, ratio};
  }
  PYBOOST_INLINE double loss(double y, double score) const {
    return 2 * (score - log(y) + y * exp(-score) - 1);
  }
};

struct Tweedie : LogLinked {
  static constexpr std::string_view kMetric = "tweedie_deviance";
  static constexpr TargetRange kRange = Poisson::kRange;
  double below, above;  // the variance power less 1, and 2 less the power

  PYBOOST_INLINE Derivatives at(double y, double score) const {
    const double falling = y * exp(-below * score), rising = exp(above * score);
    return {rising - falling, below * falling + above * rising};
  }
  PYBOOST_INLINE double loss(double y, double score) const {
    const double least = (y > 0 ? exp(above * log(y)) : 0) / (below * above);
    return 2 * (y * exp(-below * score) / below + exp(above * score) / above - least);
  }
};

// One formula per output.
template <class Formula>
class Regression : public Loss {
  static constexpr bool kIsSquared = std::is_same_v<Formula, Squared>;
  static constexpr bool kIsLogLinked = std::is_base_of_v<LogLinked, Formula>;
  static constexpr bool kRefits = !kIsSquared && !kIsLogLinked;

 public:
  Regression(size_t targets, std::vector<Formula> formulas)
      : targets_(targets), formulas_(std::move(formulas)) {}

  size_t outputs() const override { return formulas_.size(); }
  size_t targets() const override { return targets_; }
  bool refits_leaves() const override { return kRefits; }
  double trusted_step() const override { return kIsLogLinked ? 1 : kInfinity; }
  std::string_view metric_name() const override { return Formula::kMetric; }
  double metric(double mean) const override { return kIsSquared ? std::sqrt(mean) : mean; }

  Link link() const override {
    return kIsLogLinked ? Link::exp : outputs() > targets_ ? Link::sorted : Link::identity;
  }

  TargetRange valid_targets() const override {
    if constexpr (kIsLogLinked) return Formula::kRange;
    return {};
  }

  std::vector<double> best_constant(const Dataset& data) const override {
    std::vector<double> scores;
    for (size_t k = 0; k < outputs(); ++k) {
      const std::span<const double> y = data.target(k % targets_), given = data.weights.values();
      if constexpr (kRefits) {
        std::vector<double> values(y.begin(), y.end()), weights(given.begin(), given.end());
        ThreadPool pool(1);
        scores.push_back(
            leaf_steps(k, std::array{WeightedValues{values, weights}}, data.team(), pool)[0]);
      } else if constexpr (kIsLogLinked) {
        // Summed plainly: with no negative terms, nothing cancels.
        const double sum = data.weights.sum([=](size_t i) { return y[i]; });
        scores.push_back(std::max(LogLinked::log(sum / data.weights.total()), -300.0));
      } else {
        scores.push_back(weighted_mean(y, data.weights));
      }
    }
    return scores;
  }

  std::vector<double> start(const Dataset& data) const override {
    if (!kIsSquared) return best_constant(data);
    std::vector<double> scores;
    for (const MeanTarget& mean : mean_targets(data)) scores.push_back(mean.prior);
    return scores;
  }

  void gradients(Chunk chunk, ByOutput<double> g, ByOutput<double> h) const override {
    for (size_t k = 0; k < outputs(); ++k) {
      vectorized([formula = formulas_[k], rows = chunk.size(), y = chunk.y[k % targets_],
                  scores = chunk.scores[k], g = g[k], h = h[k]]() PYBOOST_INLINE {
        for (size_t i = 0; i < rows; ++i) {
          const Derivatives found = formula.at(y[i], scores[i]);
          g[i] = found.g, h[i] = found.h;
        }
      });
    }
  }

  std::vector<double> leaf_steps(size_t output, Leaves residuals, const Team& team,
                                 ThreadPool& pool) const override {
    if constexpr (kRefits) return formulas_[output].steps(residuals, team, pool);
    return Loss::leaf_steps(output, residuals, team, pool);
  }

  void row_losses(Chunk chunk, double* losses) const override {
    const size_t rows = chunk.size();
    std::vector<double> sorted(link() == Link::sorted ? outputs() * rows : 0);
    if (!sorted.empty()) {  // as predictions are
      for (size_t k = 0; k < outputs(); ++k) std::copy_n(chunk.scores[k], rows, &sorted[k * rows]);
      sort_outputs({sorted.data(), rows}, outputs(), rows);
      chunk.scores = {sorted.data(), rows};
    }
    std::fill_n(losses, rows, 0);
    for (size_t k = 0; k < outputs(); ++k) {
      vectorized([=, formula = formulas_[k], y = chunk.y[k % targets_], scores = chunk.scores[k],
                  share = 1.0 / outputs()]() PYBOOST_INLINE {
        for (size_t i = 0; i < rows; ++i) losses[i] += share * formula.loss(y[i], scores[i]);
      });
    }
  }

 private:
  size_t targets_;
  std::vector<Formula> formulas_;
};

template <class Formula>
std::unique_ptr<Loss> for_each_target(size_t targets, Formula formula) {
  return std::make_unique<Regression<Formula>>(targets, std::vector(targets, formula));
}

}  // namespace

std::unique_ptr<Loss> squared_error(size_t targets) { return for_each_target(targets, Squared{}); }
std::unique_ptr<Loss> absolute_error(size_t targets) {
  return for_each_target(targets, Absolute{});
}
std::unique_ptr<Loss> huber(size_t targets, double slope) {
  return for_each_target(targets, Huber{slope});
}
std::unique_ptr<Loss> poisson(size_t targets) { return for_each_target(targets, Poisson{}); }
std::unique_ptr<Loss> gamma_deviance(size_t targets) { return for_each_target(targets, Gamma{}); }

std::unique_ptr<Loss> tweedie(size_t targets, double power) {
  return for_each_target(targets, Tweedie{{}, power - 1, 2 - power});
}

std::unique_ptr<Loss> quantile(size_t targets, std::vector<double> alphas) {
  if (alphas.size() == 1) return for_each_target(targets, Pinball{alphas.front()});
  std::vector<Pinball> formulas;
  for (const double alpha : alphas) formulas.push_back({alpha});
  return std::make_unique<Regression<Pinball>>(1, std::move(formulas));
}

}  // namespace pyboost
