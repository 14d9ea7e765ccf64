// What PyTorch's Work offers, for any kind of call: a wait, a result and two futures.
#pragma once

#include "staging.hpp"

#include <ATen/record_function.h>
#include <torch/csrc/distributed/c10d/ProcessGroup.hpp>
#include <torch/csrc/distributed/c10d/Work.hpp>

namespace c10d_torch {

using Future = c10::ivalue::Future;
using FuturePtr = c10::intrusive_ptr<Future>;
using WorkPtr = c10::intrusive_ptr<c10d::Work>;

// A call, as PyTorch's profiler and callers see it.
struct Label {
  c10d::OpType type;
  const char *title;
  at::TensorList inputs, result;
  int rank = -1;
  uint64_t sequence = 0;
};

inline FuturePtr future_of_tensors(std::vector<at::Device> devices = {}) {
  return c10::make_intrusive<Future>(c10::ListType::ofTensors(), std::move(devices));
}

class Work : public c10d::Work {
public:
  explicit Work(const Label &label) : Work(label, at::hasCallbacks()) {}

  bool wait(Milliseconds timeout = kNoTimeout) override {
    require(await(timeout), C10D_E_TIMEOUT, "the call has not ended after ", timeout.count(),
            " ms, and goes on");
    if (c10d::allow_inflight_collective_as_graph_input())
      c10d::unregister_work(self<c10d::Work>());
    std::unique_lock lock(mutex_);
    FuturePtr future = completed_ ? future_ : FuturePtr();
    std::exception_ptr error = exception_;
    lock.unlock();
    if (future)
      future->wait(); // as with Gloo, it has its value by the end of this
    if (error)
      std::rethrow_exception(error);
    return true;
  }

  Tensors result() override {
    WithoutGil released;
    wait();
    return result_;
  }

  FuturePtr getFuture() override {
    return obtain(future_, future_of_tensors(), &Work::set_value);
  }

  FuturePtr getFutureResult() override {
    return obtain(outcome_, c10::make_intrusive<Future>(c10::AnyEnumType::get()),
                  &Work::set_outcome);
  }

  uint64_t getSequencenumber() const override {
    return sequence_;
  }

  bool has_ended() const {
    std::lock_guard lock(mutex_);
    return completed_;
  }

  // The first half of an end. It takes `last_step` only once, and only after a success. It gives
  // the second half, which runs the futures' callbacks, so the caller must hold nothing then.
  template <class Step> auto end(std::exception_ptr error, const Step &last_step) {
    std::lock_guard lock(mutex_);
    bool is_first = !std::exchange(completed_, true);
    if (is_first)
      exception_ = error ? std::move(error) : attempt(last_step);
    end_profiling(); // before a wait can return, and its caller free the profiler's records
    return [this, future = is_first ? future_ : FuturePtr(),
            outcome = is_first ? outcome_ : FuturePtr()] {
      if (outcome)
        set_outcome(*outcome);
      if (future)
        set_value(*future);
    };
  }

protected:
  // False if the time passes first.
  virtual bool await(Milliseconds /*timeout*/) {
    return true;
  }

  // Someone depends on `end`, and may never wait.
  virtual void watch() {}

  template <class Class> c10::intrusive_ptr<Class> self() {
    return c10::intrusive_ptr<Class>::reclaim_copy(static_cast<Class *>(this));
  }

  void end_profiling() {
    if (auto callback = std::exchange(recordFunctionEndCallback_, nullptr))
      callback();
  }

  const Tensors result_;

private:
  Work(const Label &label, bool is_profiled)
      : c10d::Work(label.rank, label.type, is_profiled ? label.title : nullptr,
                   is_profiled ? std::optional(label.inputs.vec()) : std::nullopt),
        result_(label.result.vec()), sequence_(label.sequence) {}

  void set_value(Future &future) const {
    if (exception_)
      future.setError(exception_);
    else
      future.markCompleted(result_);
  }

  void set_outcome(Future &future) const {
    using c10d::WorkResult;
    WorkResult outcome = !exception_              ? WorkResult::SUCCESS
                         : is_timeout(exception_) ? WorkResult::TIMEOUT
                                                  : WorkResult::COMM_ERROR;
    future.markCompleted(static_cast<int64_t>(outcome));
  }

  // Futures are made on demand, as most calls need none.
  FuturePtr obtain(FuturePtr &kept, FuturePtr made, void (Work::*set)(Future &) const) {
    std::unique_lock lock(mutex_);
    if (kept)
      return kept;
    kept = made;
    bool had_ended = completed_;
    lock.unlock();
    if (had_ended)
      (this->*set)(*made);
    else
      watch();
    return made;
  }

  const uint64_t sequence_;
  FuturePtr future_, outcome_;
};

// The calls of one coalescing manager.
class JoinedWork final : public c10d::Work {
public:
  explicit JoinedWork(std::vector<WorkPtr> works)
      : c10d::Work(-1, c10d::OpType::COALESCED), works_(std::move(works)) {}

  bool wait(Milliseconds timeout = kNoTimeout) override {
    for (const WorkPtr &work : works_)
      work->wait(timeout);
    return true;
  }

  bool isCompleted() override {
    return std::all_of(works_.begin(), works_.end(), std::mem_fn(&c10d::Work::isCompleted));
  }

  // It waits first, as that is the one way to join CPU and CUDA calls alike.
  FuturePtr getFuture() override {
    WithoutGil released;
    FuturePtr future = future_of_tensors();
    if (std::exception_ptr error = attempt([&] { wait(); }))
      future->setError(error);
    else
      future->markCompleted(Tensors());
    return future;
  }

private:
  const std::vector<WorkPtr> works_;
};

} // namespace c10d_torch
