#include "predict/scorer.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <stdexcept>

#include "runtime/numbers.h"

namespace pyboost {
namespace {

constexpr size_t kLanes = 8;  // rows that walk together
constexpr size_t kBlockRows = 128;
constexpr int kUnseenBit = 63;

uint64_t number_key(double value) { return std::isnan(value) ? UINT64_MAX : sort_key(value); }

uint64_t level_key(double level) {
  return uint64_t{1} << (level >= 0 && level < kUnseenBit ? static_cast<int>(level) : kUnseenBit);
}

}  // namespace

// One thread's keys for a block of rows.
class Scorer::Block {
 public:
  Block(const Scorer& scorer, const FeatureTable& input, size_t capacity)
      : scorer_(scorer),
        input_(input),
        stride_(std::max<size_t>(scorer.slot_features_.size(), 1)),
        keys_(capacity * stride_, number_key(0)) {
    for (const uint32_t feature : scorer.slot_features_) {
      if (!input.is_sparse(feature)) dense_features_.push_back(feature);
    }
  }

  const uint64_t* load(Range rows) {
    for (const uint32_t feature : dense_features_) load_dense(feature, rows);
    if (input_.table.has_sparse()) load_sparse(rows);
    return keys_.data();
  }

 private:
  void load_dense(size_t feature, Range rows) {
    std::array<double, kBlockRows> values;
    input_.read(feature, rows, values.data());
    const bool is_level = input_.features[feature].kind == FeatureKind::level;
    uint64_t* key = &keys_[scorer_.slots_[feature]];
    for (size_t i = 0, stride = stride_; i < rows.size(); ++i) {
      key[i * stride] = is_level ? level_key(values[i]) : number_key(values[i]);
    }
  }

  // Touches stored entries only, so the cost does not depend on the table's width.
  void load_sparse(Range rows) {
    for (const size_t place : stored_) keys_[place] = number_key(0);
    stored_.clear();
    for (size_t i = 0; i < rows.size(); ++i) {
      input_.table.for_each_stored(rows.begin + i, [&](size_t column, double value) {
        if (scorer_.slots_[column] == kUnused) return;
        stored_.push_back(i * stride_ + scorer_.slots_[column]);
        keys_[stored_.back()] = number_key(value);
      });
    }
  }

  const Scorer& scorer_;
  const FeatureTable& input_;
  size_t stride_;
  std::vector<uint64_t> keys_;
  std::vector<uint32_t> dense_features_;
  std::vector<size_t> stored_;
};

Scorer::Scorer(const Forest& forest, Range trees)
    : forest_(forest), slots_(forest.features.size(), kUnused) {
  if (trees.begin > trees.end || trees.end > forest.trees.size()) {
    throw std::invalid_argument("the model has no such trees");
  }
  for (size_t tree = trees.begin; tree < trees.end; ++tree) compile(forest.trees[tree]);
}

uint32_t Scorer::slot_of(size_t feature) {
  if (slots_[feature] == kUnused) {
    slots_[feature] = slot_features_.size();
    slot_features_.push_back(feature);
  }
  return slots_[feature];
}

void Scorer::compile(const Tree& tree) {
  if (steps_.size() + tree.nodes.size() > UINT32_MAX) {
    throw std::length_error("a model may have at most 2^32 - 1 nodes");
  }
  const auto root = static_cast<uint32_t>(steps_.size());
  std::vector<uint32_t> depths(tree.nodes.size());
  for (uint32_t index = 0; index < tree.nodes.size(); ++index) {
    const Node& node = tree.nodes[index];
    values_.push_back(tree.scale * node.value);
    Step& step = steps_.emplace_back();
    if (node.is_leaf()) {
      step.next[0] = step.next[1] = root + index;
      continue;
    }
    depths[node.left] = depths[node.right] = depths[index] + 1;
    step.slot = slot_of(node.feature);
    step.next[0] = root + node.left;
    step.next[1] = root + node.right;
    if (forest_.features[node.feature].kind == FeatureKind::level) {
      step.mask = node.right_levels | uint64_t{!node.missing_left} << kUnseenBit;
    } else {
      step.mask = UINT64_MAX;
      step.wrap = node.missing_left != 0;
      step.threshold = sort_key(node.threshold) + step.wrap;
    }
  }
  walks_.push_back({root, std::ranges::max(depths), static_cast<uint32_t>(tree.output)});
}

void Scorer::walk(const Walk& tree, const uint64_t* keys, size_t rows, double* scores) const {
  const size_t stride = std::max<size_t>(slot_features_.size(), 1), outputs = forest_.outputs();
  const Step* steps = steps_.data();
  const auto advance = [&](uint32_t at, size_t row) {
    const Step& step = steps[at];
    return step.next[((keys[row * stride + step.slot] + step.wrap) & step.mask) > step.threshold];
  };
  scores += tree.output;

  size_t row = 0;
  for (; row + kLanes <= rows; row += kLanes) {
    std::array<uint32_t, kLanes> at;
    at.fill(tree.root);
    for (uint32_t depth = 1; depth <= tree.depth; ++depth) {
#pragma GCC unroll 8
      for (size_t lane = 0; lane < kLanes; ++lane) at[lane] = advance(at[lane], row + lane);
      // In a deep, lopsided tree most rows arrive early.
      const auto arrived = [&](uint32_t index) { return steps[index].next[0] == index; };
      if (depth % 8 == 0 && std::ranges::all_of(at, arrived)) break;
    }
    for (size_t lane = 0; lane < kLanes; ++lane) {
      scores[(row + lane) * outputs] += values_[at[lane]];
    }
  }
  for (; row < rows; ++row) {
    uint32_t at = tree.root;
    for (uint32_t depth = 0; depth < tree.depth; ++depth) at = advance(at, row);
    scores[row * outputs] += values_[at];
  }
}

void Scorer::add_to(const Table& table, std::span<double> scores, ThreadPool& pool) const {
  check_columns(table, forest_.features, forest_.width);
  if (scores.size() != table.rows() * forest_.outputs()) {
    throw std::invalid_argument("scores must hold one value per row and output");
  }
  const FeatureTable input{table, forest_.features};
  std::vector<std::optional<Block>> blocks(pool.size());
  // Counted low, because the pool's threads must first be started.
  const size_t work_per_row = (walks_.size() + slot_features_.size()) / 4 + 1;
  pool.run_chunks(table.rows(), kBlockRows, work_per_row, [&](Range rows, size_t worker) {
    if (!blocks[worker]) blocks[worker].emplace(*this, input, std::min(kBlockRows, table.rows()));
    const uint64_t* keys = blocks[worker]->load(rows);
    for (const Walk& tree : walks_) {
      walk(tree, keys, rows.size(), &scores[rows.begin * forest_.outputs()]);
    }
  });
}

}  // namespace pyboost
