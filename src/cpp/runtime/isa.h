// Instruction-set levels. A kernel is written once, as a lambda with loops that vectorise, and
// `vectorized` compiles it for each level and runs the chosen one. Every level gives the same bits.
#pragma once

#include <vector>

// For kernels and what they call: code is compiled for a level only if it is inlined into it.
#define PYBOOST_INLINE __attribute__((always_inline))

// Before a loop whose arrays do not overlap, where the compiler cannot see that.
#ifdef __clang__
#define PYBOOST_INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#else
#define PYBOOST_INDEPENDENT _Pragma("GCC ivdep")
#endif

#ifdef __x86_64__
#define PYBOOST_AVX2 __attribute__((target("avx2,bmi,bmi2,popcnt")))
#define PYBOOST_AVX512 \
  __attribute__((target("avx2,bmi,bmi2,popcnt,avx512f,avx512bw,avx512dq,avx512vl")))
#endif

namespace pyboost {

enum class Isa { baseline, avx2, avx512 };  // the baseline is SSE2 on x86-64 and NEON on Arm

std::vector<Isa> supported_isas();
Isa current_isa();  // the best supported one, unless a test has set another
void set_isa(Isa isa);

// Each runs a copy of the kernel, whose captures the compiler then knows no store can change.
#ifdef __x86_64__
template <class Kernel>
PYBOOST_AVX2 auto run_avx2(const Kernel& kernel) {
  return Kernel(kernel)();
}

template <class Kernel>
PYBOOST_AVX512 auto run_avx512(const Kernel& kernel) {
  return Kernel(kernel)();
}
#endif

template <class Kernel>
auto vectorized(const Kernel& kernel) {
#ifdef __x86_64__
  const Isa isa = current_isa();
  if (isa == Isa::avx512) return run_avx512(kernel);
  if (isa == Isa::avx2) return run_avx2(kernel);
#endif
  return Kernel(kernel)();
}

}  // namespace pyboost
