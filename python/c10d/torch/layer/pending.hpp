// Calls that the library has under way: messages, and calls on CUDA tensors.
#pragma once

#include "work.hpp"

#include <condition_variable>
#include <thread>
#include <unordered_map>

namespace c10d_torch {

class PendingWork : public Work {
public:
  using Work::Work;

  ~PendingWork() override {
    c10d_work_release(handle);
  }

  // Waits for up to that long, and says whether the call has ended.
  virtual bool poll(Milliseconds wait) = 0;

  bool isCompleted() override {
    WithoutGil released;
    return poll(Milliseconds(0));
  }

  c10d_work *handle = nullptr;

protected:
  bool poll_until(Clock::time_point deadline) {
    while (!poll(slice_until(deadline))) {
      if (Clock::now() >= deadline)
        return false;
      check_signals();
    }
    return true;
  }
};

// Keeps a group's works, and so their tensors, as the caller may drop them.
class Pending : public std::enable_shared_from_this<Pending> {
public:
  using Entry = c10::intrusive_ptr<PendingWork>;

  // Works that nobody waits for are let go here, on a caller's thread, at a constant cost a call.
  void add(Entry work) {
    std::unique_lock lock(mutex_);
    bool is_due = works_.size() >= sweep_size_ || Clock::now() >= sweep_time_;
    lock.unlock();
    if (is_due)
      sweep();
    lock.lock();
    works_.emplace(work.get(), std::move(work));
  }

  void remove(const PendingWork &work) {
    decltype(works_)::node_type freed_without_the_lock;
    std::lock_guard lock(mutex_);
    freed_without_the_lock = works_.extract(&work);
  }

  // Says whether any is still under way.
  bool sweep() {
    std::vector<Entry> works;
    std::unique_lock lock(mutex_);
    for (const auto &[address, work] : works_)
      works.push_back(work);
    lock.unlock();
    size_t left = std::count_if(works.begin(), works.end(), is_under_way);
    lock.lock();
    sweep_size_ = 2 * left + 64;
    sweep_time_ = Clock::now() + Milliseconds(100 + left);
    return left > 0;
  }

  // Has a thread see the work to its end. One serves them all.
  void watch(Entry work) {
    std::lock_guard lock(mutex_);
    if (is_stopping_)
      return;
    if (!thread_.joinable())
      thread_ = std::thread([self = shared_from_this()] { self->serve(); });
    newly_watched_.push_back(std::move(work));
    has_news_.notify_one();
  }

  // Once the library has ended all the calls.
  void stop() {
    std::unique_lock lock(mutex_);
    is_stopping_ = true;
    std::thread thread = std::move(thread_);
    lock.unlock();
    has_news_.notify_one();
    if (thread.joinable())
      thread.get_id() == std::this_thread::get_id() ? thread.detach() : thread.join();
    sweep();
  }

private:
  // The library's wait cannot be woken, so a newly watched work may be seen this late.
  static constexpr int64_t kLookIntervalMs = 2;

  static bool is_under_way(const Entry &work) {
    return !work->poll(Milliseconds(0));
  }

  bool take_news(std::vector<Entry> &watched) {
    std::unique_lock lock(mutex_);
    has_news_.wait(lock,
                   [&] { return is_stopping_ || !watched.empty() || !newly_watched_.empty(); });
    std::move(newly_watched_.begin(), newly_watched_.end(), std::back_inserter(watched));
    newly_watched_.clear();
    return !watched.empty();
  }

  void serve() {
    pthread_setname_np(pthread_self(), "c10d-futures");
    std::vector<Entry> watched;
    std::vector<c10d_work *> handles;
    while (take_news(watched)) {
      handles.clear();
      for (const Entry &work : watched)
        handles.push_back(work->handle);
      size_t index = 0;
      c10d_work_test_any(handles.data(), handles.size(), kLookIntervalMs, &index);
      if (index < watched.size() && watched[index]->poll(Milliseconds(kLookIntervalMs)))
        watched.erase(watched.begin() + static_cast<ptrdiff_t>(index));
    }
  }

  std::mutex mutex_;
  std::unordered_map<const PendingWork *, Entry> works_;
  size_t sweep_size_ = 0;
  Clock::time_point sweep_time_;
  std::condition_variable has_news_;
  std::vector<Entry> newly_watched_;
  std::thread thread_;
  bool is_stopping_ = false;
};

} // namespace c10d_torch
