// What the Cython module, pyboost.cython_api, and the core hand each other, in capsules.
#pragma once

#include <cstddef>

#include "loss/compiled_loss.h"

namespace pyboost {

inline constexpr const char* kPredictorCapsule = "pyboost.Predictor";
inline constexpr const char* kLossCapsule = "pyboost.LossFunctions";

struct Predictor {
  const void* model;
  int link;
  size_t width, answers;  // per row
  // Scores rows that lie one after another, on the calling thread. False if memory ran out.
  bool (*score)(const Predictor& self, const double* rows, size_t count, double* answers) noexcept;
};

}  // namespace pyboost
