// The library's group, what is under way in it, and its end.
#pragma once

#include "pending.hpp"
#include "queue.hpp"

namespace c10d_torch {

// A forked child has its parent's objects, but not the threads behind them.
inline unsigned fork_depth;

class Group {
public:
  // Each call holds one, so the library's group outlives the calls that are in it.
  using Handle = std::shared_ptr<c10d_group>;

  explicit Group(const c10d_group_options &options) : timeout(Milliseconds(options.timeout_ms)) {
    c10d_group *made = nullptr;
    check(c10d_group_create(&options, &made));
    handle_ = Handle(made, c10d_group_destroy);
  }

  bool is_inherited() const {
    return fork_depth_ != fork_depth;
  }

  Handle handle() {
    require(!is_inherited(), C10D_E_ARGUMENT, "a forked child cannot use its parent's group");
    Handle open = handle_if_open();
    require(open != nullptr, C10D_E_ARGUMENT, "the group has been destroyed");
    return open;
  }

  std::exception_ptr error() {
    Handle open = handle_if_open();
    return open ? attempt([&] { check(c10d_group_error(open.get())); }) : nullptr;
  }

  void abort() {
    c10d_group_abort(handle_if_open().get());
  }

  // Lets what is under way finish, unless the program `is_failing`: the other ranks may then be
  // waiting for a call that will not come, and so never get to those.
  void close(bool is_failing) {
    if (!handle_if_open())
      return;
    WithoutGil released;
    if (queue->is_in_call() || (is_failing && (queue->is_busy() || pending->sweep())))
      abort();
    std::exception_ptr interrupted =
        queue->is_in_call() ? nullptr : attempt([&] { Queue::Turn after_all_others(*queue); });
    if (interrupted)
      abort();
    queue->stop();
    release_handle();
    pending->stop();
    if (interrupted)
      std::rethrow_exception(interrupted);
  }

  const std::shared_ptr<Queue> queue = std::make_shared<Queue>();
  const std::shared_ptr<Pending> pending = std::make_shared<Pending>();
  std::atomic<Milliseconds> timeout;

private:
  Handle handle_if_open() {
    if (is_inherited())
      return nullptr;
    std::lock_guard lock(mutex_);
    return handle_;
  }

  void release_handle() {
    Handle destroyed_without_the_lock;
    std::lock_guard lock(mutex_);
    destroyed_without_the_lock.swap(handle_);
  }

  const unsigned fork_depth_ = fork_depth;
  std::mutex mutex_;
  Handle handle_;
};

} // namespace c10d_torch
