// For kernels that need vector types, which `vectorized` cannot give them. Define PYBOOST_KERNELS
// as the name of their file and include this: it compiles that file once per level, each in the
// level's own namespace. There, every function starts with PYBOOST_TARGET, and a vector has
// PYBOOST_VECTOR_BYTES bytes. PYBOOST_FOR_ISA(name) is the chosen level's `name`.
#include "runtime/isa.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace pyboost {
namespace {

namespace baseline {
#define PYBOOST_TARGET
#define PYBOOST_VECTOR_BYTES 16
#include PYBOOST_KERNELS
#undef PYBOOST_TARGET
#undef PYBOOST_VECTOR_BYTES
}  // namespace baseline

#ifdef __x86_64__
namespace avx2 {
#define PYBOOST_TARGET PYBOOST_AVX2
#define PYBOOST_VECTOR_BYTES 32
#include PYBOOST_KERNELS
#undef PYBOOST_TARGET
#undef PYBOOST_VECTOR_BYTES
}  // namespace avx2

namespace avx512 {
#define PYBOOST_TARGET PYBOOST_AVX512
#define PYBOOST_VECTOR_BYTES 64
#include PYBOOST_KERNELS
#undef PYBOOST_TARGET
#undef PYBOOST_VECTOR_BYTES
}  // namespace avx512

#define PYBOOST_FOR_ISA(name)                  \
  (current_isa() == Isa::avx512 ? avx512::name \
   : current_isa() == Isa::avx2 ? avx2::name   \
                                : baseline::name)
#else
#define PYBOOST_FOR_ISA(name) baseline::name
#endif

}  // namespace
}  // namespace pyboost
