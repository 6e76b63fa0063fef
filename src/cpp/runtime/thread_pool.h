// A pool that lives for one fit or one prediction. No thread outlives the call, so a forked child
// inherits nothing that could hang it.
//
// Each worker starts on its own stretch of the tasks, which keeps its rows in its cache from one
// stage to the next, and then takes what the others have not started. The caller is worker 0 and
// never waits for a thread that has yet to wake.
#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace pyboost {

constexpr size_t ceil_div(size_t a, size_t b) { return (a + b - 1) / b; }

// The indices begin, ..., end - 1.
struct Range {
  size_t begin = 0, end = 0;

  size_t size() const { return end - begin; }
  // One of `parts` near-equal pieces.
  Range part(size_t index, size_t parts) const {
    return {begin + size() * index / parts, begin + size() * (index + 1) / parts};
  }
};

class ThreadPool {
 public:
  // `poll` runs on the calling thread about ten times a second, and stops the work by throwing.
  explicit ThreadPool(size_t threads, std::function<void()> poll = {});
  ~ThreadPool();

  size_t size() const { return cursors_.size(); }

  // Calls task(index, worker) for every index below `count`, and rethrows the first exception.
  // `work` estimates the total in simple steps: a small job is not worth waking a thread for.
  template <class Task>
  void run(size_t count, size_t work, const Task& task) {
    if (count > 1 && size() > 1 && work >= kWorthSharing) return share(count, std::cref(task));
    for (size_t index = 0; index < count; ++index) {
      task(index, size_t{0});
      if ((unpolled_work_ += work / count + 1) >= kWorkPerPoll) checkpoint();
    }
  }

  // Calls task(rows, worker) for consecutive ranges of `chunk` rows, whatever the pool's size.
  template <class Task>
  void run_chunks(size_t rows, size_t chunk, size_t work_per_row, const Task& task) {
    run(ceil_div(rows, chunk), rows * work_per_row, [&](size_t index, size_t worker) {
      task(Range{index * chunk, std::min(rows, (index + 1) * chunk)}, worker);
    });
  }

  // Throws if the work should stop. A long task calls this now and then, from any thread.
  void checkpoint();

 private:
  using SharedTask = std::function<void(size_t, size_t)>;

  static constexpr size_t kWorthSharing = 16'000;
  static constexpr size_t kWorkPerPoll = 100'000;

  struct alignas(64) Cursor {
    std::atomic<size_t> next{0};
    size_t end = 0;
    std::atomic<bool> is_working{false};  // its worker, on any task of the job
  };

  void share(size_t count, const SharedTask& task);
  void start_threads(size_t workers);
  void serve(size_t worker);
  void drain(size_t worker);
  void record_failure();
  void announce();

  // Grouped by who writes them and when, since a cache line is slow to pass between cores.
  std::vector<Cursor> cursors_;
  std::vector<std::thread> threads_;
  bool may_start_ = true;  // until the system refuses a thread
  std::thread::id caller_ = std::this_thread::get_id();
  std::atomic<bool> failed_{false}, stopping_{false};
  std::exception_ptr failure_;

  alignas(64) std::atomic<const SharedTask*> task_{nullptr};  // null between jobs
  std::atomic<size_t> announcements_{0}, sleeping_{0};
  std::mutex mutex_;
  std::condition_variable wake_;

  alignas(64) std::function<void()> poll_;
  std::chrono::steady_clock::time_point polled_ = std::chrono::steady_clock::now();
  size_t unpolled_work_ = 0;
};

}  // namespace pyboost
