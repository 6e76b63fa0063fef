#pragma once

#include <atomic>
#include <memory>

namespace pyboost {

// A value that is made when first wanted, by any thread. Threads that race each make their own, and
// all but one drop it: a lock could be left held in a forked child.
template <class T>
class Lazy {
 public:
  const T& get(const auto&... arguments) const {
    const T* known = known_;
    if (known) return *known;
    auto made = std::make_unique<const T>(arguments...);
    if (!known_.compare_exchange_strong(known, made.get())) return *known;
    owner_ = std::move(made);
    return *known_;
  }

 private:
  mutable std::atomic<const T*> known_{nullptr};
  mutable std::unique_ptr<const T> owner_;
};

}  // namespace pyboost
