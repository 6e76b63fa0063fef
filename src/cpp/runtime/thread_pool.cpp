#include "runtime/thread_pool.h"

#include <cstdlib>
#include <stdexcept>
#include <utility>

namespace pyboost {
namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

// Stages follow each other within microseconds, far sooner than a sleeping thread wakes. Yielding
// between looks gives the core away when another process wants it.
template <class Condition>
bool spin_until(const Condition& done) {
  const auto deadline = Clock::now() + 300us;
  do {
    for (int look = 0; look < 100; ++look) {
      if (done()) return true;
#ifdef __x86_64__
      __builtin_ia32_pause();  // leaves the core to its other hardware thread
#endif
    }
    std::this_thread::yield();
  } while (Clock::now() < deadline);
  return false;
}

// A thread's first exception allocates the runtime's own state, and the process aborts if that
// fails. So a thread does it while there is memory, and not when it comes to throw bad_alloc.
bool prepare_to_throw() {
  void* volatile room = std::malloc(16'384);  // even a nothrow new would throw within
  if (!room) return false;
  std::free(room);
  static_cast<void>(std::current_exception());
  return true;
}

}  // namespace

ThreadPool::ThreadPool(size_t threads, std::function<void()> poll)
    : cursors_(std::max<size_t>(threads, 1)), poll_(std::move(poll)) {
  prepare_to_throw();
}

ThreadPool::~ThreadPool() {
  stopping_ = true;
  announce();
  for (std::thread& thread : threads_) thread.join();
}

void ThreadPool::checkpoint() {
  if (failed_) throw std::runtime_error("cancelled");
  if (std::this_thread::get_id() != caller_) return;
  unpolled_work_ = 0;
  if (!poll_ || Clock::now() - polled_ < 100ms) return;
  poll_();
  polled_ = Clock::now();
}

void ThreadPool::start_threads(size_t workers) try {
  while (may_start_ && threads_.size() + 1 < workers) {
    threads_.emplace_back([this, worker = threads_.size() + 1] { serve(worker); });
  }
} catch (const std::exception&) {
  may_start_ = false;  // the threads already started give the same result
}

void ThreadPool::share(size_t count, const SharedTask& task) {
  const size_t workers = std::min(size(), count);
  for (size_t worker = 0; worker < size(); ++worker) {
    const Range stretch = worker < workers ? Range{0, count}.part(worker, workers) : Range{};
    cursors_[worker].next.store(stretch.begin, std::memory_order_relaxed);
    cursors_[worker].end = stretch.end;
  }
  task_ = &task;
  announce();
  start_threads(workers);  // only now, so that each can begin at once
  drain(0);

  task_ = nullptr;
  const auto is_working = [](const Cursor& cursor) { return cursor.is_working.load(); };
  while (!spin_until([&] { return std::ranges::none_of(cursors_, is_working); })) {
    std::this_thread::sleep_for(50us);
    try {
      checkpoint();
    } catch (...) {
      record_failure();
    }
  }
  if (failed_.exchange(false)) std::rethrow_exception(std::exchange(failure_, nullptr));
}

void ThreadPool::announce() {
  ++announcements_;
  if (sleeping_ == 0) return;
  const std::lock_guard lock(mutex_);
  wake_.notify_all();
}

void ThreadPool::serve(size_t worker) {
  if (!prepare_to_throw()) return;  // the others take its tasks
  for (size_t seen = 0;;) {
    const auto news = [&] { return announcements_ != seen; };
    if (!spin_until(news)) {
      std::unique_lock lock(mutex_);
      ++sleeping_;
      wake_.wait(lock, news);
      --sleeping_;
    }
    seen = announcements_;
    if (stopping_) return;
    // Counted in before looking at the task, so that the caller cannot end the job under us.
    cursors_[worker].is_working = true;
    drain(worker);
    cursors_[worker].is_working = false;
  }
}

void ThreadPool::drain(size_t worker) {
  const SharedTask* task = task_;
  if (!task) return;
  try {
    for (size_t offset = 0; offset < size(); ++offset) {
      Cursor& cursor = cursors_[(worker + offset) % size()];
      while (cursor.next < cursor.end) {
        const size_t index = cursor.next++;
        if (index >= cursor.end) break;
        checkpoint();
        (*task)(index, worker);
      }
    }
  } catch (...) {
    record_failure();
  }
}

void ThreadPool::record_failure() {
  if (!failed_.exchange(true)) failure_ = std::current_exception();
}

}  // namespace pyboost
