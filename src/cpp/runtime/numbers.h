// Floating-point helpers that vectorise and give the same bits on every machine, which the C
// library's exp and log do not promise.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>

#include "runtime/isa.h"

namespace pyboost {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kMissing = std::numeric_limits<double>::quiet_NaN();

// Adding this leaves a number's nearest integer in the low bits of the sum.
inline constexpr double kRounder = 0x1.8p52;

// The nearest integer, for |x| < 2^51. Unlike a cast, this vectorises at every level.
PYBOOST_INLINE inline int64_t round_to_integer(double x) {
  return std::bit_cast<int64_t>(x + kRounder) - std::bit_cast<int64_t>(kRounder);
}

// The same as a cast, but it too vectorises at every level.
PYBOOST_INLINE inline double to_double(int64_t x) {
  const uint64_t biased = static_cast<uint64_t>(x) ^ (uint64_t{1} << 63);
  const double high = std::bit_cast<double>(biased >> 32 | std::bit_cast<uint64_t>(0x1p84));
  const double low = std::bit_cast<double>((biased & 0xffffffff) | std::bit_cast<uint64_t>(0x1p52));
  return (high - (0x1p84 + 0x1p63 + 0x1p52)) + low;
}

// The largest power of two that is at most x, and at most 2^1000.
inline double power_below(double x) { return std::ldexp(1.0, std::ilogb(std::min(x, 0x1p1000))); }

// An integer that sorts as x does. The two zeros share one; x must not be NaN.
PYBOOST_INLINE inline uint64_t sort_key(double x) {
  const uint64_t bits = std::bit_cast<uint64_t>(x), sign = uint64_t{1} << 63;
  return bits & sign ? 0 - bits : bits | sign;
}

inline double from_sort_key(uint64_t key) {
  const uint64_t sign = uint64_t{1} << 63;
  return std::bit_cast<double>(key & sign ? key ^ sign : 0 - key);
}

// A threshold with low <= threshold < high: the midpoint, where there is one.
inline double threshold_between(double low, double high) {
  if (high == kInfinity) return std::numeric_limits<double>::max();
  const double middle = low / 2 + high / 2;
  return low <= middle && middle < high ? middle : low;
}

// ln 2 in two parts; a small integer times the first is exact.
inline constexpr double kLn2High = 0x1.62e42feep-1, kLn2Low = 0x1.a39ef35793c76p-33;

// e^x for x <= 0, within a few units in the last place. It goes no lower than e^-700.
PYBOOST_INLINE inline double exp_of_negative(double x) {
  x = x < -700 ? -700 : x;
  const double shifted = x * 1.4426950408889634 + kRounder, twos = shifted - kRounder;
  const double r = (x - twos * kLn2High) - twos * kLn2Low, r2 = r * r, r4 = r2 * r2;
  // Taylor terms 2 to 13, grouped so that they do not wait for each other.
  const double low = (1.0 / 2 + r * (1.0 / 6)) + r2 * (1.0 / 24 + r * (1.0 / 120));
  const double middle = (1.0 / 720 + r * (1.0 / 5040)) + r2 * (1.0 / 40320 + r * (1.0 / 362880));
  const double high =
      (1.0 / 3628800 + r * (1.0 / 39916800)) + r2 * (1.0 / 479001600 + r * (1.0 / 6227020800));
  const double power_of_two =
      std::bit_cast<double>((std::bit_cast<uint64_t>(shifted) + 1023) << 52);
  return (1 + (r + r2 * (low + r4 * (middle + r4 * high)))) * power_of_two;
}

// e^x, between e^-700 and e^700.
PYBOOST_INLINE inline double bounded_exp(double x) { return exp_of_negative(x > 700 ? 700 : x); }

// ln x for a normal x > 0, within a few units in the last place.
PYBOOST_INLINE inline double log_of_positive(double x) {
  // x = m * 2^twos with m between sqrt(1/2) and sqrt(2), and ln m = 2 atanh((m - 1) / (m + 1)).
  const int64_t bits = std::bit_cast<int64_t>(x);
  const int64_t exponent = (bits - std::bit_cast<int64_t>(0.7071067811865476)) >> 52;
  const double m = std::bit_cast<double>(bits - (exponent << 52)), twos = to_double(exponent);
  const double s = (m - 1) / (m + 1), s2 = s * s;
  double series = 0;
#pragma GCC unroll 11
  for (int odd = 21; odd >= 1; odd -= 2) series = series * s2 + 1.0 / odd;
  return twos * kLn2High + (2 * s * series + twos * kLn2Low);
}

// 1 / (1 + e^-z). The exponent is never positive, so nothing overflows.
PYBOOST_INLINE inline double sigmoid(double z) {
  const double small = exp_of_negative(-std::abs(z));
  return (z < 0 ? small : 1) / (1 + small);
}

// term(0) + ... + term(count - 1), added in eight lanes whatever the vector width.
template <class Term>
PYBOOST_INLINE inline double sum_in_lanes(size_t count, const Term& term) {
  double lanes[8] = {};
  size_t i = 0;
  for (; i + 8 <= count; i += 8) {
#pragma GCC unroll 1
    for (size_t lane = 0; lane < 8; ++lane) lanes[lane] += term(i + lane);
  }
  double total = 0;
  for (; i < count; ++i) total += term(i);
  for (const double lane : lanes) total += lane;
  return total;
}

}  // namespace pyboost
