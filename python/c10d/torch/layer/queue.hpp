// The order of a group's collectives.
//
// The library has a queue of its own, but a call's staging copies must keep their place in the
// order too. So calls wait here, and are made as blocking ones.
#pragma once

#include "work.hpp"

#include <condition_variable>
#include <deque>
#include <thread>

namespace c10d_torch {

class Queue : public std::enable_shared_from_this<Queue> {
public:
  struct Job {
    std::function<void()> run;
    c10::intrusive_ptr<Work> work;
  };

  // While one exists, all earlier calls have ended, and no other runs.
  class Turn {
  public:
    explicit Turn(Queue &queue) : queue_(queue) {
      Lock lock(queue.mutex_);
      queue.await(lock, Clock::time_point::max(), nullptr, [&] { return queue.is_idle(); });
      queue.runner_ = std::this_thread::get_id();
    }

    Turn(const Turn &) = delete;

    ~Turn() {
      std::lock_guard lock(queue_.mutex_);
      queue_.pass_turn();
    }

  private:
    Queue &queue_;
  };

  void add(Job job) {
    Lock lock(mutex_);
    require(!is_stopping_, C10D_E_ARGUMENT, "the group has been destroyed");
    while (threads_.size() < kThreads)
      threads_.emplace_back([self = shared_from_this()] { self->serve(); });
    jobs_.push_back(std::move(job));
    bool can_start = runner_ == std::thread::id();
    lock.unlock();
    if (can_start)
      has_job_.notify_one();
  }

  // False at the deadline.
  bool await(const Work &work, Clock::time_point deadline) {
    Lock lock(mutex_);
    bool may_run_it = deadline == Clock::time_point::max();
    return await(lock, deadline, may_run_it ? &work : nullptr, [&] { return work.has_ended(); });
  }

  bool is_busy() {
    std::lock_guard lock(mutex_);
    return !is_idle();
  }

  // Whether this thread runs a future's callback, for this queue.
  bool is_in_callback() const {
    return served_ == this;
  }

  // Whether this thread runs a signal's handler, within a call of this queue.
  bool is_in_call() {
    std::lock_guard lock(mutex_);
    return runner_ == std::this_thread::get_id();
  }

  // The threads end once the queue is empty.
  void stop() {
    bool would_deadlock = is_in_callback() || is_in_call();
    Lock lock(mutex_);
    is_stopping_ = true;
    std::vector<std::thread> threads = std::exchange(threads_, {});
    lock.unlock();
    has_job_.notify_all();
    for (std::thread &thread : threads)
      would_deadlock ? thread.detach() : thread.join();
  }

private:
  using Lock = std::unique_lock<std::mutex>;

  // As in Gloo. While one is in a future's callback, the other runs the calls that it may wait for.
  static constexpr size_t kThreads = 2;

  bool is_idle() const {
    return jobs_.empty() && runner_ == std::thread::id();
  }

  bool can_start() const {
    return !jobs_.empty() && runner_ == std::thread::id();
  }

  // A thread runs its `own` call if no other has begun it, which saves waking one and being woken.
  template <class Done>
  bool await(Lock &lock, Clock::time_point deadline, const Work *own, const Done &is_done) {
    while (!is_done()) {
      require(runner_ != std::this_thread::get_id(), C10D_E_ARGUMENT,
              "a signal handler cannot use the group whose call it interrupted, but for aborting "
              "or destroying it; let the handler set a flag, and make the call later");
      if (can_start() && (jobs_.front().work.get() == own || is_in_callback())) {
        run_first(lock);
        rethrow_interruption();
      } else if (Clock::now() >= deadline) {
        return false;
      } else if (changed_.wait_for(lock, slice_until(deadline)) == std::cv_status::timeout) {
        lock.unlock();
        check_signals();
        lock.lock();
      }
    }
    return true;
  }

  void pass_turn() {
    runner_ = {};
    changed_.notify_all();
    if (is_stopping_)
      has_job_.notify_all();
    else if (!jobs_.empty())
      has_job_.notify_one();
  }

  // What may need the GIL, such as freeing a tensor, happens without the lock.
  void run_first(Lock &lock) {
    {
      Job job = std::move(jobs_.front());
      jobs_.pop_front();
      runner_ = std::this_thread::get_id();
      lock.unlock();
      std::exception_ptr error = attempt(std::exchange(job.run, nullptr));
      auto announce = job.work->end(error, [] {});
      lock.lock();
      pass_turn();
      lock.unlock();
      attempt(announce);
    }
    lock.lock();
  }

  void serve() {
    pthread_setname_np(pthread_self(), "c10d-torch");
    served_ = this;
    Lock lock(mutex_);
    while (!is_stopping_ || !jobs_.empty())
      can_start() ? run_first(lock) : has_job_.wait(lock);
  }

  static inline thread_local const Queue *served_;
  std::mutex mutex_;
  std::condition_variable has_job_, changed_;
  std::deque<Job> jobs_;
  std::thread::id runner_;
  std::vector<std::thread> threads_;
  bool is_stopping_ = false;
};

// An asynchronous collective on CPU tensors.
class QueuedWork final : public Work {
public:
  QueuedWork(const Label &label, std::shared_ptr<Queue> queue)
      : Work(label), queue_(std::move(queue)) {}

private:
  bool await(Milliseconds timeout) override {
    return queue_->await(*this, deadline_in(timeout));
  }

  // A callback that makes a call may be about to wait for its future, with no thread left to run
  // it.
  void watch() override {
    if (!queue_->is_in_callback())
      return;
    WithoutGil released;
    await(kNoTimeout);
  }

  const std::shared_ptr<Queue> queue_;
};

} // namespace c10d_torch
