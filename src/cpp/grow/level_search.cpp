#include "grow/level_search.h"

namespace pyboost {

LevelSearch::LevelSearch(std::span<const Feature> features, std::span<const PickedBlock> layouts,
                         bool is_wide, const Penalties& penalties, ThreadPool& pool)
    : features_(features), is_wide_(is_wide), penalties_(penalties), pool_(pool) {
  for (const PickedBlock& layout : layouts) {
    for (const FeatureBlock::Member& member : layout.members) {
      candidates_.push_back({&member, layout.block->first_cell + member.first_cell});
    }
  }
  std::ranges::sort(candidates_, {},
                    [](const Candidate& candidate) { return candidate.member->feature; });
}

template <class Width>
void LevelSearch::meet_root(Candidate& candidate, const SearchNode& root) const {
  const auto* running = cells_at<Width>(root.histogram, candidate.first_cell);
  size_t cuts = candidate.member->value_bins;
  LevelCells<Width> in_order;
  if (features_[candidate.member->feature].kind == FeatureKind::level) {
    candidate.order = LevelOrder::of<Width>(running, cuts, penalties_.lambda);
    in_order = candidate.order.running_totals<Width>(running);
    running = in_order.data(), cuts = candidate.order.size;
  }
  candidate.gains.resize(cuts * (Width::unpack(running[cuts - 1]).h < root.total.h ? 2 : 1));
  while (candidate.middle_cut < cuts &&
         2 * Width::unpack(running[candidate.middle_cut]).h < root.total.h) {
    ++candidate.middle_cut;
  }
}

template <class Width>
void LevelSearch::add(Candidate& candidate, const SearchNode& node) const {
  const FeatureBlock::Member& member = *candidate.member;
  const auto* running = cells_at<Width>(node.histogram, candidate.first_cell);
  if (is_spent<Width>(member, running)) return;
  if (node.id == 0) meet_root<Width>(candidate, node);
  const Feature& feature = features_[member.feature];
  if (!node.may_test(feature.column)) return;

  const SplitScan<Width> scan(penalties_, node.total, node.bounds, node.random);
  if (feature.kind == FeatureKind::level) {
    const LevelCells<Width> in_order = candidate.order.running_totals<Width>(running);
    return scan.add_gains(0, in_order.data(), {}, candidate.gains);
  }
  const size_t cuts = member.value_bins;
  const int direction = penalties_.settings.direction(feature.column);
  const Sums missing = node.total - Width::unpack(running[cuts - 1]);
  for (size_t first = 0; first < candidate.gains.size(); first += cuts) {
    scan.add_gains(direction, running, first > 0 ? missing : Sums{},
                   {&candidate.gains[first], cuts});
  }
}

void LevelSearch::add(std::span<const SearchNode* const> nodes) {
  // A feature takes its nodes in order, so the sums do not depend on the threads.
  pool_.run_chunks(candidates_.size(), 2, 256 * nodes.size(), [&](Range some, size_t) {
    for (const SearchNode* node : nodes) {
      for (Candidate& candidate : std::span(candidates_).subspan(some.begin, some.size())) {
        is_wide_ ? add<Wide>(candidate, *node) : add<Narrow>(candidate, *node);
      }
    }
  });
}

size_t LevelSearch::draw_cut(const Candidate& candidate, Random random) const {
  const CutNoise::Draw noise = penalties_.noise->draw(candidate.member->feature, random);
  const size_t bins = candidate.member->value_bins;
  return vectorized([=, gains = std::span(candidate.gains),
                     scale = penalties_.temperature / 2]() PYBOOST_INLINE {
    std::array<int64_t, 512> keys;  // the bits of positive doubles, which sort as they do
    int64_t top = 0;
    for (size_t first = 0; first < gains.size(); first += bins) {
      for (size_t cut = 0, end = std::min(bins, gains.size()); cut < end; ++cut) {
        const double gain = gains[first + cut];
        keys[first + cut] = std::bit_cast<int64_t>(gain + scale * noise[cut]) & -int64_t{gain > 0};
        top = std::max(top, keys[first + cut]);
      }
    }
    return static_cast<size_t>(std::ranges::find(keys, top) - keys.begin());
  });
}

std::pair<Split, double> LevelSearch::take_best(Random random) {
  Split best;
  double best_gain = 0;
  for (Candidate& candidate : candidates_) {
    std::vector<double>& gains = candidate.gains;
    if (gains.empty()) continue;
    const auto top = penalties_.noise ? gains.begin() + draw_cut(candidate, random)
                                      : std::ranges::max_element(gains);
    if (*top > best_gain) {
      best_gain = *top;
      const size_t bins = candidate.member->value_bins, place = top - gains.begin();
      best = {.feature = static_cast<int32_t>(candidate.member->feature), .left = {}};
      best.missing_left = gains.size() > bins ? place >= bins : place >= candidate.middle_cut;
      // Across a gap with no rows, the threshold goes midway.
      size_t cut = place % bins, next = cut + 1;
      while (!penalties_.noise && next < std::min(bins, gains.size()) && top[next - cut] == *top)
        ++next;
      best.last_left_bin = next == bins ? bins - 1 : (cut + next - 1) / 2;
      if (candidate.order.size > 0) {
        best.right_levels = candidate.order.right_levels(cut, best.missing_left, bins);
      }
    }
    std::ranges::fill(gains, 0);
  }
  return {best, penalties_.in_loss_units(best_gain)};
}

}  // namespace pyboost
