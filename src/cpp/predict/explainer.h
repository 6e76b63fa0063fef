// A forest's SHAP values, and its interaction values. Any number of threads may use one explainer.
//
// The players are the columns: a category's statistics all count as that column. A pair of columns
// with statistics is a further player, whose credit the two then share equally.
// The values do not depend on the threads. A row's last bits may depend on the size of its table.
#pragma once

#include <map>

#include "predict/shap_row.h"
#include "runtime/lazy.h"

namespace pyboost {

class Explainer {
 public:
  // The forest must outlive it.
  explicit Explainer(const Forest& forest);

  // For each row and output, `out` has a place per column and one for the baseline, or with
  // `interactions`, a square of those. It must hold zeros.
  void explain(const Table& table, size_t rounds, bool interactions, double* out,
               ThreadPool& pool) const;

 private:
  template <size_t Rows>
  class Block;

  struct Outline {
    uint32_t height, points;
    double mean;  // of its leaves, by cover
  };

  struct Forks {
    explicit Forks(const Explainer& explainer);
    std::vector<std::vector<Fork>> by_tree;
  };

  template <size_t Rows>
  void explain_by(const Table& table, size_t trees, bool interactions, double* out,
                  ThreadPool& pool) const;
  Outline outline(const Tree& tree) const;

  const Forest& forest_;
  std::vector<uint32_t> used_;       // the features that the trees test
  std::vector<ShapInput> inputs_;    // by feature
  std::vector<ColumnPair> players_;  // a lone column is given twice
  std::vector<Outline> outlines_;
  std::map<uint32_t, std::vector<QuadraturePoint>> rules_;  // by their number of points
  Lazy<Forks> forks_;                                       // only for lone rows
  size_t most_terms_ = 0, steps_per_row_ = 0;
};

}  // namespace pyboost
