// Finds each feature's cuts.
//
// They come from a sample of the rows. A feature with few values in the sample is then read whole,
// so that a rare value gets its bin too. Sparse and dense forms of a table get the same cuts, and
// so does a table that is only ever seen in pieces.
#pragma once

#include "data/cuts.h"
#include "data/dataset.h"
#include "data/feature.h"
#include "data/sparse_columns.h"

namespace pyboost {

// A column that was binned beforehand keeps its cuts.
std::vector<Cuts> find_cuts(const FeatureTable& input, const SparseColumns& sparse,
                            const Weights& weights, size_t max_bin, ThreadPool& pool);

// The same in three steps, for a dense table in pieces. First, this process's rows of the sample,
// rising. A row that counts as several may come several times.
std::vector<Row> sample_for_cuts(size_t rows, const Weights& weights);

// Then each column of a piece gives its distinct values, NaN among them. A list may stop short once
// it has too many for the bins.
using ValueLists = std::vector<std::vector<double>>;
ValueLists list_values(const Table& piece, size_t max_bin);

// Last, `found` has all the pieces' lists end to end.
std::vector<Cuts> find_cuts(const Table& sample, const ValueLists& found, size_t max_bin,
                            ThreadPool& pool);

}  // namespace pyboost
