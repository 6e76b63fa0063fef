// Finds a node's best split from its histogram.
//
// With a = HL + lambda and b = HR + lambda, the article's GL^2/a + GR^2/b equals
//     (GL b - GR a)^2 / (a b (a + b))  +  (GL + GR)^2 / (a + b).
// The second term is the same for every split of a node, so we rank by the first. It has no
// cancellation, so floats are enough. Of splits that tie as floats, the first wins: the lowest
// feature, missing values right before left, then the lowest threshold.
//
// Under monotone constraints or max_delta_step, a side's step may be held at a bound, where that
// formula fails. Splits are then ranked by the gain itself, in doubles.
#pragma once

#include "data/feature_block.h"
#include "grow/cell.h"
#include "grow/constraints.h"
#include "grow/cut_noise.h"
#include "grow/settings.h"

namespace pyboost {

struct Split {
  float merit = 0;  // comparable within one node only
  int32_t feature = -1;
  uint32_t last_left_bin = 0;
  bool missing_left = false;
  uint64_t right_levels = 0;
  Sums left;

  bool is_at_least(float other_merit, int32_t other_feature) const {
    return merit > other_merit || (merit == other_merit && feature <= other_feature);
  }
};

// The article's gain, before gamma is taken off. It is 0 if it may be only rounding.
double split_gain(RealSums left, RealSums right, double lambda, double alpha);

template <class Real>
PYBOOST_INLINE inline Real within(Real g, Real alpha) {
  return std::min(std::max(g, -alpha), alpha);
}

// G moved toward 0 by alpha, as the L1 penalty asks.
template <class Real>
PYBOOST_INLINE inline Real shrink(Real g, Real alpha) {
  return g - within(g, alpha);
}

// The settings that shape a split, in one tree's integer units.
class Penalties {
 public:
  Penalties(const Settings& settings, Scale scale);

  double gain(Sums left, Sums right, Bounds bounds) const;  // in the loss's own units
  double in_loss_units(double gain) const { return gain / scale_.g * scale_.h / scale_.g; }
  Bounds root_bounds() const;

  // The best step for these sums, and twice what a step saves of their loss.
  PYBOOST_INLINE double step(double g, double h, Bounds bounds) const {
    return bounds.clamp(-shrink(g, alpha) / (h + lambda));
  }
  PYBOOST_INLINE double saving(double g, double h, double step) const {
    return -(2 * g + (h + lambda) * step) * step - 2 * alpha * std::abs(step);
  }
  double step(Sums sums, Bounds bounds) const {
    return step(to_double(sums.g), to_double(sums.h), bounds);
  }
  double saving(Sums sums, Bounds bounds) const {
    return saving(to_double(sums.g), to_double(sums.h), step(sums, bounds));
  }

  const Settings& settings;
  double lambda, alpha;
  int64_t min_h;
  bool has_bounds;
  const CutNoise* noise = nullptr;  // if cuts are drawn
  double temperature = 0;           // for twice the gain

 private:
  Scale scale_;
};

template <class Width>
class SplitScan {
 public:
  using Cell = typename Width::Cell;
  using Real = typename Width::Real;

  SplitScan(const Penalties& penalties, Sums total, Bounds bounds, Random random);

  // Each takes one feature's running totals, and replaces `best` if it finds a split that beats it.
  // `direction` is that of the feature's monotone constraint.
  void scan_numbers(uint32_t feature, int direction, const Cell* running, size_t bins,
                    Split& best) const;
  void scan_levels(uint32_t feature, const Cell* running, size_t levels, Split& best) const;

  // Adds the gain of each allowed cut, in integer units. `also_left` goes left of every one.
  void add_gains(int direction, const Cell* running, Sums also_left, std::span<double> gains) const;

 private:
  struct Cuts {
    const Cell* running;
    size_t count;
    Sums also_left;
    int direction;
  };

  // The bin after which to cut, or -1 if no cut beats `best`, whose merit is raised if one does.
  int best_cut(uint32_t feature, Cuts cuts, Split& best) const;
  int draw_cut(uint32_t feature, const int32_t* merits, size_t count) const;
  int32_t rate_cuts(Cuts cuts, int32_t* merits) const;
  template <class Merit>
  int32_t rate_by(Cuts cuts, int32_t* merits, const Merit& merit_of) const;
  template <bool HasAlpha>
  auto free_merit() const;
  auto bounded_merit(Cuts cuts) const;

  const Penalties& penalties_;
  Sums total_;
  Bounds bounds_;
  Random random_;
  float temperature_;  // in merits
  // g and h are rescaled so that a + b = 1 and no merit overflows a float.
  Real per_g_, per_h_, lambda_, alpha_, shrunk_total_;
};

}  // namespace pyboost
