#include <array>

#include "loss/losses.h"

namespace pyboost {
namespace {

constexpr double kMinHessian = 1e-16;
constexpr double kMinShare = 1e-15;  // keeps the start finite when a class has no rows

using PerRow = std::array<double, kChunkRows>;

// What the losses for classes share.
class ClassLoss : public Loss {
 public:
  explicit ClassLoss(size_t classes) : classes_(classes) {}

  Link link() const override { return Link::softmax; }
  TargetRange valid_targets() const override {
    return {0, classes_ - 1.0, true, "a class's index"};
  }

  std::vector<MeanTarget> mean_targets(const Dataset& data) const override {
    const std::vector<double> shares = class_shares(data);
    std::vector<MeanTarget> targets;
    for (size_t label = classes_ - outputs(); label < classes_; ++label) {
      targets.push_back({shares[label], label});
    }
    return targets;
  }

  double trusted_step() const override { return 10; }

 protected:
  std::vector<double> class_shares(const Dataset& data) const {
    std::vector<double> shares = data.weights.sum_by_class(data.y, classes_);
    for (double& share : shares) share = std::max(share / data.weights.total(), kMinShare);
    return shares;
  }

  size_t classes_;
};

class Logistic : public ClassLoss {
 public:
  Logistic() : ClassLoss(2) {}

  std::string_view metric_name() const override { return "logloss"; }

  std::vector<double> best_constant(const Dataset& data) const override {
    const std::vector<double> shares = class_shares(data);
    return {log_of_positive(shares[1] / shares[0])};
  }

  void gradients(Chunk chunk, ByOutput<double> g, ByOutput<double> h) const override {
    const std::span y(chunk.y[0], chunk.size());
    const ByOutput<const double> scores = chunk.scores;
    vectorized([=]() PYBOOST_INLINE {
      for (size_t i = 0; i < y.size(); ++i) {
        const double p = sigmoid(scores[0][i]);
        g[0][i] = p - y[i];
        h[0][i] = std::max(p * (1 - p), kMinHessian);
      }
    });
  }

  void row_losses(Chunk chunk, double* losses) const override {
    const std::span y(chunk.y[0], chunk.size());
    const ByOutput<const double> scores = chunk.scores;
    vectorized([=]() PYBOOST_INLINE {
      for (size_t i = 0; i < y.size(); ++i) {
        const double against = scores[0][i] * (1 - 2 * y[i]);
        losses[i] =
            std::max(against, 0.0) + log_of_positive(1 + exp_of_negative(-std::abs(against)));
      }
    });
  }
};

// AdaBoost's e^(-y f), for y of -1 or 1. A score is 2 f, which makes it the log-odds.
class Exponential : public Logistic {
 public:
  std::string_view metric_name() const override { return "exponential"; }

  void gradients(Chunk chunk, ByOutput<double> g, ByOutput<double> h) const override {
    row_losses(chunk, h[0]);
    vectorized([=]() PYBOOST_INLINE {
      for (size_t i = 0; i < chunk.size(); ++i) {
        g[0][i] = (0.5 - chunk.y[0][i]) * h[0][i];
        h[0][i] = std::max(h[0][i] / 4, kMinHessian);
      }
    });
  }

  void row_losses(Chunk chunk, double* losses) const override {
    vectorized([=]() PYBOOST_INLINE {
      for (size_t i = 0; i < chunk.size(); ++i) {
        losses[i] = bounded_exp(std::min((0.5 - chunk.y[0][i]) * chunk.scores[0][i], 300.0));
      }
    });
  }
};

class Softmax : public ClassLoss {
 public:
  using ClassLoss::ClassLoss;

  size_t outputs() const override { return classes_; }
  std::string_view metric_name() const override { return "mlogloss"; }

  std::vector<double> best_constant(const Dataset& data) const override {
    std::vector<double> scores = class_shares(data);
    for (double& score : scores) score = log_of_positive(score);
    return scores;
  }

  void gradients(Chunk chunk, ByOutput<double> g, ByOutput<double> h) const override {
    const std::span y(chunk.y[0], chunk.size());
    const ByOutput<const double> scores = chunk.scores;
    vectorized([=, this]() PYBOOST_INLINE {
      PerRow top, total;
      exponentiate(scores, y.size(), top, total,
                   [=](size_t k, size_t i, double power) PYBOOST_INLINE { g[k][i] = power; });
      for (size_t i = 0; i < y.size(); ++i) total[i] = 1 / total[i];
      for (size_t k = 0; k < classes_; ++k) {
        const auto label = static_cast<double>(k);
        for (size_t i = 0; i < y.size(); ++i) {
          const double p = g[k][i] * total[i];
          g[k][i] = p - (y[i] == label ? 1.0 : 0.0);
          // Twice the diagonal, since all classes move at once: it bounds the full Hessian.
          h[k][i] = std::max(2 * p * (1 - p), kMinHessian);
        }
      }
    });
  }

  void row_losses(Chunk chunk, double* losses) const override {
    const std::span y(chunk.y[0], chunk.size());
    const ByOutput<const double> scores = chunk.scores;
    vectorized([=, this]() PYBOOST_INLINE {
      PerRow top, total;
      exponentiate(scores, y.size(), top, total, [](size_t, size_t, double) {});
      for (size_t i = 0; i < y.size(); ++i) losses[i] = top[i] - scores[static_cast<int>(y[i])][i];
      for (size_t i = 0; i < y.size(); ++i) losses[i] += log_of_positive(total[i]);
    });
  }

 private:
  // Finds each row's top score and its total of e^(score - top), and hands each term to `keep`.
  template <class Keep>
  PYBOOST_INLINE void exponentiate(ByOutput<const double> scores, size_t rows, PerRow& top,
                                   PerRow& total, const Keep& keep) const {
    top.fill(-kInfinity);
    total.fill(0);
    for (size_t k = 0; k < classes_; ++k) {
      for (size_t i = 0; i < rows; ++i) top[i] = std::max(top[i], scores[k][i]);
    }
    for (size_t k = 0; k < classes_; ++k) {
      for (size_t i = 0; i < rows; ++i) {
        const double power = exp_of_negative(scores[k][i] - top[i]);
        total[i] += power;
        keep(k, i, power);
      }
    }
  }
};

}  // namespace

std::unique_ptr<Loss> exponential() { return std::make_unique<Exponential>(); }

std::unique_ptr<Loss> log_loss(size_t classes) {
  if (classes <= 2) return std::make_unique<Logistic>();
  return std::make_unique<Softmax>(classes);
}

}  // namespace pyboost
