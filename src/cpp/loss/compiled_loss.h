// A loss that the user has compiled. The engine calls its functions from all of its threads.
#pragma once

#include <cstddef>

namespace pyboost {

// In `scores`, `g` and `h`, output k of row i is at [k * rows + i].
struct LossFunctions {
  void* self;
  void (*gradients)(void* self, const double* y, const double* scores, double* g, double* h,
                    size_t rows, size_t outputs);
  // False if the user gave none.
  bool (*losses)(void* self, const double* y, const double* scores, double* losses, size_t rows,
                 size_t outputs);
};

}  // namespace pyboost
