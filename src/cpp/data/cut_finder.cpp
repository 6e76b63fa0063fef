#include "data/cut_finder.h"

#include <algorithm>
#include <array>

#include "data/census.h"
#include "runtime/random.h"

namespace pyboost {
namespace {

constexpr size_t kSampleSize = size_t{1} << 17;
constexpr size_t kCensusRows = 2048;

// All columns of a chunk of rows together, so that a row-major table is read once.
void take_censuses(const FeatureTable& input, std::span<const std::unique_ptr<Census>> censuses,
                   ThreadPool& pool) {
  std::vector<size_t> features;
  for (size_t feature = 0; feature < censuses.size(); ++feature) {
    if (censuses[feature] && !censuses[feature]->has_overflowed()) features.push_back(feature);
  }
  if (features.empty()) return;
  pool.run_chunks(input.rows(), kCensusRows, features.size(), [&](Range rows, size_t) {
    std::array<double, kCensusRows> values;
    for (const size_t feature : features) {
      input.read(feature, rows, values.data());
      censuses[feature]->notice(std::span(values).first(rows.size()));
    }
  });
}

class CutFinder {
 public:
  CutFinder(const FeatureTable& input, const SparseColumns& sparse, const Weights& weights,
            size_t max_bin, const ValueLists* found = nullptr)
      : input_(input),
        sparse_(sparse),
        team_(weights.team()),
        found_(found),
        max_bin_(std::min(max_bin, kMaxValueBins)),
        sample_(sample_for_cuts(input.rows(), weights)),
        sample_size_(std::min(static_cast<size_t>(weights.total_count()), kSampleSize)),
        is_sample_whole_(!found && weights.total_count() <= kSampleSize),
        cuts_(input.features.size()),
        common_values_(input.features.size()),
        censuses_(input.features.size()) {
    if (!input.table.has_sparse()) return;
    copies_.resize(input.rows());
    for (const Row row : sample_) ++copies_[row];
  }

  std::vector<Cuts> find(ThreadPool& pool) && {
    std::vector<Scratch> scratch(pool.size());
    team_.run(pool, cuts_.size(), 8 * cuts_.size() * sample_size_,
              [&](size_t feature, size_t worker) { cut(feature, scratch[worker]); });
    if (!found_) take_censuses(input_, censuses_, pool);
    for (size_t feature = 0; feature < cuts_.size(); ++feature) {
      if (given_cuts(feature)) continue;
      if (censuses_[feature]) finish_census(feature);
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

  const Cuts* given_cuts(size_t index) const {
    const Feature& feature = input_.features[index];
    return feature.is_plain() ? input_.table.column(feature.column).cuts : nullptr;
  }

  void cut(size_t feature, Scratch& scratch) {
    Cuts& cuts = cuts_[feature];
    if (const Cuts* given = given_cuts(feature)) {
      cuts = *given;
      return;
    }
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
    cuts.may_have_missing = tally.has_missing || !is_sample_whole_;
    if (is_sparse) {
      cuts.other_share = static_cast<double>(sparse_.entries(feature).size()) / input_.rows();
    } else if (!tally.values.empty()) {
      const auto most = std::ranges::max_element(tally.counts);
      common_values_[feature] = tally.values[most - tally.counts.begin()];
      cuts.other_share = 1 - static_cast<double>(*most) / sample_size_;
    }
    if (is_sample_whole_ || !cuts.is_lossless) return;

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
    scratch.values.resize(sample_.size());
    input_.gather(feature, sample_, scratch.values.data());
    team_.join(scratch.values);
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
    const size_t absent = sample_size_ - scratch.values.size();
    if (absent > 0) scratch.with_zeros.add(0, absent);
    return scratch.with_zeros;
  }

  void finish_census(size_t feature) {
    Census& census = *censuses_[feature];
    std::vector<double> elsewhere = found_ ? found_->at(feature) : census.found();
    team_.join(elsewhere);
    census.notice(elsewhere);
    census.amend(cuts_[feature]);
  }

  const FeatureTable& input_;
  const SparseColumns& sparse_;
  const Team& team_;
  const ValueLists* found_;  // the values of the rows that `input_` is only a sample of
  size_t max_bin_;
  std::vector<Row> sample_;
  size_t sample_size_;  // over the team
  bool is_sample_whole_;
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

// Lays the rows end to end, each as long as its count, and draws evenly along them.
std::vector<Row> sample_for_cuts(size_t rows, const Weights& weights) {
  const std::span<const double> counts = weights.counts();
  const size_t length =
      counts.empty() ? rows : static_cast<size_t>(std::reduce(counts.begin(), counts.end()));
  const auto [first, total] = weights.team().place(length);
  std::vector<Row> sample;
  size_t rows_passed = 0, length_passed = first;
  for (const size_t place :
       draw_evenly(std::min(total, kSampleSize), total, {first, first + length}, Random(0))) {
    while (!counts.empty() && length_passed <= place) length_passed += counts[rows_passed++];
    sample.push_back(counts.empty() ? place - first : rows_passed - 1);
  }
  return sample;
}

ValueLists list_values(const Table& piece, size_t max_bin) {
  std::vector<std::unique_ptr<Census>> censuses;
  std::vector<double> first_values(std::min(piece.rows(), kCensusRows));
  TallyMaker maker;
  for (size_t column = 0; column < piece.width(); ++column) {
    piece.read(column, {0, first_values.size()}, first_values.data());
    censuses.push_back(
        std::make_unique<Census>(maker.tally(first_values), std::min(max_bin, kMaxValueBins)));
  }
  ThreadPool pool(1);
  take_censuses({piece, number_features(piece.width())}, censuses, pool);
  ValueLists lists;
  for (const std::unique_ptr<Census>& census : censuses) lists.push_back(census->found());
  return lists;
}

std::vector<Cuts> find_cuts(const Table& sample, const ValueLists& found, size_t max_bin,
                            ThreadPool& pool) {
  const std::vector<Feature> features = number_features(sample.width());
  return CutFinder({sample, features}, SparseColumns(sample, pool), Weights(sample.rows(), {}),
                   max_bin, &found)
      .find(pool);
}

}  // namespace pyboost
