#include "grow/split_scan.h"

#include <array>
#include <utility>

namespace pyboost {
namespace {

// Sums in the narrowest type that holds them, so that more fit in a vector.
template <class Width>
using Units = std::conditional_t<std::is_same_v<Width, Narrow>, int32_t, int64_t>;

PYBOOST_INLINE inline float to_real(int32_t units) { return static_cast<float>(units); }
PYBOOST_INLINE inline double to_real(int64_t units) { return to_double(units); }

// Wraps around, because cells past a feature's last bin hold anything.
template <class T>
PYBOOST_INLINE inline T minus(T a, T b) {
  return static_cast<T>(static_cast<std::make_unsigned_t<T>>(a) - b);
}

// shrink(left) + shrink(right) - shrink(left + right), without subtracting the large numbers.
template <class Real>
PYBOOST_INLINE inline Real lost_to_alpha(Real left, Real right, Real alpha) {
  return within(left + right, alpha) - within(left, alpha) - within(right, alpha);
}

}  // namespace

Penalties::Penalties(const Settings& settings, Scale scale)
    : lambda(std::min(settings.reg_lambda * scale.h, 0x1p120)),
      alpha(std::min(settings.reg_alpha * scale.g, 0x1p62)),
      min_h(static_cast<int64_t>(
          std::clamp(std::ceil(settings.min_child_weight * scale.h), 1.0, 0x1p62))),
      scale_(scale) {}

double split_gain(RealSums left, RealSums right, double lambda, double alpha) {
  const double gl = shrink(left.g, alpha), a = left.h + lambda;
  const double gr = shrink(right.g, alpha), b = right.h + lambda;
  const double g = shrink(left.g + right.g, alpha), c = left.h + right.h + lambda;
  if (a == 0 || b == 0) return 0;
  const double contrast = gl / a - gr / b, lost = lost_to_alpha(left.g, right.g, alpha);
  // The last two terms are (gl + gr)^2 / (a + b) - g^2 / c, in a form that does not cancel.
  const double twice_gain = contrast * contrast * (a / (a + b) * b) +
                            lost * ((gl + gr + g) / (a + b)) - g * (g / c) * (lambda / (a + b));
  return twice_gain > 1e-24 * g * (g / c) ? twice_gain / 2 : 0;
}

double Penalties::gain(Sums left, Sums right) const {
  const auto real = [](Sums sums) { return RealSums{to_double(sums.g), to_double(sums.h)}; };
  return split_gain(real(left), real(right), lambda, alpha) / scale_.g * scale_.h / scale_.g;
}

template <class Width>
SplitScan<Width>::SplitScan(const Penalties& penalties, Sums total)
    : penalties_(penalties), total_(total) {
  const double per_g = std::is_same_v<Width, Wide> ? 0x1p-31 : 1;
  const double per_h = 1 / (to_double(total.h) + 2 * penalties.lambda);
  per_g_ = static_cast<Real>(per_g);
  per_h_ = static_cast<Real>(per_h);
  lambda_ = static_cast<Real>(penalties.lambda * per_h);
  alpha_ = static_cast<Real>(penalties.alpha * per_g);
  shrunk_total_ = static_cast<Real>(shrink(to_double(total.g), penalties.alpha) * per_g);
}

// Merits are stored as their floats' bits, which sort as they do and have a vectorised maximum.
template <class Width>
template <bool HasAlpha>
PYBOOST_INLINE inline int32_t SplitScan<Width>::rate_cuts(const Cell* running, size_t cuts,
                                                          Sums also_left,
                                                          int32_t* __restrict merits) const {
  using Int = Units<Width>;
  const Word* words = reinterpret_cast<const Word*>(running);
  const auto total_g = static_cast<Int>(total_.g), total_h = static_cast<Int>(total_.h);
  const auto less_g = static_cast<Int>(-also_left.g), less_h = static_cast<Int>(-also_left.h);
  const auto min_h = static_cast<Int>(penalties_.min_h);
  const Real per_g = per_g_, per_h = per_h_, lambda = lambda_, alpha = alpha_;
  const Real shrunk_total = shrunk_total_;
  const auto count = static_cast<int32_t>(cuts);
  const auto padded = static_cast<int32_t>(ceil_div(cuts, kScanWidth) * kScanWidth);

  int32_t top = 0;
  for (int32_t cut = 0; cut < padded; ++cut) {
    Int left_g, left_h;
    if constexpr (std::is_same_v<Width, Narrow>) {
      left_g = static_cast<Int>(words[cut] >> 32), left_h = static_cast<Int>(words[cut]);
    } else {
      left_g = static_cast<Int>(words[2 * cut]), left_h = static_cast<Int>(words[2 * cut + 1]);
    }
    left_g = minus(left_g, less_g), left_h = minus(left_h, less_h);
    const Int right_g = minus(total_g, left_g), right_h = minus(total_h, left_h);

    Real gl = to_real(left_g) * per_g, gr = to_real(right_g) * per_g;
    const Real lost = HasAlpha ? lost_to_alpha(gl, gr, alpha) : 0;
    if constexpr (HasAlpha) gl = shrink(gl, alpha), gr = shrink(gr, alpha);
    const Real a = to_real(left_h) * per_h + lambda, b = to_real(right_h) * per_h + lambda;
    const Real contrast = gl * b - gr * a;
    Real merit = contrast * contrast / (a * b);
    if constexpr (HasAlpha) merit += lost * (gl + gr + shrunk_total);

    const bool allowed = (std::min(left_h, right_h) >= min_h) & (cut < count);
    merits[cut] = std::bit_cast<int32_t>(static_cast<float>(merit)) & -int32_t{allowed};
    top = std::max(top, merits[cut]);
  }
  return top;
}

template <class Width>
int SplitScan<Width>::best_cut(uint32_t feature, const Cell* running, size_t cuts, Sums also_left,
                               Split& best) const {
  return vectorized([&]() PYBOOST_INLINE {
    alignas(64) std::array<int32_t, 256> merits;
    const int32_t top = alpha_ > 0 ? rate_cuts<true>(running, cuts, also_left, merits.data())
                                   : rate_cuts<false>(running, cuts, also_left, merits.data());
    const float merit = std::bit_cast<float>(top);
    if (best.is_at_least(merit, static_cast<int32_t>(feature))) return -1;
    best.merit = merit;
    int first = 256;
    for (int cut = 0; cut < static_cast<int>(ceil_div(cuts, kScanWidth) * kScanWidth); ++cut) {
      first = std::min(first, merits[cut] == top ? cut : 256);
    }
    return first;
  });
}

template <class Width>
void SplitScan<Width>::scan_numbers(uint32_t feature, const Cell* running, size_t bins,
                                    Split& best) const {
  const Sums missing = total_ - Width::unpack(running[bins - 1]);
  for (const bool missing_left : {false, true}) {
    if (missing_left && missing.h == 0) return;
    const Sums also_left = missing_left ? missing : Sums{};
    const int cut = best_cut(feature, running, bins, also_left, best);
    if (cut < 0) continue;

    // Where the node has no rows just above the cut, the threshold goes midway across the gap.
    const Sums below = Width::unpack(running[cut]);
    size_t next = cut + 1;
    while (next < bins && Width::unpack(running[next]).h == below.h) ++next;
    best.feature = static_cast<int32_t>(feature);
    best.last_left_bin = next == bins ? bins - 1 : (cut + next - 1) / 2;
    best.right_levels = 0;
    best.left = below + also_left;
    // With no missing value to learn from, one goes where most of the weight went.
    best.missing_left = missing.h > 0 ? missing_left : 2 * best.left.h >= total_.h;
  }
}

// The best subset is a cut in the levels sorted by their own leaf values.
template <class Width>
void SplitScan<Width>::scan_levels(uint32_t feature, const Cell* running, size_t levels,
                                   Split& best) const {
  struct Level {
    double ratio;
    uint32_t code;
    Sums sums;
  };
  std::array<Level, kMaxSubsetLevels> sorted;
  size_t present = 0;
  Sums before;
  for (uint32_t code = 0; code < levels; ++code) {
    const Sums sums = Width::unpack(running[code]) - before;
    before = before + sums;
    if (sums.h == 0) continue;
    const Level level{
        static_cast<double>(sums.g) / (static_cast<double>(sums.h) + penalties_.lambda), code,
        sums};
    size_t place = present++;
    for (; place > 0 && sorted[place - 1].ratio > level.ratio; --place) {
      sorted[place] = sorted[place - 1];
    }
    sorted[place] = level;
  }
  if (present < 2) return;

  std::array<Cell, kMaxSubsetLevels> sorted_running{};
  Sums sum;
  for (size_t i = 0; i < present; ++i) sorted_running[i] = Width::pack(sum = sum + sorted[i].sums);
  const int cut = best_cut(feature, sorted_running.data(), present - 1, {}, best);
  if (cut < 0) return;

  best.feature = static_cast<int32_t>(feature);
  best.left = Width::unpack(sorted_running[cut]);
  // Levels that the node has not seen, new ones included, go where most of the weight went.
  best.missing_left = 2 * best.left.h >= total_.h;
  uint64_t left_levels = 0, right_levels = 0;
  for (size_t i = 0; i < present; ++i) {
    (std::cmp_greater(i, cut) ? right_levels : left_levels) |= uint64_t{1} << sorted[i].code;
  }
  best.right_levels = best.missing_left ? right_levels : ~left_levels & ((1ull << levels) - 1);
}

template class SplitScan<Narrow>;
template class SplitScan<Wide>;

}  // namespace pyboost
