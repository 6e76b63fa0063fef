#include "loss/compiled_loss.h"

#include <stdexcept>

#include "loss/loss.h"

namespace pyboost {
namespace {

constexpr double kMaxDerivative = 1e120;

// Values of several outputs, with no gap between one output's and the next's.
std::vector<double> packed(ByOutput<const double> values, size_t outputs, size_t rows) {
  std::vector<double> result(outputs * rows);
  for (size_t k = 0; k < outputs; ++k) std::copy_n(values[k], rows, &result[k * rows]);
  return result;
}

void check_derivatives(const double* g, const double* h, size_t count) {
  const bool are_valid = vectorized([=]() PYBOOST_INLINE {
    int64_t invalid = 0;
    for (size_t i = 0; i < count; ++i) {
      invalid |=
          (std::abs(g[i]) <= kMaxDerivative) & (h[i] >= 0) & (h[i] <= kMaxDerivative) ? 0 : 1;
    }
    return invalid == 0;
  });
  if (!are_valid) {
    throw std::domain_error(
        "the objective must give every row a finite gradient and a finite Hessian of at least 0");
  }
}

class CompiledLoss : public Loss {
 public:
  CompiledLoss(LossFunctions functions, std::unique_ptr<Loss> usual, std::vector<double> start)
      : functions_(functions), usual_(std::move(usual)), start_(std::move(start)) {
    if (!start_.empty() && start_.size() != usual_->outputs()) {
      throw std::invalid_argument("the objective's start must have one value per output");
    }
    const std::vector<double> zeros(usual_->outputs());
    double loss;
    has_losses_ =
        functions_.losses(functions_.self, zeros.data(), zeros.data(), &loss, 0, zeros.size());
  }

  size_t outputs() const override { return usual_->outputs(); }
  void check_targets(std::span<const double> y) const override { usual_->check_targets(y); }
  double trusted_step() const override { return usual_->trusted_step(); }

  std::vector<double> best_constant(const Dataset& data) const override {
    return start_.empty() ? usual_->best_constant(data) : start_;
  }

  std::vector<double> start(const Dataset& data) const override {
    return start_.empty() ? usual_->start(data) : start_;
  }

  std::vector<MeanTarget> mean_targets(const Dataset& data) const override {
    return usual_->mean_targets(data);
  }

  void gradients(std::span<const double> y, ByOutput<const double> scores, ByOutput<double> g,
                 ByOutput<double> h) const override {
    const size_t rows = y.size(), count = outputs() * rows;
    if (outputs() == 1) return call(y, scores[0], g[0], h[0]);
    std::vector<double> both(2 * count);
    call(y, packed(scores, outputs(), rows).data(), both.data(), &both[count]);
    for (size_t k = 0; k < outputs(); ++k) {
      std::copy_n(&both[k * rows], rows, g[k]);
      std::copy_n(&both[count + k * rows], rows, h[k]);
    }
  }

  void row_losses(std::span<const double> y, ByOutput<const double> scores,
                  double* losses) const override {
    if (!has_losses_) return usual_->row_losses(y, scores, losses);
    functions_.losses(functions_.self, y.data(), packed(scores, outputs(), y.size()).data(), losses,
                      y.size(), outputs());
  }

  double metric(double mean_loss) const override {
    return has_losses_ ? mean_loss : usual_->metric(mean_loss);
  }

 private:
  void call(std::span<const double> y, const double* scores, double* g, double* h) const {
    functions_.gradients(functions_.self, y.data(), scores, g, h, y.size(), outputs());
    check_derivatives(g, h, outputs() * y.size());
  }

  LossFunctions functions_;
  std::unique_ptr<Loss> usual_;
  std::vector<double> start_;
  bool has_losses_;
};

}  // namespace

std::unique_ptr<Loss> compiled_loss(const LossFunctions& functions, std::unique_ptr<Loss> usual,
                                    std::vector<double> start) {
  return std::make_unique<CompiledLoss>(functions, std::move(usual), std::move(start));
}

}  // namespace pyboost
