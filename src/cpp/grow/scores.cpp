#include "grow/scores.h"

#include <array>

namespace pyboost {

Scores::Scores(const Dataset& data, std::span<const double> start, ThreadPool& pool)
    : data_(data), values_(start.size() * data.rows()) {
  data.fill_scores(start, values_.data(), pool);
}

Scores::Scores(const Scores& other) : data_(other.data_), values_(other.values_.size()) {
  std::ranges::copy(other.values(), values_.data());
}

void Scores::add(const Tree& tree, std::span<const uint32_t> leaf_of_row, ThreadPool& pool) {
  double* scores = &values_[tree.output * data_.rows()];
  const uint32_t* leaves = leaf_of_row.data();
  const double scale = tree.scale;
  const Node* nodes = tree.nodes.data();
  pool.run_chunks(data_.rows(), 4 * kChunkRows, 1, [=](Range rows, size_t) {
#pragma GCC unroll 4
    for (size_t row = rows.begin; row < rows.end; ++row)
      scores[row] += scale * nodes[leaves[row]].value;
  });
}

std::vector<double> Scores::loss_changes(const Tree& tree, std::span<const uint32_t> leaf_of_row,
                                         std::span<const uint8_t> wanted, const Loss& loss) const {
  std::vector<Total> changes(tree.nodes.size());
  std::vector<double> scores(loss.outputs() * kChunkRows);
  std::array<Row, kChunkRows> rows;
  std::vector<double> y(loss.targets() * kChunkRows);
  std::array<double, kChunkRows> before, after;
  const ByOutput<double> by_output{scores.data(), kChunkRows};
  for (Row next = 0; next < data_.rows();) {
    size_t count = 0;
    for (; next < data_.rows() && count < kChunkRows; ++next) {
      if (wanted[leaf_of_row[next]]) rows[count++] = next;
    }
    for (size_t i = 0; i < count; ++i) {
      for (size_t k = 0; k < loss.targets(); ++k) y[k * kChunkRows + i] = data_.target(k)[rows[i]];
      for (size_t k = 0; k < loss.outputs(); ++k) {
        by_output[k][i] = values_[k * data_.rows() + rows[i]];
      }
    }
    const Chunk chunk{{0, count}, {y.data(), kChunkRows}, {scores.data(), kChunkRows}};
    loss.row_losses(chunk, before.data());
    for (size_t i = 0; i < count; ++i) {
      by_output[tree.output][i] += tree.nodes[leaf_of_row[rows[i]]].value;
    }
    loss.row_losses(chunk, after.data());
    for (size_t i = 0; i < count; ++i) {
      changes[leaf_of_row[rows[i]]] += (after[i] - before[i]) * data_.weights[rows[i]];
    }
  }
  return summed(std::move(changes), data_.team());
}

}  // namespace pyboost
