#include "data/quantiles.h"

#include <array>
#include <optional>

#include "runtime/random.h"
#include "runtime/total.h"

namespace pyboost {
namespace {

// The values that a quantile may yet be among.
struct Candidates {
  std::span<double> values, weights;

  template <class Test>
  double weight_where(const Test test) const {
    return vectorized([=, *this]() PYBOOST_INLINE {
      if (weights.empty()) {
        int64_t count = 0;
        for (const double value : values) count += test(value) ? 1 : 0;
        return static_cast<double>(count);
      }
      return sum_in_lanes(values.size(), [&](size_t i) PYBOOST_INLINE {
        const double weight = weights[i];
        return test(values[i]) ? weight : 0;
      });
    });
  }

  // Without a branch, which could not be predicted.
  template <class Test>
  void keep(const Test test) {
    size_t kept = 0;
    for (size_t i = 0; i < weights.size(); ++i) {
      weights[kept] = weights[i];
      kept += test(values[i]);
    }
    weights = weights.first(kept);
    kept = 0;
    for (const double value : values) {
      values[kept] = value;
      kept += test(value);
    }
    values = values.first(kept);
  }

  // A value a little past `share` of the way up, toward the middle: the quantile is then likely
  // to be at the very end of the smaller side, and the next pivot leaves few.
  double pivot(double share, Random random) const {
    std::array<double, 31> sample;
    const size_t size = values.size() > 512 ? sample.size() : 3;
    for (size_t i = 0; i < size; ++i) sample[i] = values[random.below(values.size(), i)];
    const auto place = static_cast<size_t>((0.06 + 0.88 * std::clamp(share, 0.0, 1.0)) * size);
    std::nth_element(sample.begin(), sample.begin() + place, sample.begin() + size);
    return sample[place];
  }
};

// One process's suggestion for the next pivot. That of the highest priority is taken.
struct Proposal {
  double priority = -kInfinity, pivot = kInfinity;

  void operator+=(const Proposal& other) {
    if (other.priority > priority) *this = other;
  }
};

struct Weighing {
  double below = 0, equal = 0;

  void operator+=(const Weighing& other) { below += other.below, equal += other.equal; }
};

// The search in one set. Whatever its methods take is over the whole team, and what they return is
// this process's part.
class Selection {
 public:
  explicit Selection(WeightedValues set) : left_{set.values, set.weights} {}

  Total weight() const {
    return total_of(left_.weights.size(),
                    [weights = left_.weights](size_t i) PYBOOST_INLINE { return weights[i]; });
  }

  // Sums of whole numbers are exact, so the answer depends on neither the pivots nor the order.
  double make_weights_whole(double total) {
    const double scale = power_below(0x1p50 / total);
    for (double& weight : left_.weights)
      weight = std::max(weight * scale + kRounder - kRounder, 1.0);
    return left_.weight_where([](double) PYBOOST_INLINE { return true; });
  }

  void aim(double alpha, double total) {
    remaining_ = total, wanted_ = alpha * total;
    if (total == 0) answer = kMissing;
  }

  Proposal propose(Random random) const {
    if (answer || left_.values.empty()) return {};
    if (gap_start_) {
      const double least = std::ranges::min(left_.values);
      return {-least, least};
    }
    return {to_double(left_.values.size()), left_.pivot((wanted_ - passed_) / remaining_, random)};
  }

  Weighing weigh(double pivot) const {
    if (answer || gap_start_) return {};
    return {left_.weight_where([=](double value) PYBOOST_INLINE { return value < pivot; }),
            left_.weight_where([=](double value) PYBOOST_INLINE { return value == pivot; })};
  }

  void narrow(double pivot, Weighing found) {
    if (answer) return;
    if (gap_start_) {
      answer = *gap_start_ / 2 + std::min(pivot, next_above_) / 2;
    } else if (found.below > 0 && passed_ + found.below >= wanted_) {
      left_.keep([=](double value) PYBOOST_INLINE { return value < pivot; });
      remaining_ = found.below, next_above_ = pivot;
    } else {
      passed_ += found.below + found.equal, remaining_ -= found.below + found.equal;
      const bool is_last = remaining_ == 0 && next_above_ == kInfinity;
      if (passed_ > wanted_ || is_last || found.equal == 0) {
        answer = pivot;
        return;
      }
      if (passed_ == wanted_) gap_start_ = pivot;
      left_.keep([=](double value) PYBOOST_INLINE { return value > pivot; });
    }
  }

  std::optional<double> answer;

 private:
  Candidates left_;
  double wanted_ = 0, passed_ = 0,
         remaining_ = 0;             // weights: to pass, below the candidates, and theirs
  double next_above_ = kInfinity;    // the value above the candidates
  std::optional<double> gap_start_;  // once the quantile is known to lie in a gap
};

// for_each(task) calls task(index) for each selection.
template <class ForEach>
void solve(std::span<Selection> all, double alpha, const Team& team, const ForEach& for_each) {
  const auto agree = [&](auto& parts, const auto& own_part) {
    parts.resize(all.size());
    for_each([&](size_t i) { parts[i] = own_part(i); });
    team.add_up(parts);
  };
  std::vector<Total> totals;
  std::vector<double> whole_totals;
  agree(totals, [&](size_t i) { return all[i].weight(); });
  agree(whole_totals, [&](size_t i) { return all[i].make_weights_whole(totals[i].value()); });
  for (size_t i = 0; i < all.size(); ++i) all[i].aim(alpha, whole_totals[i]);

  std::vector<Proposal> proposals;
  std::vector<Weighing> weighings;
  const auto is_open = [](const Selection& selection) { return !selection.answer; };
  for (uint64_t step = 0; std::ranges::any_of(all, is_open); ++step) {
    agree(proposals, [&](size_t i) { return all[i].propose(Random(step)); });
    agree(weighings, [&](size_t i) { return all[i].weigh(proposals[i].pivot); });
    for_each([&](size_t i) { all[i].narrow(proposals[i].pivot, weighings[i]); });
  }
}

}  // namespace

std::vector<double> weighted_quantiles(std::span<const WeightedValues> sets, double alpha,
                                       const Team& team, ThreadPool& pool) {
  std::vector<Selection> all(sets.begin(), sets.end());
  size_t work = 0;
  for (const WeightedValues& set : sets) work += set.values.size();
  if (team.is_alone()) {  // each set to its end, while it is in cache
    pool.run(all.size(), 4 * work, [&](size_t i, size_t) {
      Selection own = all[i];
      solve({&own, 1}, alpha, team, [](const auto& task) { task(0); });
      all[i] = own;
    });
  } else {
    solve(all, alpha, team, [&](const auto& task) {
      pool.run(all.size(), work, [&](size_t i, size_t) { task(i); });
    });
  }
  std::vector<double> quantiles;
  for (const Selection& selection : all) quantiles.push_back(*selection.answer);
  return quantiles;
}

}  // namespace pyboost
