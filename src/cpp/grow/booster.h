// The engine: table -> bins -> gradients -> trees -> forest, a round at a time.
#pragma once

#include <deque>
#include <span>
#include <vector>

#include "grow/learner.h"
#include "grow/linear_start.h"
#include "grow/turns.h"
#include "loss/metrics.h"
#include "model/forest.h"

namespace pyboost {

// All that it refers to must outlive the booster.
struct Task {
  const Settings& settings;
  Loss& loss;
  const Dataset& training;
  std::span<const uint32_t> levels;  // each column's number of them, and 0 for numbers
  std::span<const Dataset> validation;
  std::span<const double> start;  // empty for the loss's own
  // A forest to go on from. On the same table, the rounds are those that it would have gone on to.
  const Forest* earlier;
  // If there are any, the forest from `first_round` on is their mean. `settings` makes the bins.
  std::span<const Settings> members = {};
  size_t first_round = 0;
};

// Throws unless the loss is defined for the rows.
void check_dataset(const Dataset& data, const Loss& loss);

class Booster {
 public:
  Booster(const Task& task, ThreadPool& pool);
  Booster(const Booster&) = delete;

  void add_rounds(size_t rounds, double learning_rate);

  const Forest& forest() const { return forest_; }
  size_t node_count() const { return node_count_; }
  size_t linear_rounds() const { return linear_.rounds(); }
  std::span<const double> validation_scores(size_t set) const {
    return watched_.at(set).scores.values();
  }

  // Per validation set and metric.
  std::vector<std::vector<double>> evaluate(std::span<const Metric> metrics) const;

 private:
  // Rows that follow each new tree but have no say in it.
  struct Validation {
    Validation(const Dataset& data, const BinnedTraining& training, const Forest& forest,
               ThreadPool& pool);
    void add(const GrownTree& grown, ThreadPool& pool);

    BinnedColumns columns;
    RowPartition partition;
    Scores scores;
    Buffer<uint32_t> leaf_of_row;
  };

  // A member's own threads and working memory, for growing beside the others.
  struct Apart {
    Apart(const Booster& booster, size_t threads);

    ThreadPool pool;
    Learner learner;
  };

  Dataset ordinary() const;
  Forest first_forest();
  void catch_up();
  void add_round(double learning_rate);
  bool members_can_part() const;
  void add_rounds_apart(size_t rounds, double learning_rate);
  void keep(GrownTree& grown, const Settings& member);

  Task task_;
  std::span<const Settings> members_;  // a plain fit has one
  ThreadPool& pool_;
  std::optional<std::vector<double>> tamed_weights_;
  BinnedTraining binned_;
  std::vector<int32_t> places_;  // of the binned features, among the forest's
  Forest forest_;
  std::deque<Scores> scores_;  // per member
  Learner learner_;
  std::deque<Apart> apart_;
  LinearStart linear_;
  Turns turns_;
  std::deque<Validation> watched_;
  size_t node_count_ = 0;
};

}  // namespace pyboost
