#include "grow/linear_start.h"

namespace pyboost {
namespace {

// A balanced tree that gives each bin its value.
class Staircase {
 public:
  Staircase(const Effect& effect, FeatureKind kind, const Cuts& cuts, GrownTree& grown)
      : effect_(effect), kind_(kind), cuts_(cuts), grown_(grown) {}

  void build() {
    std::vector<uint32_t> bins;
    for (uint32_t bin = 0; bin < effect_.values.size(); ++bin) {
      if (effect_.covers[bin] > 0) bins.push_back(bin);
    }
    if (kind_ == FeatureKind::level) {
      std::ranges::stable_sort(bins, {}, [&](uint32_t bin) { return effect_.values[bin]; });
    }
    if (!bins.empty()) divide(0, bins);
  }

 private:
  double cover(std::span<const uint32_t> bins) const {
    return sum_in_lanes(bins.size(), [&](size_t i) { return effect_.covers[bins[i]]; });
  }

  // How many of the bins go left, or 0 if they all have one value.
  size_t middle(std::span<const uint32_t> bins) const {
    if (bins.back() == cuts_.missing_bin()) return bins.size() - 1;
    std::vector<size_t> steps;
    for (size_t i = 1; i < bins.size(); ++i) {
      if (effect_.values[bins[i]] != effect_.values[bins[i - 1]]) steps.push_back(i);
    }
    return steps.empty() ? 0 : steps[steps.size() / 2];
  }

  Split split_between(std::span<const uint32_t> left, std::span<const uint32_t> right) const {
    Split split{.feature = static_cast<int32_t>(effect_.feature), .left = {}};
    const bool parts_missing = right.front() == cuts_.missing_bin();
    split.missing_left = !parts_missing && cover(left) >= cover(right);
    if (kind_ != FeatureKind::level) {
      split.last_left_bin = parts_missing ? cuts_.value_bins() - 1 : left.back();
      return split;
    }
    uint64_t lighter = 0;
    for (const uint32_t bin : split.missing_left ? right : left) lighter |= uint64_t{1} << bin;
    const uint64_t all = (uint64_t{1} << cuts_.value_bins()) - 1;
    split.right_levels = split.missing_left ? lighter : all & ~lighter;
    return split;
  }

  void divide(uint32_t index, std::span<const uint32_t> bins) {
    std::vector<Node>& nodes = grown_.tree.nodes;
    nodes[index].cover = cover(bins);
    nodes[index].value = effect_.values[bins.front()];
    grown_.rules[index].node = index;
    const size_t count = middle(bins);
    if (count == 0) return;

    const Split split = split_between(bins.first(count), bins.subspan(count));
    const auto first = static_cast<uint32_t>(nodes.size());
    set_test(grown_.tree.branch(index, effect_.feature), split, kind_, cuts_);
    grown_.rules.resize(nodes.size());
    set_test(grown_.rules[index], split, kind_, cuts_);
    grown_.rules[index].left = first;
    divide(first, bins.first(count));
    divide(first + 1, bins.subspan(count));

    // The gain is what the split would have, were these values the Newton steps of its sides.
    const Node &left = nodes[first], &right = nodes[first + 1];
    const double share = right.cover / nodes[index].cover, rise = right.value - left.value;
    nodes[index].value = left.value + rise * share;
    nodes[index].gain = left.cover * share * rise * rise / 2;
  }

  const Effect& effect_;
  FeatureKind kind_;
  const Cuts& cuts_;
  GrownTree& grown_;
};

}  // namespace

void LinearStart::fit(const Settings& settings, const Loss& loss, const Dataset& data,
                      std::span<const double> scores) {
  effects_ = fit_linear(settings, loss, data, binned_, scores, pool_);
  for (const std::vector<Effect>& effects : effects_) rounds_ = std::max(rounds_, effects.size());
}

void LinearStart::emit(size_t round, double learning_rate,
                       const RoundGrower::Receiver& receive) const {
  const double rate = std::clamp(learning_rate, 1e-3, 1.0), repeats = 1 / (rate * (2 - rate));
  RowPartition partition(binned_.columns, pool_);
  Buffer<uint32_t> leaf_of_row(binned_.columns.rows());
  for (int32_t output = 0; const std::vector<Effect>& effects : effects_) {
    GrownTree grown;
    grown.tree.nodes.resize(1);
    grown.tree.output = output++;
    grown.rules.resize(1);
    if (round < effects.size()) {
      const uint32_t feature = effects[round].feature;
      Staircase(effects[round], binned_.features[feature].kind, binned_.cuts[feature], grown)
          .build();
    }
    for (Node& node : grown.tree.nodes) node.gain *= repeats;
    partition.reset();
    partition.finish(grown.rules, leaf_of_row.span());
    receive(grown, leaf_of_row.span());
  }
}

}  // namespace pyboost
