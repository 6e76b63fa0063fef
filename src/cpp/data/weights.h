// The weights of a set of rows. In a team, a process has its own rows' and knows the totals of all.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "runtime/team.h"
#include "runtime/total.h"

namespace pyboost {

// The value of each total, over the whole team.
inline std::vector<double> summed(std::vector<Total> totals, const Team& team) {
  team.add_up(totals);
  std::vector<double> values(totals.size());
  std::ranges::transform(totals, values.begin(), &Total::value);
  return values;
}

class Weights {
 public:
  // `values` are positive. With none, every row weighs 1.
  Weights(size_t rows, std::span<const double> values, const Team& team = Team::alone());

  double operator[](size_t row) const { return values_.empty() ? 1 : values_[row]; }
  std::span<const double> values() const { return values_; }
  double total() const { return total_; }

  const Team& team() const { return *team_; }
  size_t first_row() const {
    return place_.first;
  }  // the number, among all, of this process's row 0
  size_t all_rows() const { return place_.total; }

  // Whole weights are applied after every rounding, so that they act exactly as repeated rows.
  // At most one of these two is not empty.
  std::span<const double> counts() const { return are_counts_ ? values_ : values_.first(0); }
  std::span<const double> factors() const { return are_counts_ ? values_.first(0) : values_; }
  double total_count() const { return are_counts_ ? total_ : static_cast<double>(all_rows()); }

  // Counts that begin at 1 say how often a row was seen. Other weights only say how much it
  // matters.
  bool are_frequencies() const { return are_frequencies_; }
  double observations() const {
    return are_frequencies_ ? total_ : static_cast<double>(all_rows());
  }

  // Some of this process's rows' values, times their weights.
  Total sum_of(Range rows, const double* values) const;

  // The sum of term(row) times the row's weight, over all the rows.
  template <class Term>
  double sum(const Term& term) const {
    std::array<double, 1024> terms;
    Total total;
    for (size_t first = 0; first < rows_; first += terms.size()) {
      const Range rows{first, std::min(first + terms.size(), rows_)};
      for (size_t i = 0; i < rows.size(); ++i) terms[i] = term(first + i);
      total += sum_of(rows, terms.data());
    }
    return team_->sum(total).value();
  }

  // The summed weight of each class. A row's class is a whole number below `classes`.
  std::vector<double> sum_by_class(std::span<const double> class_of_row, size_t classes) const;

  // The weights with a few overwhelming ones replaced by the median, if there are any such. What is
  // estimated from the table as a whole, such as the start, must suit the ordinary rows.
  std::optional<std::vector<double>> tamed() const;

 private:
  size_t rows_;
  std::span<const double> values_;
  const Team* team_;
  Team::Place place_;
  double total_;
  bool are_counts_, are_frequencies_, are_far_apart_;
};

}  // namespace pyboost
