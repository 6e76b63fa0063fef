// Losses whose g and h come from the user.
#include <stdexcept>

#include "loss/losses.h"

namespace pyboost {
namespace {

constexpr double kMaxDerivative = 1e120;

// Values of several outputs, with no gap between one output's and the next's.
class Packed {
 public:
  Packed(ByOutput<const double> values, size_t outputs, size_t rows)
      : own_(outputs > 1 ? outputs * rows : 0), data_(outputs > 1 ? own_.data() : values.data) {
    for (size_t k = 0; k * rows < own_.size(); ++k) std::copy_n(values[k], rows, &own_[k * rows]);
  }

  operator const double*() const { return data_; }

 private:
  std::vector<double> own_;
  const double* data_;
};

void check_derivatives(const double* g, const double* h, size_t count) {
  const int64_t faults = vectorized([=]() PYBOOST_INLINE {
    int64_t found = 0;
    for (size_t i = 0; i < count; ++i) {
      found |= (std::abs(g[i]) <= kMaxDerivative ? 0 : 1) |
               (std::abs(h[i]) <= kMaxDerivative ? 0 : 2) | (h[i] < 0 ? 4 : 0);
    }
    return found;
  });
  if (faults == 0) return;
  throw std::domain_error(faults & 1 ? "the objective gave a gradient that is NaN or not finite"
                          : faults & 2
                              ? "the objective gave a Hessian that is NaN or not finite"
                              : "the objective gave a negative Hessian: it must be at least 0");
}

class Custom : public Loss {
 public:
  explicit Custom(std::shared_ptr<Loss> usual) : usual_(std::move(usual)) {}

  Loss* usual() override { return usual_.get(); }
  size_t outputs() const override { return usual_->outputs(); }
  size_t targets() const override { return usual_->targets(); }
  Link link() const override { return usual_->link(); }
  TargetRange valid_targets() const override { return usual_->valid_targets(); }
  bool needs_queries() const override { return usual_->needs_queries(); }
  double trusted_step() const override { return usual_->trusted_step(); }
  std::vector<double> best_constant(const Dataset& data) const override {
    return usual_->best_constant(data);
  }
  std::vector<MeanTarget> mean_targets(const Dataset& data) const override {
    return usual_->mean_targets(data);
  }
  std::string_view metric_name() const override { return usual_->metric_name(); }
  void row_losses(Chunk chunk, double* losses) const override { usual_->row_losses(chunk, losses); }
  double metric(double mean_loss) const override { return usual_->metric(mean_loss); }

 private:
  std::shared_ptr<Loss> usual_;
};

class Compiled : public Custom {
 public:
  Compiled(LossFunctions functions, std::shared_ptr<Loss> usual)
      : Custom(std::move(usual)), functions_(functions) {
    double none = 0;
    has_losses_ = functions_.losses(functions_.self, &none, &none, &none, 0, outputs());
  }

  void gradients(Chunk chunk, ByOutput<double> g, ByOutput<double> h) const override {
    if (outputs() == 1) return call(chunk, g[0], h[0]);
    PreparedGradients found;
    const std::span<double> room = found.room(outputs(), chunk.size());
    call(chunk, room.data(), &room[room.size() / 2]);
    found.read({0, chunk.size()}, g, h);
  }

  void row_losses(Chunk chunk, double* losses) const override {
    if (!has_losses_) return Custom::row_losses(chunk, losses);
    functions_.losses(functions_.self, Packed(chunk.y, targets(), chunk.size()),
                      Packed(chunk.scores, outputs(), chunk.size()), losses, chunk.size(),
                      outputs());
  }

  std::string_view metric_name() const override {
    return has_losses_ ? "loss" : Custom::metric_name();
  }
  double metric(double mean) const override { return has_losses_ ? mean : Custom::metric(mean); }

 private:
  void call(Chunk chunk, double* g, double* h) const {
    functions_.gradients(functions_.self, Packed(chunk.y, targets(), chunk.size()),
                         Packed(chunk.scores, outputs(), chunk.size()), g, h, chunk.size(),
                         outputs());
    check_derivatives(g, h, outputs() * chunk.size());
  }

  LossFunctions functions_;
  bool has_losses_;
};

class FromFunction : public Custom {
 public:
  FromFunction(GradientFunction function, std::shared_ptr<Loss> usual)
      : Custom(std::move(usual)), function_(std::move(function)) {}

  bool is_prepared() const override { return true; }

  void prepare(const Dataset& data, std::span<const double> scores, Random, ThreadPool&) override {
    const std::span<double> room = found_.room(outputs(), data.rows());
    function_(scores, room);
    check_derivatives(room.data(), &room[scores.size()], scores.size());
  }

  void gradients(Chunk chunk, ByOutput<double> g, ByOutput<double> h) const override {
    found_.read(chunk.rows, g, h);
  }

 private:
  GradientFunction function_;
  PreparedGradients found_;
};

}  // namespace

std::unique_ptr<Loss> compiled_loss(const LossFunctions& functions, std::shared_ptr<Loss> usual) {
  return std::make_unique<Compiled>(functions, std::move(usual));
}

std::unique_ptr<Loss> function_loss(GradientFunction function, std::shared_ptr<Loss> usual) {
  return std::make_unique<FromFunction>(std::move(function), std::move(usual));
}

}  // namespace pyboost
