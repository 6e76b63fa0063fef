#include <stdexcept>

#include "loss/loss.h"

namespace pyboost {
namespace {

struct Group {
  double sum = 0, weight = 0, low = kInfinity, high = -kInfinity;

  void add(double y, double row_weight) {
    sum += y * row_weight;
    weight += row_weight;
    low = std::min(low, y);
    high = std::max(high, y);
  }
};

class SquaredError : public Loss {
 public:
  void check_targets(std::span<const double> y) const override {
    if (!std::ranges::all_of(y, [](double target) { return std::abs(target) <= 1e100; })) {
      throw std::invalid_argument("y must lie between -1e100 and 1e100");
    }
  }

  std::vector<double> best_constant(const Dataset& data) const override {
    // Measured from one of the targets, so that a constant target gives exactly itself.
    const double origin = data.y.front();
    const auto excess = [&](size_t i) { return (data.y[i] - origin) * data.weights[i]; };
    return {origin + sum_in_lanes(data.rows(), excess) / data.weights.total()};
  }

  // An extreme target can drag the mean far from every ordinary row, and the rounds would then be
  // spent walking back. In that case we start among the ordinary rows.
  std::vector<double> start(const Dataset& data) const override {
    const double mean = best_constant(data).front();
    const std::span<const double> counts = data.weights.counts();
    const auto count = [&](size_t i) { return counts.empty() ? 1 : counts[i]; };
    const double all = sum_in_lanes(data.rows(), count);
    const double above =
        sum_in_lanes(data.rows(), [&](size_t i) { return (data.y[i] > mean) * count(i); });
    if (std::min(above, all - above) > std::min(kMaxExtremeRows, all / 20)) return {mean};

    Group ordinary;
    for (size_t i = 0; i < data.rows(); ++i) {
      if ((data.y[i] > mean) == (above > all / 2)) ordinary.add(data.y[i], data.weights[i]);
    }
    const double range = ordinary.high - ordinary.low;
    const double distance = std::max(mean - ordinary.high, ordinary.low - mean);
    return {range > 0 && distance > 10 * range ? ordinary.sum / ordinary.weight : mean};
  }

  std::vector<MeanTarget> mean_targets(const Dataset& data) const override {
    return {{start(data).front(), std::nullopt}};
  }

  void gradients(std::span<const double> y, ByOutput<const double> scores, ByOutput<double> g,
                 ByOutput<double> h) const override {
    vectorized([=]() PYBOOST_INLINE {
      for (size_t i = 0; i < y.size(); ++i) g[0][i] = scores[0][i] - y[i];
      for (size_t i = 0; i < y.size(); ++i) h[0][i] = 1;
    });
  }

  void row_losses(std::span<const double> y, ByOutput<const double> scores,
                  double* losses) const override {
    for (size_t i = 0; i < y.size(); ++i) losses[i] = (scores[0][i] - y[i]) * (scores[0][i] - y[i]);
  }

  double metric(double mean_loss) const override { return std::sqrt(mean_loss); }

 private:
  static constexpr double kMaxExtremeRows = 5;  // more are a heavy tail, which belongs in the mean
};

}  // namespace

std::unique_ptr<Loss> squared_error() { return std::make_unique<SquaredError>(); }

}  // namespace pyboost
