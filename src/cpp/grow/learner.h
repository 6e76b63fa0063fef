// Takes one round: scores -> gradients -> trees -> scores.
//
// It holds the working memory for that, and the data's scale. The settings and the scores come with
// each round, so any learner can take any member's round, with the same result.
#pragma once

#include "grow/leaf_values.h"
#include "grow/round_grower.h"
#include "grow/row_sampler.h"

namespace pyboost {

// A fit's independent sources of randomness.
enum Draw { kFolds, kRows, kColumns, kPairs };

class Learner {
 public:
  Learner(const Settings& settings, const Dataset& data, Loss& loss, const BinnedTraining& binned,
          ThreadPool& pool);
  Learner(const Learner&) = delete;

  // Hands each tree to `receive`, after adding it to `scores`.
  void take_round(size_t round, const Settings& settings, double learning_rate, Scores& scores,
                  const RoundGrower::Receiver& receive);

  // The first round's gradients set the scale that later ones are judged by. A learner that does
  // not take that round must find the scale, or copy it.
  void find_scale(const Settings& settings, const Scores& scores) { start(0, settings, scores); }
  bool has_scale() const { return gradients_.has_first_typicals(); }
  void copy_scale(const Learner& other) { gradients_.copy_first_typicals(other.gradients_); }

 private:
  RowSample start(size_t round, const Settings& settings, const Scores& scores);

  Settings settings_;  // of the round in hand
  const Dataset& data_;
  Loss& loss_;
  ThreadPool& pool_;
  Random random_;
  Gradients gradients_;
  RowSampler sampler_;
  RoundGrower grower_;
  LeafValues values_;
};

}  // namespace pyboost
