#include "grow/scores.h"

#include <array>

namespace pyboost {

Scores::Scores(const Dataset& data, std::span<const double> start, ThreadPool& pool)
    : data_(data), pool_(pool), values_(start.size() * data.rows()) {
  pool.run_chunks(data.rows(), 4 * kChunkRows, start.size(), [&](Range rows, size_t) {
    for (size_t output = 0; output < start.size(); ++output) {
      std::fill_n(&values_[output * data.rows() + rows.begin], rows.size(), start[output]);
    }
  });
}

void Scores::add(const Tree& tree, std::span<const uint32_t> leaf_of_row) {
  double* scores = &values_[tree.output * data_.rows()];
  const uint32_t* leaves = leaf_of_row.data();
  const Node* nodes = tree.nodes.data();
  pool_.run_chunks(data_.rows(), 4 * kChunkRows, 1, [=](Range rows, size_t) {
#pragma GCC unroll 4
    for (size_t row = rows.begin; row < rows.end; ++row) scores[row] += nodes[leaves[row]].value;
  });
}

std::vector<double> Scores::loss_changes(const Tree& tree, std::span<const uint32_t> leaf_of_row,
                                         std::span<const uint8_t> wanted, const Loss& loss) const {
  std::vector<double> changes(tree.nodes.size()), scores(loss.outputs() * kChunkRows);
  std::array<Row, kChunkRows> rows;
  std::array<double, kChunkRows> y, before, after;
  const ByOutput<double> by_output{scores.data(), kChunkRows};
  for (Row next = 0; next < data_.rows();) {
    size_t count = 0;
    for (; next < data_.rows() && count < kChunkRows; ++next) {
      if (wanted[leaf_of_row[next]]) rows[count++] = next;
    }
    for (size_t i = 0; i < count; ++i) {
      y[i] = data_.y[rows[i]];
      for (size_t k = 0; k < loss.outputs(); ++k) {
        by_output[k][i] = values_[k * data_.rows() + rows[i]];
      }
    }
    loss.row_losses({y.data(), count}, {scores.data(), kChunkRows}, before.data());
    for (size_t i = 0; i < count; ++i) {
      by_output[tree.output][i] += tree.nodes[leaf_of_row[rows[i]]].value;
    }
    loss.row_losses({y.data(), count}, {scores.data(), kChunkRows}, after.data());
    for (size_t i = 0; i < count; ++i) {
      changes[leaf_of_row[rows[i]]] += (after[i] - before[i]) * data_.weights[rows[i]];
    }
  }
  return changes;
}

double Scores::metric(const Loss& loss) const {
  // Chunks are added in order, so the result does not depend on the threads.
  std::vector<double> sums(ceil_div(data_.rows(), kChunkRows));
  pool_.run_chunks(data_.rows(), kChunkRows, 4 * loss.outputs(), [&](Range rows, size_t) {
    std::array<double, kChunkRows> losses;
    loss.row_losses(data_.y.subspan(rows.begin, rows.size()), {&values_[rows.begin], data_.rows()},
                    losses.data());
    sums[rows.begin / kChunkRows] = sum_in_lanes(
        rows.size(), [&](size_t i) { return losses[i] * data_.weights[rows.begin + i]; });
  });
  return loss.metric(std::accumulate(sums.begin(), sums.end(), 0.0) / data_.weights.total());
}

}  // namespace pyboost
