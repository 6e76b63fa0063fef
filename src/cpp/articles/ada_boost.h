// AdaBoost for labels -1 and +1: each stump is fitted with more weight on the rows that the earlier
// ones got wrong, and all of them vote.
#pragma once

#include <vector>

#include "articles/stump.h"
#include "model/forest.h"

namespace pyboost {

struct AdaBoost {
  int T;  // rounds
  std::vector<Stump> stumps;
  double majority = 0;  // the whole vote when there is no stump: the mean label

  explicit AdaBoost(int T) : T(T) {}

  void fit(const Matrix& X, Vector y, ThreadPool& pool);
  double vote(Matrix::RowView x) const;
  int predict(Matrix::RowView x) const { return vote(x) >= 0 ? +1 : -1; }

  Forest to_forest(size_t features) const;
};

}  // namespace pyboost
