#include "loss/ranked_list.h"

namespace pyboost {

void RankedList::rank(std::span<const Row> rows, const Dataset& data,
                      std::span<const double> scores) {
  items.clear();
  for (const Row row : rows) items.push_back({scores[row], data.y[row], row});
  std::ranges::sort(items, [](const Item& a, const Item& b) {
    return a.score != b.score ? a.score > b.score : a.y < b.y;
  });
}

std::span<const double> RankedList::discounts(size_t count) {
  while (discounts_.size() < count) {
    discounts_.push_back(log_of_positive(2) / log_of_positive(2.0 + discounts_.size()));
  }
  return discounts_;
}

double RankedList::ideal_gain(size_t top) {
  relevances_.clear();
  for (const Item& item : items) {
    if (item.y > 0) relevances_.push_back(item.y);
  }
  std::ranges::sort(relevances_, std::greater{});
  top = std::min(top, relevances_.size());
  const std::span<const double> discount = discounts(top);
  double total = 0, gain = 0;
  for (size_t place = 0; place < top; ++place) {
    if (place == 0 || relevances_[place] != relevances_[place - 1])
      gain = gain_of(relevances_[place]);
    total += gain * discount[place];
  }
  return total;
}

}  // namespace pyboost
