#include <array>
#include <stdexcept>

#include "loss/loss.h"

namespace pyboost {
namespace {

constexpr double kMinHessian = 1e-16;
constexpr double kMinShare = 1e-15;  // keeps the start finite when a class has no rows

using Chunk = std::array<double, kChunkRows>;

// What the binary and the multiclass loss share.
class LogLoss : public Loss {
 public:
  explicit LogLoss(size_t classes) : classes_(classes) {}

  void check_targets(std::span<const double> y) const override {
    const auto is_class = [&](double label) {
      return label >= 0 && label < static_cast<double>(classes_) && label == std::floor(label);
    };
    if (!std::ranges::all_of(y, is_class)) throw std::invalid_argument("y is not a class index");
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
    std::vector<double> shares(classes_);
    for (size_t i = 0; i < data.rows(); ++i) shares[static_cast<int>(data.y[i])] += data.weights[i];
    for (double& share : shares) share = std::max(share / data.weights.total(), kMinShare);
    return shares;
  }

  size_t classes_;
};

class Logistic : public LogLoss {
 public:
  Logistic() : LogLoss(2) {}

  std::vector<double> best_constant(const Dataset& data) const override {
    const std::vector<double> shares = class_shares(data);
    return {log_of_positive(shares[1] / shares[0])};
  }

  void gradients(std::span<const double> y, ByOutput<const double> scores, ByOutput<double> g,
                 ByOutput<double> h) const override {
    vectorized([=]() PYBOOST_INLINE {
      for (size_t i = 0; i < y.size(); ++i) {
        const double p = sigmoid(scores[0][i]);
        g[0][i] = p - y[i];
        h[0][i] = std::max(p * (1 - p), kMinHessian);
      }
    });
  }

  void row_losses(std::span<const double> y, ByOutput<const double> scores,
                  double* losses) const override {
    vectorized([=]() PYBOOST_INLINE {
      for (size_t i = 0; i < y.size(); ++i) {
        const double against = scores[0][i] * (1 - 2 * y[i]);
        losses[i] =
            std::max(against, 0.0) + log_of_positive(1 + exp_of_negative(-std::abs(against)));
      }
    });
  }
};

class Softmax : public LogLoss {
 public:
  using LogLoss::LogLoss;

  size_t outputs() const override { return classes_; }

  std::vector<double> best_constant(const Dataset& data) const override {
    std::vector<double> scores = class_shares(data);
    for (double& score : scores) score = log_of_positive(score);
    return scores;
  }

  void gradients(std::span<const double> y, ByOutput<const double> scores, ByOutput<double> g,
                 ByOutput<double> h) const override {
    vectorized([=, this]() PYBOOST_INLINE {
      Chunk top, total;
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

  void row_losses(std::span<const double> y, ByOutput<const double> scores,
                  double* losses) const override {
    vectorized([=, this]() PYBOOST_INLINE {
      Chunk top, total;
      exponentiate(scores, y.size(), top, total, [](size_t, size_t, double) {});
      for (size_t i = 0; i < y.size(); ++i) losses[i] = top[i] - scores[static_cast<int>(y[i])][i];
      for (size_t i = 0; i < y.size(); ++i) losses[i] += log_of_positive(total[i]);
    });
  }

 private:
  // Finds each row's top score and its total of e^(score - top), and hands each term to `keep`.
  template <class Keep>
  PYBOOST_INLINE void exponentiate(ByOutput<const double> scores, size_t rows, Chunk& top,
                                   Chunk& total, const Keep& keep) const {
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

std::unique_ptr<Loss> log_loss(size_t classes) {
  if (classes <= 2) return std::make_unique<Logistic>();
  return std::make_unique<Softmax>(classes);
}

}  // namespace pyboost
