#include "grow/members.h"

namespace pyboost {

Members::Members(std::span<const Settings> members, Scores& scores, size_t linear_rounds)
    : members_(members),
      scores_(scores),
      linear_rounds_left_(linear_rounds),
      turns_(members.size()),
      waiting_(members.size()) {
  for (size_t member = 1; member < members.size(); ++member) {
    waiting_[member] = Buffer<double>(scores.values().size());
    std::ranges::copy(scores.values(), waiting_[member].data());
  }
}

void Members::bring_in(size_t member) {
  if (member == present_) return;
  waiting_[present_] = scores_.exchange(std::move(waiting_[member]));
  present_ = member;
}

size_t Members::next_turn() {
  size_t next = 0;
  if (linear_rounds_left_ > 0) {
    --linear_rounds_left_;
    next = std::ranges::find(members_, true, &Settings::has_linear_start) - members_.begin();
  } else {
    const auto progress = [&](size_t member) {
      return (to_double(turns_[member]) + 0.5) / members_[member].rounds;
    };
    for (size_t member = 1; member < members_.size(); ++member) {
      if (progress(member) < progress(next)) next = member;
    }
    ++turns_[next];
  }
  bring_in(next);
  return next;
}

}  // namespace pyboost
