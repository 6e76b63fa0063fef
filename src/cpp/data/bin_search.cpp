#include "data/bin_search.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>

namespace pyboost {
namespace {

constexpr size_t kStep = 256;  // doubles that are rounded at a time
constexpr int32_t kInfinityKey = 0x7f800000;

// An integer that sorts as x does. The two zeros share one.
int32_t key_of(float x) {
  const auto bits = std::bit_cast<int32_t>(x);
  return bits < 0 ? -(bits & INT32_MAX) : bits;
}

struct Ties {
  std::array<uint16_t, kStep> places;
  int count = 0;
};

}  // namespace
}  // namespace pyboost

#define PYBOOST_KERNELS "data/bin_search_kernels.inc"
#include "runtime/each_isa.h"

namespace pyboost {

BinSearch::BinSearch(std::span<const double> thresholds)
    : thresholds_(thresholds),
      depth_(std::bit_width(thresholds.size())),
      rounded_down_(std::max(1 << depth_, 32), INT32_MAX),
      nearest_(rounded_down_) {
  for (size_t node = 1; node < size_t{1} << depth_; ++node) {
    const size_t rank = ((2 * node + 1) << (depth_ - std::bit_width(node))) - (1 << depth_) - 1;
    if (rank >= thresholds.size()) continue;
    const auto rounded = static_cast<float>(thresholds[rank]);
    nearest_[node] = key_of(rounded);
    rounded_down_[node] = nearest_[node] - (rounded > thresholds[rank]);
  }
}

uint8_t BinSearch::find(double value) const {
  if (std::isnan(value)) return missing_bin();
  // Without a branch on the value, which could not be predicted.
  size_t bin = 0;
  for (size_t rest = thresholds_.size(); rest > 0; rest /= 2) {
    bin += (thresholds_[bin + rest / 2] < value) * (rest - rest / 2);
  }
  return bin;
}

void BinSearch::find(std::span<const float> values, uint8_t* bins) const {
  Ties none;
  size_t i = PYBOOST_FOR_ISA(find_bins<false>)(rounded_down_.data(), depth_, missing_bin(), values,
                                               bins, none);
  for (; i < values.size(); ++i) bins[i] = find(values[i]);
}

void BinSearch::find(std::span<const double> values, uint8_t* bins) const {
  for (size_t first = 0; first < values.size(); first += kStep) {
    const auto step = values.subspan(first, std::min(values.size() - first, kStep));
    uint8_t* out = bins + first;
    alignas(64) std::array<float, kStep> rounded;
    vectorized([step, floats = rounded.data()]() PYBOOST_INLINE {
      for (size_t i = 0; i < step.size(); ++i) floats[i] = static_cast<float>(step[i]);
    });
    Ties ties;
    size_t i = PYBOOST_FOR_ISA(find_bins<true>)(nearest_.data(), depth_, missing_bin(),
                                                {rounded.data(), step.size()}, out, ties);
    for (; i < step.size(); ++i) out[i] = find(step[i]);
    for (const uint16_t place : std::span(ties.places).first(ties.count)) {
      if (thresholds_[out[place]] < step[place]) out[place] = find(step[place]);
    }
  }
}

}  // namespace pyboost
