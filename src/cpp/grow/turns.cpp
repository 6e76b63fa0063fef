#include "grow/turns.h"

#include <algorithm>

#include "runtime/numbers.h"

namespace pyboost {

size_t Turns::next() {
  if (linear_rounds_left_ > 0) {
    --linear_rounds_left_;
    return std::ranges::find(members_, true, &Settings::has_linear_start) - members_.begin();
  }
  const auto progress = [&](size_t member) {
    return (to_double(taken_[member]) + 0.5) / members_[member].rounds;
  };
  size_t next = 0;
  for (size_t member = 1; member < members_.size(); ++member) {
    if (progress(member) < progress(next)) next = member;
  }
  ++taken_[next];
  return next;
}

}  // namespace pyboost
