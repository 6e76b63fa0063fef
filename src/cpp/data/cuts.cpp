#include "data/cuts.h"

#include <algorithm>
#include <array>
#include <mutex>

#include "data/bin_search.h"
#include "data/tally.h"
#include "runtime/random.h"

namespace pyboost {
namespace {

constexpr size_t kSampleSize = size_t{1} << 17;
constexpr size_t kChunkRows = 512;

struct Sample {
  std::vector<Row> rows;  // rising; a row that counts as several may come several times
  bool is_whole;
};

// Lays the rows end to end, each as long as its count, and draws one from each of equal stretches.
Sample draw_sample(size_t rows, const Weights& weights) {
  const std::span<const double> counts = weights.counts();
  const Range all{0, counts.empty() ? rows : static_cast<size_t>(weights.total())};
  Sample sample{std::vector<Row>(std::min(all.size(), kSampleSize)), all.size() <= kSampleSize};
  size_t rows_passed = 0, length_passed = 0;
  for (size_t i = 0; i < sample.rows.size(); ++i) {
    const Range stretch = all.part(i, sample.rows.size());
    const size_t place = stretch.begin + Random(0).below(stretch.size(), i);
    while (!counts.empty() && length_passed <= place) length_passed += counts[rows_passed++];
    sample.rows[i] = counts.empty() ? place : rows_passed - 1;
  }
  return sample;
}

// The values of a few-valued feature, as rows beyond the sample add to them.
class Census {
 public:
  Census(const Tally& sampled, size_t max_bin)
      : max_bin_(max_bin),
        known_(sampled.values),
        thresholds_(sampled.thresholds(max_bin)),
        tally_(sampled),
        has_missing_(sampled.has_missing) {}

  // Safe to call from several threads, in any order.
  void notice(std::span<const double> values) {
    if (overflowed_) return;
    const BinSearch search(thresholds_);
    std::array<uint8_t, kChunkRows> bins;
    for (size_t first = 0; first < values.size(); first += kChunkRows) {
      const auto chunk = values.subspan(first, std::min(kChunkRows, values.size() - first));
      search.find(chunk, bins.data());
      for (size_t i = 0; i < chunk.size(); ++i) {
        if (bins[i] >= known_.size() || known_[bins[i]] != chunk[i]) add(chunk[i]);
      }
    }
  }

  // Leaves the sample's cuts in place if the values turned out too many.
  void amend(Cuts& cuts) const {
    cuts.is_lossless = !overflowed_;
    if (overflowed_) return;
    cuts.thresholds = tally_.thresholds(max_bin_);
    cuts.may_have_missing = has_missing_;
    cuts.can_split = cuts.value_bins() > 1 || (has_missing_ && !tally_.values.empty());
  }

 private:
  void add(double value) {
    if (std::isnan(value)) {
      if (!has_missing_) has_missing_ = true;
    } else if (!overflowed_) {
      const std::lock_guard lock(mutex_);
      tally_.add(value, 0);
      if (tally_.values.size() > max_bin_) overflowed_ = true;
    }
  }

  size_t max_bin_;
  std::vector<double> known_, thresholds_;
  Tally tally_;
  std::mutex mutex_;
  std::atomic<bool> overflowed_ = false, has_missing_;
};

class CutFinder {
 public:
  CutFinder(const FeatureTable& input, const SparseColumns& sparse, const Weights& weights,
            size_t max_bin)
      : input_(input),
        sparse_(sparse),
        max_bin_(std::min(max_bin, kMaxValueBins)),
        sample_(draw_sample(input.rows(), weights)),
        cuts_(input.features.size()),
        common_values_(input.features.size()),
        censuses_(input.features.size()) {
    if (!input.table.has_sparse()) return;
    copies_.resize(input.rows());
    for (const Row row : sample_.rows) ++copies_[row];
  }

  std::vector<Cuts> find(ThreadPool& pool) && {
    std::vector<Scratch> scratch(pool.size());
    pool.run(cuts_.size(), 8 * cuts_.size() * sample_.rows.size(),
             [&](size_t feature, size_t worker) { cut(feature, scratch[worker]); });
    take_dense_censuses(pool);
    for (size_t feature = 0; feature < cuts_.size(); ++feature) {
      const std::vector<double>& thresholds = cuts_[feature].thresholds;
      cuts_[feature].common_bin =
          std::ranges::lower_bound(thresholds, common_values_[feature]) - thresholds.begin();
    }
    return std::move(cuts_);
  }

 private:
  struct alignas(64) Scratch {
    std::vector<double> values;
    TallyMaker maker;
    Tally with_zeros;
  };

  void cut(size_t feature, Scratch& scratch) {
    Cuts& cuts = cuts_[feature];
    if (input_.features[feature].kind == FeatureKind::level) {
      const size_t levels = input_.features[feature].by_level.size() - 1;
      for (size_t level = 1; level < levels; ++level) cuts.thresholds.push_back(level - 0.5);
      cuts.is_lossless = true;
      cuts.can_split = levels > 1;
      cuts.may_have_missing = false;
      return;
    }
    const bool is_sparse = input_.is_sparse(feature);
    const Tally& tally = is_sparse ? tally_sparse(feature, scratch) : tally_dense(feature, scratch);
    cuts.thresholds = tally.thresholds(max_bin_);
    cuts.is_lossless = tally.values.size() <= max_bin_;
    cuts.can_split = tally.values.size() > (tally.has_missing ? 0 : 1);
    cuts.may_have_missing = tally.has_missing || !sample_.is_whole;
    if (is_sparse) {
      cuts.other_share = static_cast<double>(sparse_.entries(feature).size()) / input_.rows();
    } else if (!tally.values.empty()) {
      const auto most = std::ranges::max_element(tally.counts);
      common_values_[feature] = tally.values[most - tally.counts.begin()];
      cuts.other_share = 1 - static_cast<double>(*most) / sample_.rows.size();
    }
    if (sample_.is_whole || !cuts.is_lossless) return;

    auto census = std::make_unique<Census>(tally, max_bin_);
    if (!is_sparse) {
      censuses_[feature] = std::move(census);
      return;
    }
    census->notice(sparse_.values_of(feature));
    if (sparse_.entries(feature).size() < input_.rows()) census->notice(std::array{0.0});
    census->amend(cuts);
  }

  const Tally& tally_dense(size_t feature, Scratch& scratch) const {
    scratch.values.resize(sample_.rows.size());
    input_.gather(feature, sample_.rows, scratch.values.data());
    return scratch.maker.tally(scratch.values);
  }

  const Tally& tally_sparse(size_t feature, Scratch& scratch) const {
    scratch.values.clear();
    const Range entries = sparse_.entries(feature);
    for (size_t entry = entries.begin; entry < entries.end; ++entry) {
      scratch.values.insert(scratch.values.end(), copies_[sparse_.rows[entry]],
                            sparse_.values[entry]);
    }
    scratch.with_zeros = scratch.maker.tally(scratch.values);
    const size_t absent = sample_.rows.size() - scratch.values.size();
    if (absent > 0) scratch.with_zeros.add(0, absent);
    return scratch.with_zeros;
  }

  // All features of a chunk of rows together, so that a row-major table is read once.
  void take_dense_censuses(ThreadPool& pool) {
    std::vector<size_t> features;
    for (size_t feature = 0; feature < cuts_.size(); ++feature) {
      if (censuses_[feature]) features.push_back(feature);
    }
    if (features.empty()) return;
    pool.run_chunks(input_.rows(), 4 * kChunkRows, features.size(), [&](Range rows, size_t) {
      std::array<double, 4 * kChunkRows> values;
      for (const size_t feature : features) {
        input_.read(feature, rows, values.data());
        censuses_[feature]->notice(std::span(values).first(rows.size()));
      }
    });
    for (const size_t feature : features) censuses_[feature]->amend(cuts_[feature]);
  }

  const FeatureTable& input_;
  const SparseColumns& sparse_;
  size_t max_bin_;
  Sample sample_;
  std::vector<uint32_t> copies_;  // per row: how often the sample holds it
  std::vector<Cuts> cuts_;
  std::vector<double> common_values_;
  std::vector<std::unique_ptr<Census>> censuses_;
};

}  // namespace

std::vector<Cuts> find_cuts(const FeatureTable& input, const SparseColumns& sparse,
                            const Weights& weights, size_t max_bin, ThreadPool& pool) {
  return CutFinder(input, sparse, weights, max_bin).find(pool);
}

}  // namespace pyboost
