#include "predict/shap_row.h"

namespace pyboost {

std::vector<Fork> list_forks(const Tree& tree, std::span<const ShapInput> inputs,
                             std::span<int32_t> latest) {
  struct Visit {
    int32_t node;  // -1 only to set `latest`
    uint32_t player;
    int32_t latest;
  };
  std::vector<Fork> forks;
  if (tree.nodes[0].is_leaf()) return forks;
  forks.reserve(tree.nodes.size() / 2);
  std::vector<double> path_shares(tree.nodes.size(), 1);
  for (std::vector<Visit> pending{{0, 0, 0}}; !pending.empty();) {
    const Visit visit = pending.back();
    pending.pop_back();
    latest[visit.player] = visit.latest;
    if (visit.node < 0 || tree.nodes[visit.node].is_leaf()) continue;

    const Node& node = tree.nodes[visit.node];
    const ShapInput input = inputs[node.feature];
    const int32_t earlier = latest[input.player];
    Fork fork{visit.node, earlier, input, path_shares[earlier], {node.left, node.right}, {}, {}};
    pending.push_back({-1, input.player, earlier});
    for (const size_t side : {0, 1}) {
      const int32_t index = fork.children[side];
      const Node& child = tree.nodes[index];
      fork.shares[side] = share_of_cover(child, tree.nodes[fork.children[1 - side]]);
      fork.values[side] = child.is_leaf() ? tree.scale * child.value : 1;
      path_shares[index] = fork.earlier_share * fork.shares[side];
      pending.push_back({index, input.player, index});
    }
    forks.push_back(fork);
  }
  return forks;
}

void ShapRow::add_points(const Tree& tree, std::span<const Fork> forks,
                         std::span<const QuadraturePoint> points, const double* values) {
  vectorized([=, &tree, credits = credits_.data(), products = products_.data(),
              terms = terms_.data(), term_of = term_of_.data(),
              sides = sides_.data()]() PYBOOST_INLINE {
    constexpr uint32_t kUnmet = 0, kUntested = 1;
    Points t, unmet;
    for (size_t i = 0; i < kWidth; ++i) {
      const QuadraturePoint& point = points[std::min(i, points.size() - 1)];
      t[i] = point.t, unmet[i] = point.unmet;
      products[0].at[i] = i < points.size() ? point.weight : 0;
    }
    // Once s is 0, only a child's own share matters, so r can be taken as 1.
    terms[kUnmet] = {-unmet, unmet};
    terms[kUntested] = {Points{} + 1, Points{}};
    term_of[0] = kUntested;

    for (size_t index = 0; index < forks.size(); ++index) {
      const Fork& fork = forks[index];
      const size_t taken = sides[index] =
          goes_right(tree, tree.nodes[fork.node], fork.input.is_level, values[fork.input.place]);
      const uint32_t before = term_of[fork.earlier];
      const bool was_met = before != kUnmet;
      const double r = std::array{1.0, fork.earlier_share}[was_met], s = was_met;
      const double r_taken = r * fork.shares[taken];
      const Points base = products[fork.node].at * terms[before].per_f, rest = 1 - t;
      const Points per_f = 1 / (r_taken * rest + t);
      terms[index + 2] = {per_f, (1 - r_taken) * per_f};
      products[fork.children[taken]].at = base * (r_taken * rest + s * t);
      products[fork.children[1 - taken]].at = base * (r * fork.shares[1 - taken] * rest);
      term_of[fork.children[taken]] = (index + 2) * was_met;
      term_of[fork.children[1 - taken]] = kUnmet;
    }
    for (size_t index = forks.size(); index-- > 0;) {
      const Fork& fork = forks[index];
      const size_t taken = sides[index];
      const Points kept = products[fork.children[taken]].at * fork.values[taken];
      const Points lost = products[fork.children[1 - taken]].at * fork.values[1 - taken];
      const Points before = terms[term_of[fork.earlier]].factor;
      const Points after = terms[term_of[fork.children[taken]]].factor;
      products[fork.node].at = kept + lost;
      credits[fork.input.player].at += kept * (after - before) + lost * (unmet - before);
    }
  });
}

void ShapRow::add(const Tree& tree, std::span<const Fork> forks,
                  std::span<const QuadraturePoint> points, const double* values) {
  if (products_.size() < tree.nodes.size()) {
    products_.resize(tree.nodes.size());
    term_of_.resize(tree.nodes.size());
    terms_.resize(forks.size() + 2);
    sides_.resize(forks.size());
  }
  for (size_t first = 0; first < points.size(); first += kWidth) {
    add_points(tree, forks, points.subspan(first, std::min(kWidth, points.size() - first)), values);
  }
}

double ShapRow::take_credit(size_t player) {
  double sum = 0;
  for (size_t i = 0; i < kWidth; ++i) sum += credits_[player].at[i];
  credits_[player] = {};
  return sum;
}

}  // namespace pyboost
