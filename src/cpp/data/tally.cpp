#include "data/tally.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "runtime/numbers.h"
#include "runtime/radix_sort.h"

namespace pyboost {

void Tally::add(double value, uint32_t count) {
  const auto place = std::ranges::lower_bound(values, value) - values.begin();
  if (place == std::ssize(values) || values[place] != value) {
    values.insert(values.begin() + place, value);
    counts.insert(counts.begin() + place, 0);
  }
  counts[place] += count;
}

std::vector<double> Tally::thresholds(size_t bins) const {
  std::vector<double> cuts;
  const auto cut_after = [&](size_t i) {
    cuts.push_back(threshold_between(values[i], values[i + 1]));
  };
  if (values.size() <= bins) {
    for (size_t i = 0; i + 1 < values.size(); ++i) cut_after(i);
    return cuts;
  }

  const size_t total = std::reduce(counts.begin(), counts.end(), size_t{0});
  const auto is_common = [&](size_t i) { return counts[i] * bins >= total; };
  size_t rare_count = total, rare_bins = bins;  // still to be placed, and the bins left for them
  for (size_t i = 0; i < values.size(); ++i) {
    if (is_common(i)) rare_count -= counts[i], --rare_bins;
  }
  // Among many common values, the few rows between two of them join the next, or they would take
  // the bins that the rest of the range needs.
  const bool bins_are_plentiful = bins - rare_bins <= bins / 8;
  size_t filled = 0;
  for (size_t i = 0; i + 1 < values.size() && cuts.size() + 1 < bins; ++i) {
    if (is_common(i)) {
      cut_after(i);
      rare_count -= std::exchange(filled, 0);
      continue;
    }
    filled += counts[i];
    const bool ends_run =
        is_common(i + 1) && (bins_are_plentiful || 2 * filled * rare_bins >= rare_count);
    if (rare_bins > 1 && (filled * rare_bins >= rare_count || ends_run)) {
      cut_after(i);
      rare_count -= std::exchange(filled, 0);
      --rare_bins;
    }
  }
  return cuts;
}

const Tally& TallyMaker::tally(std::span<const double> sample) {
  keys_.resize(sample.size());
  size_t present = 0;
  for (const double value : sample) {
    keys_[present] = sort_key(value);
    present += !std::isnan(value);
  }
  keys_.resize(present);
  radix_sort(keys_, spare_, [](uint64_t key) { return key; });

  tally_.has_missing = present < sample.size();
  tally_.values.clear();
  tally_.counts.clear();
  for (size_t begin = 0, end = 0; begin < present; begin = end) {
    while (end < present && keys_[end] == keys_[begin]) ++end;
    tally_.values.push_back(from_sort_key(keys_[begin]));
    tally_.counts.push_back(end - begin);
  }
  return tally_;
}

}  // namespace pyboost
