#include "grow/leaf_refit.h"

#include <utility>

namespace pyboost {

LeafRefit::LeafRefit(const Dataset& data, const Loss& loss, ThreadPool& pool)
    : data_(data),
      loss_(loss),
      pool_(pool),
      residuals_(loss.refits_leaves() ? data.rows() : 0),
      weights_(data.weights.values().empty() ? 0 : residuals_.size()) {}

std::vector<double> LeafRefit::steps(const Tree& tree, std::span<const uint32_t> leaf_of_row,
                                     std::span<const double> all_scores) {
  // A counting sort by leaf. It keeps the rows' order, so the parts do not affect the result.
  const size_t rows = data_.rows(), nodes = tree.nodes.size();
  const size_t parts = std::min(pool_.size(), ceil_div(rows, 8 * kChunkRows));
  const uint32_t* leaves = leaf_of_row.data();
  std::vector<std::vector<Row>> next(parts);
  pool_.run(parts, rows, [&](size_t part, size_t) {
    std::vector<Row> counts(nodes + 16);  // padded, to keep the threads' lines apart
    const Range own = Range{0, rows}.part(part, parts);
    for (size_t row = own.begin; row < own.end; ++row) ++counts[leaves[row]];
    next[part] = std::move(counts);
  });
  std::vector<Row> starts(nodes + 1);
  for (size_t node = 0; node < nodes; ++node) {
    Row& end = starts[node + 1] = starts[node];
    for (std::vector<Row>& part : next) end += std::exchange(part[node], end);
  }

  const double* y = data_.target(tree.output % loss_.targets()).data();
  const double *scores = all_scores.data() + tree.output * rows,
               *given = data_.weights.values().data();
  double *residuals = residuals_.data(), *weights = weights_.size() > 0 ? weights_.data() : nullptr;
  pool_.run(parts, rows, [&, y, scores, given, residuals, weights, leaves](size_t part, size_t) {
    Row* places = next[part].data();
    const Range own = Range{0, rows}.part(part, parts);
    for (size_t row = own.begin; row < own.end; ++row) {
      const Row place = places[leaves[row]]++;
      residuals[place] = y[row] - scores[row];
      if (weights) weights[place] = given[row];
    }
  });

  std::vector<WeightedValues> by_node;
  for (size_t node = 0; node < nodes; ++node) {
    const size_t first = starts[node], count = starts[node + 1] - first;
    by_node.push_back({{residuals + first, count},
                       weights ? std::span(weights + first, count) : std::span<double>{}});
  }
  return loss_.leaf_steps(tree.output, by_node, data_.team(), pool_);
}

}  // namespace pyboost
