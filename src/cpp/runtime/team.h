// The processes that share a fit. Each holds one stretch of the rows, in order of rank, and runs
// the same code on it. Wherever a result depends on all the rows, they combine their parts of it
// here.
//
// Parts are combined by recursive doubling: partners swap what they have, log2(size) times. Every
// process must make the same calls in the same order, from one thread, even if it has no rows.
#pragma once

#include <cstring>
#include <functional>
#include <memory>
#include <span>
#include <stdexcept>
#include <vector>

#include "runtime/thread_pool.h"

namespace pyboost {

class Team {
 public:
  // Carries messages between ranks, in order. Any of these may stop the fit by throwing.
  struct Link {
    virtual ~Link() = default;
    virtual void check() = 0;
    virtual void send(size_t to, std::span<const std::byte> message) = 0;  // does not wait
    virtual void receive(size_t from, const std::function<void*(size_t bytes)>& room) = 0;
  };

  Team(size_t rank, size_t size, std::unique_ptr<Link> link);

  // A process that has all the rows.
  static const Team& alone();
  bool is_alone() const { return link_ == nullptr; }
  size_t rank() const { return rank_; }

  // merge(lower, upper) adds to the items of some ranks those of the ranks that follow.
  template <class T, class Merge>
  void combine(std::vector<T>& items, const Merge& merge) const {
    static_assert(std::is_trivially_copyable_v<T>);
    if (is_alone()) return;
    link_->check();
    std::vector<T> theirs;
    for (const Step& step : steps_) {
      if (step.sends) link_->send(step.partner, std::as_bytes(std::span(items)));
      if (step.use == Use::nothing) continue;
      link_->receive(step.partner, [&](size_t bytes) {
        require_in_step(bytes % sizeof(T) == 0);
        theirs.resize(bytes / sizeof(T));
        return theirs.data();
      });
      if (step.use != Use::as_upper) items.swap(theirs);
      if (step.use != Use::as_result) merge(items, theirs);
    }
  }

  // Combines the items place by place, with fold(item, other).
  template <class T, class Fold>
  void fold_each(std::vector<T>& items, const Fold& fold) const {
    combine(items, [&](std::vector<T>& lower, const std::vector<T>& upper) {
      require_in_step(lower.size() == upper.size());
      for (size_t i = 0, end = lower.size(); i < end; ++i) fold(lower[i], upper[i]);
    });
  }

  template <class T>
  void add_up(std::vector<T>& items) const {
    fold_each(items, [](T& item, const T& other) { item += other; });
  }

  // Every process's items, end to end.
  template <class T>
  void join(std::vector<T>& items) const {
    combine(items, [](std::vector<T>& lower, const std::vector<T>& upper) {
      lower.insert(lower.end(), upper.begin(), upper.end());
    });
  }

  template <class T>
  T sum(T value) const {
    if (is_alone()) return value;
    std::vector<T> items{value};
    add_up(items);
    return items.front();
  }

  bool any(bool value) const { return sum(size_t{value}) > 0; }
  size_t max(size_t value) const;

  // With everyone's things end to end: where this process's `count` begin, and how many there are.
  struct Place {
    size_t first, total;
  };
  Place place(size_t count) const;

  // As ThreadPool::run, for tasks that themselves use the team.
  template <class Task>
  void run(ThreadPool& pool, size_t count, size_t work, const Task& task) const {
    pool.run(count, is_alone() ? work : 0, task);
  }

 private:
  enum class Use { nothing, as_lower, as_upper, as_result };  // of the partner's items
  struct Step {
    size_t partner;
    bool sends;
    Use use;
  };

  static void require_in_step(bool holds) {
    if (!holds) throw std::logic_error("the processes of a fit are out of step");
  }

  size_t rank_;
  std::unique_ptr<Link> link_;
  std::vector<Step> steps_;
};

}  // namespace pyboost
