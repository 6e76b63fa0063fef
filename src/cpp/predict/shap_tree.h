// One tree's path-dependent SHAP values, for several rows side by side.
//
// On a leaf's path, player j's tests let through a share r of the training cover, and the row
// either meets them all (s = 1) or not (s = 0). With f(t) = r (1 - t) + s t, the leaf gives player
// i
//     value * integral from 0 to 1 of (s_i - r_i) / f_i * (the product of every player's f) dt,
// and a pair half the same with both players' factors. The integrand is a polynomial, so
// Gauss-Legendre quadrature is exact with half as many points as the path has players.
//
// The products pass down the tree and their sums over the leaves pass up. Each edge takes the
// change that it makes to its player's factor, and those changes add up to the factor at the leaf.
// An edge's numbers depend on a row only through s before and after it, so all the rows share them.
#pragma once

#include <array>
#include <span>
#include <utility>
#include <vector>

#include "model/forest.h"

namespace pyboost {

struct QuadraturePoint {
  double t, weight;
  double unmet;  // (s - r) / f when s = 0, which is -1 / (1 - t)
};

// A feature that the trees test: its place among a block's values, and who is credited for it.
struct ShapInput {
  uint32_t place = 0, player = 0;
  bool is_level = false;
};

// Covers that are missing or make no sense count as equal.
inline double share_of_cover(const Node& child, const Node& sibling) {
  const double share = child.cover / (child.cover + sibling.cover);
  return share >= 0 && share <= 1 ? share : 0.5;
}

PYBOOST_INLINE inline bool goes_right(const Tree& tree, const Node& node, bool is_level,
                                      double value) {
  const bool is_missing = value != value;
  if (!is_level) return (value > node.threshold) | (is_missing & !node.missing_left);
  if (is_missing) return !node.missing_left;
  const std::span<const uint64_t> words = tree.right_levels(node);
  const auto level = static_cast<size_t>(static_cast<int64_t>(value));
  return level / 64 < words.size() && words[level / 64] >> level % 64 & 1;
}

template <size_t Rows>
class ShapTree {
 public:
  struct alignas(Rows > 1 ? 64 : 8) Lanes : std::array<double, Rows> {};

  struct Task {
    const Tree& tree;
    size_t height;
    std::span<const QuadraturePoint> points;
    const ShapInput* inputs;  // by feature
    const Lanes* values;
    Lanes* by_player;  // to add to
    Lanes* by_pair;  // null, or a square of players; each pair's sum is spread over both its places
  };

  explicit ShapTree(size_t players) : latest_(players) {}

  // The tree must have a split.
  void add(const Task& task) {
    const size_t count = task.points.size(), room = (task.height + 1) * count;
    if (edges_.size() <= task.height) edges_.resize(task.height + 1);
    if (terms_.size() < room) terms_.resize(room), down_.resize(room), up_.resize(room);
    edges_[0] = {};
    edges_[0].is_met.fill(1);
    for (size_t q = 0; q < count; ++q) {
      terms_[q] = {};
      down_[q].fill(task.points[q].weight);
      up_[q].fill(0);
    }
    vectorized([&task, this]() PYBOOST_INLINE { walk(task); });
  }

 private:
  using Flags = std::array<int64_t, Rows>;  // as wide as a double, so that selections vectorise

  // The edge into the node at one depth of the path in hand. Depth 0 stands for no test at all.
  struct Edge {
    alignas(Lanes) Flags is_met, is_right;
    double share = 1;  // r
    double own_share = 1;
    uint32_t player = 0, earlier = 0;  // the depth of that player's edge before this one
    int32_t node = 0, sides_done = 0;
  };

  // An edge at one point. `met` is for rows with s = 1, and `lost` for those that it turns to 0.
  struct Term {
    double per_f = 1, factor = 0;  // 1 / f and (s - r) / f, for s = 1
    double met_ratio = 1, lost_ratio = 1, met_change = 0, lost_change = 0;
  };

  PYBOOST_INLINE void walk(const Task& task) {
    for (size_t depth = 0;;) {
      Edge& edge = edges_[depth];
      if (edge.sides_done == 0) test(task, edge);
      if (edge.sides_done < 2) {
        const Node& child = enter(task, depth + 1, edge.sides_done++);
        child.is_leaf() ? leave<true>(task, depth + 1) : descend(task, ++depth);
      } else if (depth > 0) {
        leave<false>(task, depth--);
      } else {
        return;
      }
    }
  }

  PYBOOST_INLINE static void test(const Task& task, Edge& edge) {
    const Node node = task.tree.nodes[edge.node];
    const ShapInput input = task.inputs[node.feature];
    const Lanes values = task.values[input.place];
    const auto send = [&](bool is_level) PYBOOST_INLINE {
      for (size_t i = 0; i < Rows; ++i)
        edge.is_right[i] = goes_right(task.tree, node, is_level, values[i]);
    };
    input.is_level ? send(true) : send(false);  // the loop for numbers then vectorises
  }

  PYBOOST_INLINE const Node& enter(const Task& task, size_t depth, int64_t is_right) {
    const Edge& above = edges_[depth - 1];
    const Node *nodes = task.tree.nodes.data(), &parent = nodes[above.node];
    Edge& edge = edges_[depth];
    edge.node = is_right ? parent.right : parent.left;
    edge.sides_done = 0;
    edge.player = task.inputs[parent.feature].player;
    edge.earlier = std::exchange(latest_[edge.player], depth);
    edge.own_share = share_of_cover(nodes[edge.node], nodes[is_right ? parent.left : parent.right]);
    const double r = edge.share = edges_[edge.earlier].share * edge.own_share;
    const Flags was_met = edges_[edge.earlier].is_met, sides = above.is_right;
    for (size_t i = 0; i < Rows; ++i) edge.is_met[i] = was_met[i] & (sides[i] ^ is_right ^ 1);

    const size_t count = task.points.size();
    for (size_t q = 0; q < count; ++q) {
      const QuadraturePoint point = task.points[q];
      const Term before = terms_[edge.earlier * count + q];
      const double unmet_f = r * (1 - point.t), f = unmet_f + point.t;
      const double per_f = 1 / f, factor = (1 - r) * per_f;
      terms_[depth * count + q] = {per_f,
                                   factor,
                                   f * before.per_f,
                                   unmet_f * before.per_f,
                                   factor - before.factor,
                                   point.unmet - before.factor};
    }
    return nodes[edge.node];
  }

  PYBOOST_INLINE static double pick(int64_t is_met, int64_t was_met, double met, double lost,
                                    double neither) {
    const double otherwise = was_met ? lost : neither;
    return is_met ? met : otherwise;
  }

  PYBOOST_INLINE void descend(const Task& task, size_t depth) {
    const Edge& edge = edges_[depth];
    const int64_t *is_met = edge.is_met.data(), *was_met = edges_[edge.earlier].is_met.data();
    const double share = edge.own_share;
    for (size_t count = task.points.size(), at = depth * count; at < (depth + 1) * count; ++at) {
      const Term term = terms_[at];
      const double* above = down_[at - count].data();
      double *product = down_[at].data(), *sum = up_[at].data();
      PYBOOST_INDEPENDENT
      for (size_t i = 0; i < Rows; ++i) {
        product[i] = above[i] * pick(is_met[i], was_met[i], term.met_ratio, term.lost_ratio, share);
        sum[i] = 0;
      }
    }
  }

  // Passes the edge's sums up, and credits its player.
  template <bool IsLeaf>
  PYBOOST_INLINE void leave(const Task& task, size_t depth) {
    const Edge& edge = edges_[depth];
    const int64_t *is_met = edge.is_met.data(), *was_met = edges_[edge.earlier].is_met.data();
    const double value = task.tree.scale * task.tree.nodes[edge.node].value;
    const double neither = value * edge.own_share;
    double* credit = task.by_player[edge.player].data();
    for (size_t count = task.points.size(), at = depth * count; at < (depth + 1) * count; ++at) {
      const Term term = terms_[at];
      const double met = value * term.met_ratio, lost = value * term.lost_ratio;
      const double* above = down_[at - count].data();
      double *own = up_[at].data(), *sum_above = up_[at - count].data();
      PYBOOST_INDEPENDENT
      for (size_t i = 0; i < Rows; ++i) {
        const double sum =
            IsLeaf ? above[i] * pick(is_met[i], was_met[i], met, lost, neither) : own[i];
        sum_above[i] += sum;
        own[i] = sum * pick(is_met[i], was_met[i], term.met_change, term.lost_change, 0);
        credit[i] += own[i];
      }
    }
    if (task.by_pair) credit_pairs(task, depth);
    latest_[edge.player] = edge.earlier;
  }

  // With each other player above. `up_` now holds the edge's credit at each point.
  PYBOOST_INLINE void credit_pairs(const Task& task, size_t depth) {
    const size_t count = task.points.size();
    for (size_t other = 1; other < depth; ++other) {
      const Edge& edge = edges_[other];
      if (latest_[edge.player] != other) continue;
      const int64_t* is_met = edge.is_met.data();
      double* credit = task.by_pair[edges_[depth].player * latest_.size() + edge.player].data();
      for (size_t q = 0; q < count; ++q) {
        const double met = terms_[other * count + q].factor, unmet = task.points[q].unmet;
        const double* own = up_[depth * count + q].data();
        PYBOOST_INDEPENDENT
        for (size_t i = 0; i < Rows; ++i) credit[i] += own[i] * (is_met[i] ? met : unmet);
      }
    }
  }

  std::vector<uint32_t> latest_;  // per player: the depth of its lowest edge on the path
  std::vector<Edge> edges_;
  // These have each depth's points together.
  std::vector<Term> terms_;
  std::vector<Lanes> down_, up_;
};

}  // namespace pyboost
