#include "data/census.h"

#include <array>

#include "data/bin_search.h"

namespace pyboost {

Census::Census(const Tally& sampled, size_t max_bin)
    : max_bin_(max_bin),
      known_(sampled.values),
      thresholds_(sampled.thresholds(max_bin)),
      tally_(sampled),
      overflowed_(sampled.values.size() > max_bin),
      has_missing_(sampled.has_missing) {}

void Census::notice(std::span<const double> values) {
  if (overflowed_) return;
  const BinSearch search(thresholds_);
  std::array<uint8_t, 512> bins;
  for (size_t first = 0; first < values.size(); first += bins.size()) {
    const auto chunk = values.subspan(first, std::min(bins.size(), values.size() - first));
    search.find(chunk, bins.data());
    for (size_t i = 0; i < chunk.size(); ++i) {
      if (bins[i] >= known_.size() || known_[bins[i]] != chunk[i]) add(chunk[i]);
    }
  }
}

void Census::add(double value) {
  if (std::isnan(value)) {
    if (!has_missing_) has_missing_ = true;
  } else if (!overflowed_) {
    const std::lock_guard lock(mutex_);
    tally_.add(value + 0.0, 0);  // the two zeros are one value, whichever comes first
    if (tally_.values.size() > max_bin_) overflowed_ = true;
  }
}

std::vector<double> Census::found() const {
  const auto kept = std::span(tally_.values).first(std::min(tally_.values.size(), max_bin_ + 1));
  std::vector<double> values(kept.begin(), kept.end());
  if (has_missing_) values.push_back(kMissing);
  return values;
}

void Census::amend(Cuts& cuts) const {
  cuts.is_lossless = !overflowed_;
  if (overflowed_) return;
  cuts.thresholds = tally_.thresholds(max_bin_);
  cuts.may_have_missing = has_missing_;
  cuts.can_split = cuts.value_bins() > 1 || (has_missing_ && !tally_.values.empty());
}

}  // namespace pyboost
