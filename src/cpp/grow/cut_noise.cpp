#include "grow/cut_noise.h"

#include "data/feature_block.h"

namespace pyboost {

CutNoise::CutNoise(std::span<const Cuts> all_cuts) : gumbel_(kStarts + 256) {
  constexpr double kLift = 10;  // more than the two logarithms can fall below 0
  for (size_t i = 0; i < gumbel_.size(); ++i) {
    const double uniform = (to_double(Random(0).below(1 << 24, i)) + 0.5) * 0x1p-24;
    gumbel_[i] = static_cast<float>(kLift - log_of_positive(-log_of_positive(uniform)));
  }
  for (const Cuts& cuts : all_cuts) {
    first_.push_back(log_priors_.size());
    const std::vector<double>& at = cuts.thresholds;
    const double even = 1 / static_cast<double>(cuts.value_bins());
    const double range = at.size() > 2 ? at.back() - at.front() : kInfinity;
    for (size_t cut = 0; cut <= at.size(); ++cut) {
      double by_value = even;
      if (cut < at.size() && range < kInfinity) {
        const size_t low = std::max<size_t>(cut, 1) - 1, high = std::min(cut + 1, at.size() - 1);
        by_value = (at[high] - at[low]) / range / static_cast<double>(high - low);
      }
      log_priors_.push_back(static_cast<float>(log_of_positive((even + by_value) / 2)));
    }
  }
  log_priors_.resize(log_priors_.size() + kScanWidth);
}

}  // namespace pyboost
