#include "grow/split_scan.h"

#include <array>
#include <utility>

#include "grow/level_order.h"

namespace pyboost {
namespace {

// Sums in the narrowest type that holds them, so that more fit in a vector.
template <class Width>
using Units = std::conditional_t<std::is_same_v<Width, Narrow>, int32_t, int64_t>;

PYBOOST_INLINE inline float to_real(int32_t units) { return static_cast<float>(units); }
PYBOOST_INLINE inline double to_real(int64_t units) { return to_double(units); }

PYBOOST_INLINE inline double exactly(int32_t units) { return units; }
PYBOOST_INLINE inline double exactly(int64_t units) { return to_double(units); }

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

PYBOOST_INLINE inline int padded(size_t count) {
  return static_cast<int>(ceil_div(count, kScanWidth) * kScanWidth);
}

PYBOOST_INLINE inline int first_place(const int32_t* values, size_t count, int32_t wanted) {
  int first = 256;
  for (int i = 0, end = padded(count); i < end; ++i) {
    first = std::min(first, values[i] == wanted ? i : 256);
  }
  return first;
}

}  // namespace

Penalties::Penalties(const Settings& settings, Scale scale)
    : settings(settings),
      lambda(std::min(settings.reg_lambda * scale.h, 0x1p120)),
      alpha(std::min(settings.reg_alpha * scale.g, 0x1p62)),
      min_h(static_cast<int64_t>(
          std::clamp(std::ceil(settings.min_child_weight * scale.h), 1.0, 0x1p62))),
      has_bounds(settings.search_within_delta || !settings.monotone.empty()),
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

double Penalties::gain(Sums left, Sums right, Bounds bounds) const {
  if (has_bounds) {
    return in_loss_units(
        (saving(left, bounds) + saving(right, bounds) - saving(left + right, bounds)) / 2);
  }
  const auto real = [](Sums sums) { return RealSums{to_double(sums.g), to_double(sums.h)}; };
  return in_loss_units(split_gain(real(left), real(right), lambda, alpha));
}

Bounds Penalties::root_bounds() const {
  const double most = settings.max_delta_step * scale_.g / scale_.h;
  return settings.search_within_delta ? Bounds{-most, most} : Bounds{};
}

template <class Width>
SplitScan<Width>::SplitScan(const Penalties& penalties, Sums total, Bounds bounds, Random random)
    : penalties_(penalties), total_(total), bounds_(bounds), random_(random) {
  const double per_g = std::is_same_v<Width, Wide> ? 0x1p-31 : 1;
  const double per_h = 1 / (to_double(total.h) + 2 * penalties.lambda);
  const double per_twice_gain = penalties.has_bounds ? 0.5 : per_g * per_g / per_h;
  temperature_ = static_cast<float>(std::min(penalties.temperature * per_twice_gain, 1e36));
  per_g_ = static_cast<Real>(per_g);
  per_h_ = static_cast<Real>(per_h);
  lambda_ = static_cast<Real>(penalties.lambda * per_h);
  alpha_ = static_cast<Real>(penalties.alpha * per_g);
  shrunk_total_ = static_cast<Real>(shrink(to_double(total.g), penalties.alpha) * per_g);
}

template <class Width>
template <bool HasAlpha>
PYBOOST_INLINE inline auto SplitScan<Width>::free_merit() const {
  return [per_g = per_g_, per_h = per_h_, lambda = lambda_, alpha = alpha_,
          shrunk_total = shrunk_total_](auto left_g, auto left_h, auto right_g, auto right_h,
                                        int32_t) PYBOOST_INLINE {
    Real gl = to_real(left_g) * per_g, gr = to_real(right_g) * per_g;
    const Real lost = HasAlpha ? lost_to_alpha(gl, gr, alpha) : 0;
    if constexpr (HasAlpha) gl = shrink(gl, alpha), gr = shrink(gr, alpha);
    const Real a = to_real(left_h) * per_h + lambda, b = to_real(right_h) * per_h + lambda;
    const Real contrast = gl * b - gr * a;
    Real merit = contrast * contrast / (a * b);
    if (HasAlpha) merit += lost * (gl + gr + shrunk_total);
    return static_cast<float>(merit);
  };
}

template <class Width>
PYBOOST_INLINE inline auto SplitScan<Width>::bounded_merit(Cuts cuts) const {
  return
      [penalties = penalties_, bounds = bounds_, unsplit = penalties_.saving(total_, bounds_),
       direction = static_cast<double>(cuts.direction), last = static_cast<double>(cuts.count) - 1](
          auto left_g, auto left_h, auto right_g, auto right_h, int32_t cut) PYBOOST_INLINE {
        const double gl = exactly(left_g), hl = exactly(left_h), gr = exactly(right_g),
                     hr = exactly(right_h);
        const double left = penalties.step(gl, hl, bounds), right = penalties.step(gr, hr, bounds);
        const double gain =
            (penalties.saving(gl, hl, left) + penalties.saving(gr, hr, right) - unsplit) / 2;
        // The last cut parts missing values from all others, which have no order.
        const double rise = (right - left) * (cut < last ? direction : 0);
        const bool is_allowed = (rise >= 0) & (left != right);
        return static_cast<float>(is_allowed ? std::min(gain, 1e38) : 0);
      };
}

// Merits are stored as their floats' bits, which sort as they do and have a vectorised maximum.
template <class Width>
template <class Merit>
PYBOOST_INLINE inline int32_t SplitScan<Width>::rate_by(Cuts cuts, int32_t* __restrict merits,
                                                        const Merit& merit_of) const {
  using Int = Units<Width>;
  const Word* words = reinterpret_cast<const Word*>(cuts.running);
  const auto total_g = static_cast<Int>(total_.g), total_h = static_cast<Int>(total_.h);
  const auto less_g = static_cast<Int>(-cuts.also_left.g),
             less_h = static_cast<Int>(-cuts.also_left.h);
  const auto min_h = static_cast<Int>(penalties_.min_h);
  const auto count = static_cast<int32_t>(cuts.count);

  int32_t top = 0;
  for (int32_t cut = 0, end = padded(cuts.count); cut < end; ++cut) {
    Int left_g, left_h;
    if constexpr (std::is_same_v<Width, Narrow>) {
      left_g = static_cast<Int>(words[cut] >> 32), left_h = static_cast<Int>(words[cut]);
    } else {
      left_g = static_cast<Int>(words[2 * cut]), left_h = static_cast<Int>(words[2 * cut + 1]);
    }
    left_g = minus(left_g, less_g), left_h = minus(left_h, less_h);
    const Int right_g = minus(total_g, left_g), right_h = minus(total_h, left_h);
    const bool allowed = (std::min(left_h, right_h) >= min_h) & (cut < count);
    merits[cut] =
        std::bit_cast<int32_t>(merit_of(left_g, left_h, right_g, right_h, cut)) & -int32_t{allowed};
    top = std::max(top, merits[cut]);
  }
  return top;
}

template <class Width>
PYBOOST_INLINE inline int32_t SplitScan<Width>::rate_cuts(Cuts cuts, int32_t* merits) const {
  if (penalties_.has_bounds) return rate_by(cuts, merits, bounded_merit(cuts));
  return alpha_ > 0 ? rate_by(cuts, merits, free_merit<true>())
                    : rate_by(cuts, merits, free_merit<false>());
}

template <class Width>
PYBOOST_INLINE inline int SplitScan<Width>::draw_cut(uint32_t feature, const int32_t* merits,
                                                     size_t count) const {
  const CutNoise::Draw noise = penalties_.noise->draw(feature, random_);
  const float temperature = temperature_;
  alignas(64) std::array<int32_t, 256> keys;
  int32_t top = 0;
  for (int cut = 0, end = padded(count); cut < end; ++cut) {
    const float key = std::bit_cast<float>(merits[cut]) + temperature * noise[cut];
    keys[cut] = std::bit_cast<int32_t>(key) & -int32_t{merits[cut] > 0};
    top = std::max(top, keys[cut]);
  }
  return first_place(keys.data(), count, top);
}

template <class Width>
int SplitScan<Width>::best_cut(uint32_t feature, Cuts cuts, Split& best) const {
  return vectorized([&]() PYBOOST_INLINE {
    alignas(64) std::array<int32_t, 256> merits;
    const int32_t top = rate_cuts(cuts, merits.data());
    const auto loses = [&](int32_t merit) PYBOOST_INLINE {
      return best.is_at_least(std::bit_cast<float>(merit), static_cast<int32_t>(feature));
    };
    if (loses(top)) return -1;
    const int cut = penalties_.noise ? draw_cut(feature, merits.data(), cuts.count)
                                     : first_place(merits.data(), cuts.count, top);
    if (loses(merits[cut])) return -1;
    best.merit = std::bit_cast<float>(merits[cut]);
    return cut;
  });
}

template <class Width>
void SplitScan<Width>::add_gains(int direction, const Cell* running, Sums also_left,
                                 std::span<double> gains) const {
  // A free merit is rescaled, and leaves out what a second leaf's penalty costs.
  const double lambda = penalties_.lambda, h = to_double(total_.h),
               g = shrink(to_double(total_.g), penalties_.alpha);
  const double per_merit = penalties_.has_bounds ? 1 : per_h_ / (2.0 * per_g_ * per_g_);
  const double cost =
      penalties_.has_bounds ? 0 : g * (g / (h + lambda)) * (lambda / (h + 2 * lambda)) / 2;
  vectorized([=, this]() PYBOOST_INLINE {
    alignas(64) std::array<int32_t, 256> merits;
    if (rate_cuts({running, gains.size(), also_left, direction}, merits.data()) == 0) return;
    for (size_t cut = 0; cut < gains.size(); ++cut) {
      gains[cut] += std::max(std::bit_cast<float>(merits[cut]) * per_merit - cost, 0.0);
    }
  });
}

template <class Width>
void SplitScan<Width>::scan_numbers(uint32_t feature, int direction, const Cell* running,
                                    size_t bins, Split& best) const {
  const Sums missing = total_ - Width::unpack(running[bins - 1]);
  for (const bool missing_left : {false, true}) {
    if (missing_left && missing.h == 0) return;
    const Sums also_left = missing_left ? missing : Sums{};
    const int cut = best_cut(feature, {running, bins, also_left, direction}, best);
    if (cut < 0) continue;

    // Where the node has no rows just above the cut, the threshold goes midway across the gap.
    const Sums below = Width::unpack(running[cut]);
    size_t next = cut + 1;
    while (!penalties_.noise && next < bins && Width::unpack(running[next]).h == below.h) ++next;
    best.feature = static_cast<int32_t>(feature);
    best.last_left_bin = next == bins ? bins - 1 : (cut + next - 1) / 2;
    best.right_levels = 0;
    best.left = below + also_left;
    // With no missing value to learn from, one goes where most of the weight went.
    best.missing_left = missing.h > 0 ? missing_left : 2 * best.left.h >= total_.h;
  }
}

template <class Width>
void SplitScan<Width>::scan_levels(uint32_t feature, const Cell* running, size_t levels,
                                   Split& best) const {
  const LevelOrder order = LevelOrder::of<Width>(running, levels, penalties_.lambda);
  if (order.size < 2) return;
  const LevelCells<Width> in_order = order.running_totals<Width>(running);
  const int cut = best_cut(feature, {in_order.data(), order.size - 1, {}, 0}, best);
  if (cut < 0) return;

  best.feature = static_cast<int32_t>(feature);
  best.left = Width::unpack(in_order[cut]);
  // Levels that the node has not seen, new ones included, go where most of the weight went.
  best.missing_left = 2 * best.left.h >= total_.h;
  best.right_levels = order.right_levels(cut, best.missing_left, levels);
}

template class SplitScan<Narrow>;
template class SplitScan<Wide>;

}  // namespace pyboost
