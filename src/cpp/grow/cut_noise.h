// Draws a feature's cut in place of taking its best, which makes a sum of trees smoother.
//
// A cut's chance is its prior times exp(gain / temperature), so clear steps are still found
// exactly. Half of the prior is even over the bins, and half over the values, which favours thin
// tails. Adding Gumbel noise to the logarithms and taking the largest makes just that draw.
#pragma once

#include <span>
#include <vector>

#include "data/cuts.h"
#include "runtime/random.h"

namespace pyboost {

class CutNoise {
 public:
  // What to add to each cut's gain, in temperatures. It is positive, and may be read a scan's width
  // past the last cut.
  struct Draw {
    const float *gumbel, *log_prior;

    PYBOOST_INLINE float operator[](size_t cut) const { return gumbel[cut] + log_prior[cut]; }
  };

  explicit CutNoise(std::span<const Cuts> cuts);

  Draw draw(uint32_t feature, Random random) const {
    return {&gumbel_[random.below(kStarts, feature)], &log_priors_[first_[feature]]};
  }

 private:
  static constexpr size_t kStarts = 2048;

  std::vector<float> gumbel_, log_priors_;
  std::vector<size_t> first_;
};

}  // namespace pyboost
