// Several boosters that share one table and one forest, which is their weighted mean.
//
// Each member has its own settings and its own scores. They take turns, in proportion to their
// rounds, so that the first rounds of the forest are a rougher mean of the same kind.
#pragma once

#include "grow/scores.h"
#include "grow/settings.h"

namespace pyboost {

class Members {
 public:
  // Each starts with a copy of `scores`. A linear start's rounds come first.
  Members(std::span<const Settings> members, Scores& scores, size_t linear_rounds);

  // Moves on by one round, and puts in `scores` those of the member whose turn it is.
  size_t next_turn();
  void bring_in(size_t member);

 private:
  std::span<const Settings> members_;
  Scores& scores_;
  size_t linear_rounds_left_, present_ = 0;
  std::vector<size_t> turns_;
  std::vector<Buffer<double>> waiting_;  // per member; the present one's is empty
};

}  // namespace pyboost
