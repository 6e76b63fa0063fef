#include "data/binned_columns.h"

#include <array>

#include "data/bin_search.h"

namespace pyboost {

BinnedColumns::BinnedColumns(const FeatureTable& input, SparseColumns sparse,
                             std::span<const Cuts> cuts, ThreadPool& pool)
    : rows_(input.rows()), columns_(cuts.size()) {
  for (uint32_t feature = 0; feature < cuts.size(); ++feature) {
    if (!cuts[feature].can_split) continue;
    (input.is_sparse(feature) ? sparse_features : dense_features).push_back(feature);
  }
  bin_dense(input, cuts, pool);
  bin_sparse(std::move(sparse), cuts, pool);
}

void BinnedColumns::bin_dense(const FeatureTable& input, std::span<const Cuts> cuts,
                              ThreadPool& pool) {
  // An odd number of cache lines, so that a row's bins do not compete for one cache set.
  const size_t stride = (ceil_div(rows_, 64) | 1) * 64;
  std::vector<uint32_t> features;  // those whose bins the table does not already hold
  for (const uint32_t index : dense_features) {
    const Feature& feature = input.features[index];
    const bool is_ready = feature.is_plain() && input.table.bins(feature.column);
    if (is_ready)
      columns_[index].bins = input.table.bins(feature.column);
    else
      features.push_back(index);
  }
  dense_bins_ = Buffer<uint8_t>(stride * features.size());
  std::vector<BinSearch> searches;
  searches.reserve(features.size());
  for (const uint32_t feature : features) {
    columns_[feature].bins = &dense_bins_[searches.size() * stride];
    searches.emplace_back(cuts[feature].thresholds);
  }

  // A step's rows stay in cache from one feature to the next, which a row-major table needs. A task
  // takes many steps, so that threads do not fault in the same pages.
  constexpr size_t kStepRows = 256;
  const size_t task_rows = kStepRows * (1 + 256 / (1 + searches.size()));
  pool.run_chunks(rows_, task_rows, searches.size(), [&](Range task, size_t) {
    std::array<double, kStepRows> values;
    for (size_t first = task.begin; first < task.end; first += kStepRows) {
      const Range rows{first, std::min(first + kStepRows, task.end)};
      for (size_t i = 0; i < searches.size(); ++i) {
        input.read(features[i], rows, values.data());
        searches[i].find(std::span(values).first(rows.size()), &dense_bins_[i * stride + first]);
      }
    }
  });
}

// A byte for every row spares a split its search among the entries. A column gets that if it is
// full enough, or if all of them together are.
void BinnedColumns::bin_sparse(SparseColumns sparse, std::span<const Cuts> cuts, ThreadPool& pool) {
  constexpr size_t kMaxBytesPerEntry = 16;
  const bool fills_all = sparse_features.size() * rows_ <= kMaxBytesPerEntry * sparse.rows.size();
  sparse_bins_ = Buffer<uint8_t>(sparse.rows.size());
  sparse_rows_ = std::move(sparse.rows);
  filled_bins_.resize(sparse_features.size());
  pool.run(sparse_features.size(), sparse_bins_.size(), [&](size_t index, size_t) {
    const uint32_t feature = sparse_features[index];
    const Range entries = sparse.entries(feature);
    const BinSearch search(cuts[feature].thresholds);
    const std::span<const Row> rows = sparse_rows_.span().subspan(entries.begin, entries.size());
    uint8_t* bins = sparse_bins_.data() + entries.begin;
    search.find(sparse.values_of(feature), bins);
    columns_[feature] = {bins, true, search.find(0.0), rows};
    if (!fills_all && rows_ > kMaxBytesPerEntry * rows.size()) return;

    std::vector<uint8_t>& filled = filled_bins_[index];
    filled.assign(rows_, columns_[feature].zero_bin);
    for (size_t entry = 0; entry < rows.size(); ++entry) filled[rows[entry]] = bins[entry];
    columns_[feature] = {filled.data(), false, 0, {}};
  });
  if (fills_all) sparse_bins_ = {}, sparse_rows_ = {};
}

}  // namespace pyboost
