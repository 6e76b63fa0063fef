#include "articles/split_search.h"

#include <algorithm>
#include <array>
#include <numeric>

namespace pyboost {
namespace {

// A gain must beat the best so far by this share of the node's SSE, so rounding never picks a
// split.
constexpr double kMargin = 1e-10;

// With targets centred on the node's mean and S their sum on the left, a split lowers the SSE by
// S^2 n / (left rows x right rows).
void shortlist_splits(std::span<const SortedRow> sorted, Vector y, double mean,
                      std::vector<Candidate>& candidates) {
  candidates.clear();
  const double n = static_cast<double>(sorted.size());
  double sum = 0, record = 0;
  // A batch at a time, so that the running sum does not hold up the divisions.
  std::array<double, 256> sums, gains;
  for (size_t first = 0; first + 1 < sorted.size(); first += sums.size()) {
    const SortedRow* batch = &sorted[first];
    const int count = static_cast<int>(std::min(sums.size(), sorted.size() - 1 - first));
    for (int i = 0; i < count; ++i) sums[i] = sum += y[batch[i].row] - mean;

    const bool has_record = vectorized([=, &sums, &gains]() PYBOOST_INLINE {
      int64_t records = 0;
      for (int i = 0; i < count; ++i) {
        const double left = static_cast<double>(first) + (i + 1);
        gains[i] = sums[i] * sums[i] * n / (left * (n - left));
        records += gains[i] > record;
      }
      return records > 0;
    });
    for (int i = 0; has_record && i < count; ++i) {
      if (gains[i] > record && batch[i].rank != batch[i + 1].rank) {
        candidates.push_back({record = gains[i], static_cast<uint32_t>(first + i)});
      }
    }
  }
}

// A stable partition from `from` into `to`, which may be the same place. Each item is written to
// both sides and only one side advances, because a branch here could not be predicted.
template <class Item, class GoesLeft>
void divide_items(std::span<const Item> from, Item* to, Item* spare, const GoesLeft& goes_left) {
  size_t left = 0, right = 0;
  for (const Item item : from) {
    const size_t is_left = goes_left(item);
    to[left] = spare[right] = item;
    left += is_left;
    right += 1 - is_left;
  }
  std::copy_n(spare, right, to + left);
}

}  // namespace

SplitSearch::SplitSearch(const Matrix& X, ThreadPool& pool)
    : X_(X),
      pool_(pool),
      features_per_split_(X.features()),
      root_rows_(X.size()),
      root_columns_(sort_columns(X, pool)) {
  std::iota(root_rows_.begin(), root_rows_.end(), Row{0});
  allocate();
}

SplitSearch::SplitSearch(const SplitSearch& whole, size_t features_per_split, Random random,
                         ThreadPool& pool)
    : X_(whole.X_), pool_(pool), features_per_split_(features_per_split), random_(random) {
  const size_t n = X_.size();
  std::vector<uint32_t> copies(n);
  while (draws_ < n) ++copies[random_.below(n, draws_++)];

  for (Row row = 0; row < n; ++row) root_rows_.insert(root_rows_.end(), copies[row], row);
  for (const SortedColumn& column : whole.root_columns_) {
    pool_.checkpoint();
    SortedColumn& sample = root_columns_.emplace_back();
    sample.reserve(n);
    for (const SortedRow item : column) sample.insert(sample.end(), copies[item.row], item);
  }
  allocate();
}

void SplitSearch::allocate() {
  spare_rows_.resize(X_.size());
  columns_.resize(X_.features());
  spare_.resize(pool_.size());
  goes_left_.resize(X_.size());
  shortlists_.resize(X_.features());
  feature_order_.resize(X_.features());
  std::iota(feature_order_.begin(), feature_order_.end(), size_t{0});
}

Range SplitSearch::root() {
  pool_.checkpoint();
  rows_ = root_rows_;
  return {0, rows_.size()};
}

std::span<const SortedRow> SplitSearch::sorted(size_t feature, Range node) const {
  const bool is_root = node.size() == rows_.size();
  return {&(is_root ? root_columns_ : columns_)[feature][node.begin], node.size()};
}

// Features that are constant in the node cannot split it, and do not use up the random subset.
std::span<Shortlist> SplitSearch::choose_features(Range node) {
  const size_t features = X_.features();
  const bool is_subset = features_per_split_ < features;
  size_t chosen = 0;
  for (size_t i = 0; i < features && chosen < features_per_split_; ++i) {
    if (is_subset) {
      std::swap(feature_order_[i], feature_order_[i + random_.below(features - i, draws_++)]);
    }
    const auto column = sorted(feature_order_[i], node);
    if (column.front().rank != column.back().rank) {
      shortlists_[chosen++].feature = feature_order_[i];
    }
  }
  return std::span(shortlists_).first(chosen);
}

std::optional<ExactSplit> SplitSearch::best_split(Range node, Vector y, double mean, double sse) {
  const std::span<Shortlist> shortlists = choose_features(node);
  pool_.run(shortlists.size(), node.size() * shortlists.size(), [&](size_t index, size_t) {
    // Moved out while it grows, because neighbouring shortlists share a cache line.
    std::vector<Candidate> candidates = std::move(shortlists[index].candidates);
    shortlist_splits(sorted(shortlists[index].feature, node), y, mean, candidates);
    shortlists[index].candidates = std::move(candidates);
  });

  const std::optional<Winner> best = pick_winner(shortlists, 0, kMargin * sse);
  if (!best) return std::nullopt;
  const size_t feature = best->feature;
  return ExactSplit{feature, threshold_after(X_, feature, sorted(feature, node), best->position),
                    best->merit, best->position + size_t{1}};
}

std::pair<Range, Range> SplitSearch::divide(Range node, const ExactSplit& split,
                                            bool children_are_leaves) {
  uint8_t* goes_left = goes_left_.data();
  const auto by_value = sorted(split.feature, node);
  for (size_t i = 0; i < by_value.size(); ++i) goes_left[by_value[i].row] = i < split.left_rows;

  divide_items(rows(node), &rows_[node.begin], spare_rows_.data(),
               [goes_left](Row row) { return goes_left[row]; });
  if (!children_are_leaves) {
    pool_.run(X_.features(), node.size() * X_.features(), [&](size_t feature, size_t worker) {
      columns_[feature].resize(rows_.size());
      spare_[worker].resize(rows_.size());
      divide_items(sorted(feature, node), &columns_[feature][node.begin], spare_[worker].data(),
                   [goes_left](SortedRow item) { return goes_left[item.row]; });
    });
  }
  const size_t middle = node.begin + split.left_rows;
  return {{node.begin, middle}, {middle, node.end}};
}

}  // namespace pyboost
