// The one model type: every trainer produces a Forest, and everything else reads one.
// A row's score for an output is its start value plus what that output's trees add, in order.
#pragma once

#include <vector>

#include "data/feature.h"
#include "model/tree.h"

namespace pyboost {

struct Forest {
  size_t width = 0;  // columns of the input table
  std::vector<Feature> features;
  std::vector<double> start;  // one per output
  std::vector<Tree> trees;
  size_t parallel_trees = 1;  // how many each output has in a round

  size_t outputs() const { return start.size(); }
  size_t round_size() const { return outputs() * parallel_trees; }
  size_t rounds() const { return trees.size() / round_size(); }

  size_t node_count() const;

  // Takes in the features of another table with these columns, and returns the place of each. One
  // that the forest has already is not added again.
  std::vector<int32_t> take_in(std::span<const Feature> others);

  // Throws unless the forest is safe to score. For forests that come from outside a trainer.
  void check() const;

  // The features that read two columns.
  std::vector<uint32_t> pair_features() const;

  // For each input column, the sum of a field over its splits, or with no field, their number. A
  // pair's columns get half each.
  std::vector<double> sum_by_column(double Node::* field) const;
};

// Throws std::invalid_argument, saying that the model is damaged, unless `holds`.
void require_sound(bool holds, const char* problem);

}  // namespace pyboost
