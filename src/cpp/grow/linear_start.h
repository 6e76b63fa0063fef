// A booster's first rounds can hold a linear model, which trees approximate slowly and noisily.
// Each of their trees is one feature's effect as a staircase, so the forest stays an ordinary one.
#pragma once

#include "grow/linear_fit.h"
#include "grow/round_grower.h"

namespace pyboost {

class LinearStart {
 public:
  LinearStart(const BinnedTraining& binned, ThreadPool& pool) : binned_(binned), pool_(pool) {}

  // Until this is called, it has no rounds.
  void fit(const Settings& settings, const Loss& loss, const Dataset& data,
           std::span<const double> scores);

  size_t rounds() const { return rounds_; }

  // Hands over the trees of one of its rounds, with their values set. Their gains are made
  // comparable with those of trees at `learning_rate`, which find the same gain many times over.
  void emit(size_t round, double learning_rate, const RoundGrower::Receiver& receive) const;

 private:
  const BinnedTraining& binned_;
  ThreadPool& pool_;
  std::vector<std::vector<Effect>> effects_;
  size_t rounds_ = 0;
};

}  // namespace pyboost
