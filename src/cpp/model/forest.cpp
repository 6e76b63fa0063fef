#include "model/forest.h"

#include <map>
#include <stdexcept>
#include <string>
#include <utility>

namespace pyboost {
namespace {

bool is_finite(double value) { return std::isfinite(value); }

void check_feature(const Feature& feature, size_t index, size_t width) {
  const bool is_number = feature.kind == FeatureKind::number;
  require_sound(index < width ? feature.column == index : feature.column < width && !is_number,
                "a feature reads the wrong column");
  require_sound(feature.kind <= FeatureKind::count, "a feature is of no known kind");
  require_sound(is_number == feature.by_level.empty(), "a feature's levels do not suit its kind");
  require_sound(!std::isnan(feature.missing_from) && !std::isnan(feature.missing_to),
                "a feature's missing range is not a range");
  if (const LevelPairs* pairs = feature.pairs.get()) {
    require_sound(index >= width && feature.kind >= FeatureKind::target_mean &&
                      pairs->columns.first == feature.column && pairs->columns.second < width &&
                      pairs->columns.second != feature.column &&
                      feature.by_level.size() == pairs->seconds.size() + 1,
                  "a pair does not suit its feature");
  }
  const auto is_level = [&](double level) {
    return std::isnan(level) ||
           (level >= 0 && level < static_cast<double>(feature.by_level.size()));
  };
  require_sound(
      feature.kind != FeatureKind::level || std::ranges::all_of(feature.by_level, is_level),
      "a level is out of range");
}

void check_tree(const Tree& tree, const Forest& forest) {
  require_sound(static_cast<size_t>(tree.output) < forest.outputs(), "a tree has no output");
  require_sound(!tree.nodes.empty(), "a tree is empty");
  std::vector<bool> has_parent(tree.nodes.size()), is_taken(tree.level_sets.size());
  for (size_t index = 0; index < tree.nodes.size(); ++index) {
    const Node& node = tree.nodes[index];
    require_sound(index == 0 || has_parent[index], "the nodes do not form a tree");
    require_sound(is_finite(tree.scale * node.value), "a node's value is not finite");
    if (node.is_leaf()) continue;
    require_sound(std::cmp_less(node.feature, forest.features.size()), "a split has no feature");
    require_sound(!std::isnan(node.threshold), "a threshold is not a number");
    if (forest.features[node.feature].kind == FeatureKind::level && !is_taken.empty()) {
      require_sound(node.right_levels < is_taken.size() && !is_taken[node.right_levels],
                    "a split has no set of levels of its own");
      is_taken[node.right_levels] = true;
    }
    for (const int32_t child : {node.left, node.right}) {
      require_sound(std::cmp_greater(child, index) && std::cmp_less(child, tree.nodes.size()) &&
                        !has_parent[child],
                    "the nodes do not form a tree");
      has_parent[child] = true;
    }
  }
}

}  // namespace

void require_sound(bool holds, const char* problem) {
  if (!holds) throw std::invalid_argument(std::string("the model is damaged: ") + problem);
}

void Forest::check() const {
  require_sound(outputs() > 0 && std::ranges::all_of(start, is_finite), "it has no finite start");
  require_sound(width > 0 && features.size() >= width, "a column has no feature");
  require_sound(
      parallel_trees > 0 && parallel_trees <= INT32_MAX && trees.size() % round_size() == 0,
      "its trees do not make whole rounds");
  for (size_t index = 0; index < features.size(); ++index) {
    check_feature(features[index], index, width);
  }
  for (const Tree& tree : trees) check_tree(tree, *this);
}

size_t Forest::node_count() const {
  size_t count = 0;
  for (const Tree& tree : trees) count += tree.nodes.size();
  return count;
}

std::vector<int32_t> Forest::take_in(std::span<const Feature> others) {
  std::multimap<uint32_t, int32_t> derived;  // by column
  for (size_t index = width; index < features.size(); ++index)
    derived.emplace(features[index].column, index);
  std::vector<int32_t> places;
  for (const Feature& feature : others) {
    const auto is_same = [&](int32_t place) {
      const Feature& own = features[place];
      return own.kind == feature.kind && own.output == feature.output &&
             (own.pairs && feature.pairs ? *own.pairs == *feature.pairs
                                         : own.pairs == feature.pairs) &&
             std::ranges::equal(own.by_level, feature.by_level, [](double a, double b) {
               return a == b || (std::isnan(a) && std::isnan(b));
             });
    };
    int32_t place = is_same(feature.column) ? feature.column : features.size();
    for (auto [entry, end] = derived.equal_range(feature.column); entry != end; ++entry) {
      if (is_same(entry->second)) place = entry->second;
    }
    if (std::cmp_equal(place, features.size())) features.push_back(feature);
    places.push_back(place);
  }
  return places;
}

std::vector<uint32_t> Forest::pair_features() const {
  std::vector<uint32_t> indices;
  for (size_t index = width; index < features.size(); ++index) {
    if (features[index].pairs) indices.push_back(index);
  }
  return indices;
}

std::vector<double> Forest::sum_by_column(double Node::* field) const {
  std::vector<double> sums(width);
  for (const Tree& tree : trees) {
    for (const Node& node : tree.nodes) {
      if (node.is_leaf()) continue;
      const double amount = field ? node.*field : 1;
      if (std::cmp_less(node.feature, width)) {  // the first features are the columns themselves
        sums[node.feature] += amount;
      } else if (const Feature& feature = features[node.feature]; feature.pairs) {
        sums[feature.column] += amount / 2;
        sums[feature.pairs->columns.second] += amount / 2;
      } else {
        sums[feature.column] += amount;
      }
    }
  }
  return sums;
}

}  // namespace pyboost
