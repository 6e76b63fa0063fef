// Rows of one query, from the highest score down, for the ranking losses and their metrics.
#pragma once

#include <span>
#include <vector>

#include "loss/loss.h"

namespace pyboost {

inline constexpr TargetRange kRelevanceRange{
    .low = 0, .high = 31, .text = "a relevance from 0 to 31"};

// A relevance's worth, 2^y - 1.
inline double gain_of(double y) { return bounded_exp(y * (kLn2High + kLn2Low)) - 1; }

class RankedList {
 public:
  struct Item {
    double score, y;
    Row row;
  };

  // Equal scores go by rising relevance, so that the order of the table has no say.
  void rank(std::span<const Row> rows, const Dataset& data, std::span<const double> scores);

  // Calls visit() with the list holding each part of a query in turn. A query has too many pairs
  // for all to be taken, beyond some size, and is then dealt at random into parts of about that
  // size.
  template <class Visit>
  void for_each_part(std::span<const Row> rows, const Dataset& data, std::span<const double> scores,
                     Random random, const Visit& visit) {
    constexpr size_t kMaxPart = 128;
    if (rows.size() > kMaxPart) {
      dealt_.assign(rows.begin(), rows.end());
      for (size_t i = 1; i < rows.size(); ++i)
        std::swap(dealt_[i], dealt_[random.below(i + 1, rows[i])]);
      rows = dealt_;
    }
    for (size_t part = 0, parts = ceil_div(rows.size(), kMaxPart); part < parts; ++part) {
      const Range taken = Range{0, rows.size()}.part(part, parts);
      rank(rows.subspan(taken.begin, taken.size()), data, scores);
      visit();
    }
  }

  // 1 / log2(2 + place), for at least `count` places.
  std::span<const double> discounts(size_t count);

  // The discounted gain of the first `top` places, were the list in the best order.
  double ideal_gain(size_t top);

  std::vector<Item> items;

 private:
  std::vector<double> discounts_, relevances_;
  std::vector<Row> dealt_;
};

// Calls visit(list, query) for every query that has rows.
template <class List = RankedList, class Visit>
void for_each_query(const Dataset& data, ThreadPool& pool, const Visit& visit) {
  struct alignas(64) Own : List {};
  std::vector<Own> lists(pool.size());
  const RowGroups& queries = *data.queries;
  const size_t rows_each = ceil_div(data.rows(), queries.size());
  pool.run_chunks(queries.size(), ceil_div(kChunkRows, rows_each), 16 * rows_each,
                  [&](Range some, size_t worker) {
                    for (size_t query = some.begin; query < some.end; ++query) {
                      if (!queries[query].empty()) visit(lists[worker], query);
                    }
                  });
}

}  // namespace pyboost
