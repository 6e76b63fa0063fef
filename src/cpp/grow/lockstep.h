// Boosters that take their rounds together: one for a fit, and one per fold for cross-validation.
#pragma once

#include <memory>

#include "grow/booster.h"

namespace pyboost {

class Lockstep {
 public:
  // `poll` is as for ThreadPool.
  Lockstep(std::span<const Task> tasks, size_t threads, std::function<void()> poll);

  // Returns each booster's metrics after the last of the rounds.
  std::vector<std::vector<std::vector<double>>> add_rounds(size_t rounds, double learning_rate,
                                                           std::span<const Metric> metrics);

  const Booster& operator[](size_t index) const { return *boosters_.at(index); }

 private:
  template <class Work>
  void for_each(const Work& work);

  ThreadPool pool_;
  std::deque<ThreadPool> own_pools_;  // when each booster runs on one thread of `pool_`
  std::vector<std::unique_ptr<Booster>> boosters_;
};

}  // namespace pyboost
