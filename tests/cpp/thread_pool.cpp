// Drives the pool for ThreadSanitizer. Tasks write plain memory, so any gap in the pool's ordering
// shows as a race.
#include "runtime/thread_pool.h"

#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <stdexcept>
#include <string_view>

#include "runtime/lazy.h"

namespace {

using namespace pyboost;
using namespace std::chrono_literals;

constexpr size_t kMuchWork = 1'000'000;

void require(bool holds, const char* claim) {
  if (holds) return;
  std::fprintf(stderr, "not so: %s\n", claim);
  std::abort();
}

void runs_each_task_once(ThreadPool& pool, size_t count) {
  std::vector<size_t> runs(count), by_worker(pool.size());
  pool.run(count, kMuchWork, [&](size_t index, size_t worker) {
    ++runs[index];
    ++by_worker[worker];
    if (index % 16 == 0) std::this_thread::yield();
  });
  require(std::ranges::all_of(runs, [](size_t n) { return n == 1; }), "each task runs once");
  require(std::reduce(by_worker.begin(), by_worker.end()) == count, "a worker is one thread");
}

void passes_on_a_failure(ThreadPool& pool) {
  try {
    pool.run(50, kMuchWork, [](size_t index, size_t) {
      std::this_thread::yield();
      if (index % 7 == 3) throw std::domain_error("own");
    });
  } catch (const std::domain_error& error) {
    return require(error.what() == std::string_view("own"), "the task's error is rethrown");
  }
  require(false, "a failure reaches the caller");
}

void nests(ThreadPool& pool) {
  pool.run(8, kMuchWork, [&](size_t, size_t) {
    ThreadPool inner(2, [&] { pool.checkpoint(); });
    runs_each_task_once(inner, 20);
  });
}

void stops_when_polled(size_t threads) {
  ThreadPool pool(threads, [] { throw std::out_of_range("stop"); });
  try {
    pool.run(SIZE_MAX / 64, SIZE_MAX, [](size_t, size_t) { std::this_thread::sleep_for(100us); });
  } catch (const std::out_of_range&) {
    return;
  }
  require(false, "the poll stops the work");
}

void shares_one_lazy_value(ThreadPool& pool) {
  const Lazy<std::vector<int>> lazy;
  pool.run(16, kMuchWork, [&](size_t, size_t) {
    require(lazy.get(size_t{100}, 7).back() == 7, "a lazy value is whole");
  });
}

}  // namespace

int main() {
  for (const size_t threads : {1, 2, 3, 16}) {
    ThreadPool pool(threads);
    for (size_t round = 0; round < 200; ++round) {
      runs_each_task_once(pool, round % 67);
      shares_one_lazy_value(pool);
      if (round % 10 == 0) passes_on_a_failure(pool);
      if (round % 40 == 0) nests(pool);
      if (round % 20 == 0) std::this_thread::sleep_for(2ms);  // the workers fall asleep
    }
    stops_when_polled(threads);
  }
  std::puts("the pool is sound");
}
