#include "runtime/isa.h"

#include <algorithm>
#include <atomic>
#include <stdexcept>

namespace pyboost {
namespace {

std::atomic<Isa> chosen = supported_isas().back();

}  // namespace

std::vector<Isa> supported_isas() {
  std::vector<Isa> levels{Isa::baseline};
#ifdef __x86_64__
  __builtin_cpu_init();
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("bmi2")) return levels;
  levels.push_back(Isa::avx2);
  if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
      __builtin_cpu_supports("avx512vl")) {
    levels.push_back(Isa::avx512);
  }
#endif
  return levels;
}

Isa current_isa() { return chosen.load(std::memory_order_relaxed); }

void set_isa(Isa isa) {
  if (std::ranges::count(supported_isas(), isa) == 0) {
    throw std::invalid_argument("this processor lacks that instruction set");
  }
  chosen = isa;
}

}  // namespace pyboost
