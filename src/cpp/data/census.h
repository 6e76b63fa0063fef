// The values of a few-valued feature, as rows beyond the sample add to them.
#pragma once

#include <atomic>
#include <mutex>
#include <span>
#include <vector>

#include "data/cuts.h"
#include "data/tally.h"

namespace pyboost {

class Census {
 public:
  Census(const Tally& sampled, size_t max_bin);

  // Safe to call from several threads, in any order.
  void notice(std::span<const double> values);

  bool has_overflowed() const { return overflowed_; }

  // What another census must notice to take in this one.
  std::vector<double> found() const;

  // Leaves the sample's cuts in place if the values turned out too many.
  void amend(Cuts& cuts) const;

 private:
  void add(double value);

  size_t max_bin_;
  std::vector<double> known_, thresholds_;
  Tally tally_;
  std::mutex mutex_;
  std::atomic<bool> overflowed_, has_missing_;
};

}  // namespace pyboost
