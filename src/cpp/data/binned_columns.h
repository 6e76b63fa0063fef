// A table's bins, feature by feature: the layout for sending rows left or right.
// Features that cannot split are left out.
#pragma once

#include <span>
#include <vector>

#include "data/cuts.h"
#include "data/feature.h"
#include "data/sparse_columns.h"
#include "runtime/buffer.h"

namespace pyboost {

struct BinnedColumn {
  const uint8_t* bins = nullptr;  // per row if dense, and per stored entry if sparse
  bool is_sparse = false;
  uint8_t zero_bin = 0;       // if sparse: the bin of the rows without an entry
  std::span<const Row> rows;  // if sparse: the rows with one, rising
};

class BinnedColumns {
 public:
  BinnedColumns(const FeatureTable& input, SparseColumns sparse, std::span<const Cuts> cuts,
                ThreadPool& pool);

  size_t rows() const { return rows_; }
  const BinnedColumn& operator[](size_t feature) const { return columns_[feature]; }

  // The features that can split, by how the table holds them.
  std::vector<uint32_t> dense_features, sparse_features;

 private:
  void bin_dense(const FeatureTable& input, std::span<const Cuts> cuts, ThreadPool& pool);
  void bin_sparse(SparseColumns sparse, std::span<const Cuts> cuts, ThreadPool& pool);

  size_t rows_;
  std::vector<BinnedColumn> columns_;
  Buffer<uint8_t> dense_bins_, sparse_bins_;
  Buffer<Row> sparse_rows_;
  std::vector<std::vector<uint8_t>> filled_bins_;  // of sparse features that are held as dense
};

}  // namespace pyboost
