// AdaBoost's weak learner, a one-question classifier, and the search for the best one.
#pragma once

#include <optional>
#include <vector>

#include "articles/shortlist.h"
#include "articles/sorted_columns.h"

namespace pyboost {

struct Stump {
  int feature = 0;
  double threshold = 0;
  int polarity = 1;
  double alpha = 0;                       // its say in the vote
  size_t rows_below = 0, rows_above = 0;  // in training, for explanations

  int predict(Matrix::RowView x) const { return (2 * (x[feature] > threshold) - 1) * polarity; }
};

class StumpSearch {
 public:
  struct Result {
    Stump stump;
    double error;  // the weight of the rows that it gets wrong
  };

  StumpSearch(const Matrix& X, ThreadPool& pool);

  // The stump of lowest weighted error, or none if no feature has two values. Features are scanned
  // in order, thresholds upward and polarity +1 before -1; the first wins a tie.
  std::optional<Result> best_stump(Vector y, Vector weights);

 private:
  const Matrix& X_;
  ThreadPool& pool_;
  std::vector<SortedColumn> columns_;
  std::vector<Shortlist> shortlists_;
  std::vector<double> signed_weights_;
};

}  // namespace pyboost
