#include "predict/plane_kernels.h"

#include <array>
#include <bit>
#include <cstring>

#define PYBOOST_KERNELS "predict/plane_kernels.inc"
#include "runtime/each_isa.h"

namespace pyboost {

const PlaneKernels& plane_kernels() { return PYBOOST_FOR_ISA(kKernels); }

}  // namespace pyboost
