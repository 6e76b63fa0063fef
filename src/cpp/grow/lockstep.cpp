#include "grow/lockstep.h"

namespace pyboost {
namespace {

// On a tiny table, passing histograms between cores costs more than a second thread saves.
size_t useful_threads(std::span<const Task> tasks, size_t threads) {
  constexpr size_t kTinyTable = 16'000;
  const Table& table = tasks.front().training.table;
  const bool is_tiny = table.rows() * table.width() * tasks.front().loss.outputs() < kTinyTable;
  return is_tiny ? std::min(threads, tasks.size()) : threads;
}

}  // namespace

template <class Work>
void Lockstep::for_each(const Work& work) {
  if (own_pools_.empty()) {
    for (size_t index = 0; index < boosters_.size(); ++index) work(index, pool_);
    return;
  }
  pool_.run(boosters_.size(), SIZE_MAX / 2,
            [&](size_t index, size_t) { work(index, own_pools_[index]); });
}

Lockstep::Lockstep(std::span<const Task> tasks, size_t threads, std::function<void()> poll)
    : pool_(useful_threads(tasks, threads), std::move(poll)), boosters_(tasks.size()) {
  const Table& table = tasks.front().training.table;
  if (tasks.front().loss.outputs() < tasks.size() &&
      whole_trees_are_faster(table.rows(), table.width(), tasks.size(), pool_.size())) {
    while (own_pools_.size() < tasks.size())
      own_pools_.emplace_back(1, [this] { pool_.checkpoint(); });
  }
  for_each([&](size_t index, ThreadPool& pool) {
    boosters_[index] = std::make_unique<Booster>(tasks[index], pool);
  });
}

std::vector<std::vector<std::vector<double>>> Lockstep::add_rounds(
    size_t rounds, double learning_rate, std::span<const Metric> metrics) {
  std::vector<std::vector<std::vector<double>>> values(boosters_.size());
  // A booster on a thread of its own hears that it should stop only between steps.
  const size_t step = own_pools_.empty() ? rounds : 1;
  for (size_t done = step; done <= rounds && rounds > 0; done += step) {
    for_each([&](size_t index, ThreadPool&) {
      boosters_[index]->add_rounds(step, learning_rate);
      if (done == rounds) values[index] = boosters_[index]->evaluate(metrics);
    });
  }
  return values;
}

}  // namespace pyboost
