// Where each feature is cut into bins.
//
// Cuts come from a sample of the rows. A feature with few values in the sample is then read whole,
// so that a rare value gets its bin too. Sparse and dense forms of a table get the same cuts.
#pragma once

#include <vector>

#include "data/dataset.h"
#include "data/feature.h"
#include "data/sparse_columns.h"

namespace pyboost {

inline constexpr size_t kMaxValueBins = 255;  // a bin is a byte, and missing values take one

struct Cuts {
  std::vector<double> thresholds;  // bin i holds values up to thresholds[i]
  bool is_lossless = false;        // each distinct value has a bin of its own
  bool can_split = false;          // the rows fall in more than one bin
  bool may_have_missing = true;
  // A bin that holds many rows, and about what share lie outside it. For a sparse column, zero's.
  uint8_t common_bin = 0;
  double other_share = 1;

  size_t value_bins() const { return thresholds.size() + 1; }
  size_t missing_bin() const { return value_bins(); }
};

std::vector<Cuts> find_cuts(const FeatureTable& input, const SparseColumns& sparse,
                            const Weights& weights, size_t max_bin, ThreadPool& pool);

}  // namespace pyboost
