// A sum of doubles that is the same whatever the order of its terms, and however they are grouped.
//
// Each term is cut into digits at fixed places, 32 bits apart, and the digits are summed as
// integers. A total keeps the three places from its largest term's down, which is at least 64 bits
// of that term. It takes up to 2^31 terms.
#pragma once

#include <array>
#include <cstddef>

#include "runtime/numbers.h"

namespace pyboost {

class Total {
 public:
  // term(0) + ... + term(count - 1), for use within a kernel. Each term is asked for twice.
  template <class Term>
  PYBOOST_INLINE static Total of(size_t count, const Term& term) {
    int64_t largest = 0;
    for (size_t i = 0; i < count; ++i) largest = std::max(largest, size_bits(term(i)));
    Total total;
    total.top_ = place_of(largest);
    total.add_terms(count, term);
    return total;
  }

  void operator+=(double term) {
    if (const int64_t place = place_of(size_bits(term)); place > top_) raise_to(place);
    add_terms(1, [term](size_t) PYBOOST_INLINE { return term; });
  }

  void operator+=(Total other) {
    if (other.top_ > top_) raise_to(other.top_);
    if (top_ > other.top_) other.raise_to(top_);
    for (size_t i = 0; i < digits_.size(); ++i) digits_[i] += other.digits_[i];
  }

  // Infinity if any term was not a number below 2^991.
  double value() const {
    if (top_ > kHighest) return kInfinity;
    const auto worth = [&](int64_t i) {
      return static_cast<double>(static_cast<int64_t>(digits_[i])) * two_to(32 * (top_ - i));
    };
    return worth(0) + worth(1) + worth(2);
  }

 private:
  static constexpr int64_t kLowest = -29, kHighest = 30;

  PYBOOST_INLINE static int64_t size_bits(double x) {
    return std::bit_cast<int64_t>(x) & INT64_MAX;
  }
  PYBOOST_INLINE static double two_to(int64_t n) { return std::bit_cast<double>((n + 1023) << 52); }

  // The lowest place above which every digit of such a term is zero.
  PYBOOST_INLINE static int64_t place_of(int64_t size_bits) {
    return std::max(((size_bits >> 52) - 1022) >> 5, int64_t{kLowest});
  }

  void raise_to(int64_t place) {
    for (int64_t shifts = std::min<int64_t>(place - top_, 3); shifts > 0; --shifts) {
      digits_ = {0, digits_[0], digits_[1]};
    }
    top_ = place;
  }

  template <class Term>
  PYBOOST_INLINE void add_terms(size_t count, const Term& term) {
    if (top_ > kHighest) return;
    // Adding one of these leaves a term's digit in the low bits of the sum.
    const double high = kRounder * two_to(32 * top_), middle = high * 0x1p-32, low = high * 0x1p-64;
    const auto bits = [](double x) PYBOOST_INLINE { return std::bit_cast<uint64_t>(x); };
    uint64_t first = 0, second = 0, third = 0;
    for (size_t i = 0; i < count; ++i) {
      const double whole = term(i), rest = whole - ((whole + high) - high);
      first += bits(whole + high);
      second += bits(rest + middle);
      third += bits(rest - ((rest + middle) - middle) + low);
    }
    digits_[0] += first - count * bits(high);
    digits_[1] += second - count * bits(middle);
    digits_[2] += third - count * bits(low);
  }

  int64_t top_ = kLowest;  // the first digit counts units of 2^(32 top_)
  std::array<uint64_t, 3> digits_{};
};

template <class Term>
Total total_of(size_t count, const Term& term) {
  return vectorized([=]() PYBOOST_INLINE { return Total::of(count, term); });
}

}  // namespace pyboost
