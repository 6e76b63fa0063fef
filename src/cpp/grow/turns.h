// The order in which members add their rounds to the forest.
//
// Members are boosters with settings and scores of their own, and the forest is their weighted
// mean. They take turns in proportion to their rounds, so that the first rounds of the forest are a
// rougher mean of the same kind.
#pragma once

#include <span>

#include "grow/settings.h"

namespace pyboost {

class Turns {
 public:
  // A linear start's rounds come first.
  Turns(std::span<const Settings> members, size_t linear_rounds)
      : members_(members), linear_rounds_left_(linear_rounds), taken_(members.size()) {}

  // The member that takes the next round.
  size_t next();

 private:
  std::span<const Settings> members_;
  size_t linear_rounds_left_;
  std::vector<size_t> taken_;
};

}  // namespace pyboost
