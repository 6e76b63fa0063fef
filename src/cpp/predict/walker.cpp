#include "predict/walker.h"

#include <array>
#include <stdexcept>

#include "runtime/buffer.h"

namespace pyboost {
namespace {

constexpr size_t kLanes = 32;  // walks that go side by side

}  // namespace

inline void Walker::write_keys(size_t feature, double value, uint64_t* row_keys) const {
  uint64_t* keys = row_keys + first_keys_[feature];
  const bool is_missing = std::isnan(value);
  if (forest_.features[feature].kind == FeatureKind::level) {
    keys[0] = is_missing ? 0 : static_cast<int64_t>(value) + 64;
  } else {
    keys[0] = is_missing ? UINT64_MAX : sort_key(value);
    keys[1] = is_missing ? 0 : keys[0];
  }
}

// Takes each lane from its step in `at` to a leaf.
template <class KeysOf>
void Walker::walk(uint32_t* at, size_t lanes, uint32_t height, const KeysOf& keys_of) const {
  const Step* steps = steps_.data();
  const uint64_t* level_bits = level_bits_.data();
  const bool has_levels = level_bits_.size() > 1;
  for (uint32_t depth = 1; depth <= height; ++depth) {
    if (has_levels) {
      for (size_t lane = 0; lane < lanes; ++lane) {
        const Step& step = steps[at[lane]];
        const uint64_t key = keys_of(lane)[step.key & ~kLevelFlag];
        const uint64_t if_level = 0 - uint64_t{step.key / kLevelFlag}, set = step.test & if_level;
        const uint64_t bit = std::min(key, set & UINT32_MAX);
        const uint64_t is_in = level_bits[(set >> 32) + bit / 64] >> bit % 64 & 1;
        at[lane] = step.next + (is_in | (key > (step.test | if_level)));
      }
    } else {
#pragma GCC unroll 4
      for (size_t lane = 0; lane < lanes; ++lane) {
        const Step& step = steps[at[lane]];
        at[lane] = step.next + (keys_of(lane)[step.key] > step.test);
      }
    }
    // In a deep, lopsided tree most walks arrive early.
    const auto arrived = [&](uint32_t index) { return steps[index].next == index; };
    if (depth >= 12 && depth % 2 == 0 && std::all_of(at, at + lanes, arrived)) break;
  }
}

void Walker::add_across_trees(const uint64_t* keys, Range trees, ByOutput<double> scores) const {
  for (size_t first = trees.begin; first < trees.end; first += kLanes) {
    const auto walks = std::span(walks_).subspan(first, std::min(kLanes, trees.end - first));
    std::array<uint32_t, kLanes> at;
    uint32_t height = 0;
    for (size_t lane = 0; lane < walks.size(); ++lane) {
      at[lane] = walks[lane].root;
      height = std::max(height, walks[lane].height);
    }
    walk(at.data(), walks.size(), height, [=](size_t) { return keys; });
    if (forest_.outputs() > 1) {
      for (size_t lane = 0; lane < walks.size(); ++lane) {
        *scores[walks[lane].output] += values_[at[lane]];
      }
      continue;
    }
    double score = *scores[0];  // in a register, each addition waits far less for the last
    for (size_t lane = 0; lane < walks.size(); ++lane) score += values_[at[lane]];
    *scores[0] = score;
  }
}

void Walker::add_row(const double* row, double* scores) const {
  std::array<uint64_t, 1024> few;
  std::vector<uint64_t> many(key_count() > few.size() ? key_count() : 0);
  uint64_t* keys = many.empty() ? few.data() : many.data();
  keys[0] = 0;  // which leaves read
  for (const uint32_t index : inputs_) {
    write_keys(index, forest_.features[index].of_row(row), keys);
  }
  add_across_trees(keys, {0, walks_.size()}, {scores, 1});
}

class Walker::Block : public BlockScorer {
 public:
  Block(const Walker& walker, const FeatureTable& input)
      : walker_(walker),
        input_(input),
        stride_(walker.key_count()),
        keys_(std::min(kBlockRows, input.rows()) * stride_) {
    for (const uint32_t feature : walker.inputs_) {
      if (!input.is_sparse(feature)) {
        dense_features_.push_back(feature);
        continue;
      }
      for (size_t row = 0; row * stride_ < keys_.size(); ++row) clear(row, feature);
    }
  }

  void load(Range rows) override {
    rows_ = rows.size();
    std::array<double, kBlockRows> values;
    for (const uint32_t feature : dense_features_) {
      input_.read(feature, rows, values.data());
      for (size_t row = 0; row < rows_; ++row) write(row, feature, values[row]);
    }
    if (input_.table.has_sparse()) load_sparse(rows);
  }

  void add(Range trees, ByOutput<double> scores) override {
    if (rows_ < kLanes / 2) {
      for (size_t row = 0; row < rows_; ++row) {
        walker_.add_across_trees(&keys_[row * stride_], trees, {scores.data + row, scores.stride});
      }
      return;
    }
    for (size_t tree = trees.begin; tree < trees.end; ++tree) {
      double* sums = scores[walker_.walks_[tree].output];
      walk_rows(tree, [&](size_t row, uint32_t step) { sums[row] += walker_.values_[step]; });
    }
  }

  void find_leaves(size_t tree, int32_t* nodes) override {
    walk_rows(tree, [&](size_t row, uint32_t step) { nodes[row] = walker_.nodes_[step]; });
  }

 private:
  void write(size_t row, size_t feature, double value) {
    walker_.write_keys(feature, value, &keys_[row * stride_]);
  }

  void clear(size_t row, size_t feature) {
    write(row, feature, input_.features[feature].of(input_.table.absent()));
  }

  // Touches stored entries only, so the cost does not depend on the table's width.
  void load_sparse(Range rows) {
    for (const auto& [row, feature] : stored_) clear(row, feature);
    stored_.clear();
    for (size_t row = 0; row < rows_; ++row) {
      input_.table.for_each_stored(rows.begin + row, [&](size_t column, double cell) {
        if (walker_.first_keys_[column] == kUnused) return;
        stored_.emplace_back(row, column);
        write(row, column, input_.features[column].of(cell));
      });
    }
  }

  template <class Arrive>
  void walk_rows(size_t tree, const Arrive& arrive) const {
    for (size_t first = 0; first < rows_; first += kLanes) {
      const size_t lanes = std::min(kLanes, rows_ - first);
      std::array<uint32_t, kLanes> at;
      at.fill(walker_.walks_[tree].root);
      walker_.walk(at.data(), lanes, walker_.walks_[tree].height,
                   [keys = &keys_[first * stride_], stride = stride_](size_t lane) {
                     return keys + lane * stride;
                   });
      for (size_t lane = 0; lane < lanes; ++lane) arrive(first + lane, at[lane]);
    }
  }

  const Walker& walker_;
  const FeatureTable& input_;
  size_t stride_, rows_ = 0;
  std::vector<uint64_t> keys_;
  std::vector<uint32_t> dense_features_;
  std::vector<std::pair<uint32_t, uint32_t>> stored_;
};

Walker::Walker(const Forest& forest, Range trees)
    : forest_(forest), first_keys_(forest.features.size(), kUnused) {
  size_t nodes = 0;
  for (size_t tree = trees.begin; tree < trees.end; ++tree)
    nodes += forest.trees[tree].nodes.size();
  if (nodes > INT32_MAX) throw std::length_error("a model may have at most 2^31 - 1 nodes");
  steps_.reserve(nodes);
  values_.reserve(nodes);
  nodes_.reserve(nodes);
  for (size_t tree = trees.begin; tree < trees.end; ++tree) compile(forest.trees[tree]);
}

std::unique_ptr<BlockScorer> Walker::block_scorer(const FeatureTable& input) const {
  return std::make_unique<Block>(*this, input);
}

uint32_t Walker::first_key(size_t feature) {
  if (first_keys_[feature] == kUnused) {
    first_keys_[feature] = 2 * inputs_.size();
    inputs_.push_back(feature);
  }
  return first_keys_[feature];
}

// A word for the missing value's key, the tree's own words, and one for the levels past them.
uint64_t Walker::compile_levels(const Tree& tree, const Node& node) {
  const std::span<const uint64_t> words = tree.right_levels(node);
  const uint64_t start = level_bits_.size();
  if (start > INT32_MAX || words.size() > INT32_MAX / 64) {
    throw std::length_error("the model's sets of levels are too large");
  }
  level_bits_.push_back(!node.missing_left);
  level_bits_.insert(level_bits_.end(), words.begin(), words.end());
  level_bits_.push_back(0);
  return start << 32 | (words.size() + 1) * 64;
}

// Lays the nodes out level by level, so that two children are neighbours.
void Walker::compile(const Tree& tree) {
  const auto root = static_cast<uint32_t>(steps_.size());
  nodes_.push_back(0);
  for (uint32_t index = root; index < nodes_.size(); ++index) {
    const Node& node = tree.nodes[nodes_[index]];
    values_.push_back(tree.scale * node.value);
    Step& step = steps_.emplace_back(Step{.next = index});
    if (node.is_leaf()) continue;
    step.next = nodes_.size();
    nodes_.insert(nodes_.end(), {node.left, node.right});
    if (forest_.features[node.feature].kind == FeatureKind::level) {
      step.key = first_key(node.feature) | kLevelFlag;
      step.test = compile_levels(tree, node);
    } else {
      step.key = first_key(node.feature) + (node.missing_left != 0);
      step.test = sort_key(node.threshold);
    }
  }
  walks_.push_back({root, tree.height(), static_cast<uint32_t>(tree.output)});
  steps_per_row_ +=
      1 + std::min<size_t>(walks_.back().height, 2 * std::bit_width(tree.nodes.size()));
}

}  // namespace pyboost
