// Calls on CUDA tensors, by ProcessGroupNCCL's contract. All of the stream logic is here.
//
// - A blocking call goes on the caller's stream. The caching allocator reuses memory only in that
//   stream's order, so nothing need be kept.
// - An asynchronous call goes on the backend's stream, which first waits for the caller's. Its
//   tensors and buffers belong to the caller's stream, so they are kept until wait() has put that
//   stream behind the call, or until the call has ended.
// - The library runs a group's calls in order, whatever their streams. Their copies are outside
//   that order, so a blocking call first waits for the backend's stream.
//
// It needs no CUDA header, so that a machine with no toolkit can build it.
#pragma once

#include "group.hpp"

#include <c10/core/CachingDeviceAllocator.h>
#include <c10/core/Event.h>
#include <c10/core/StreamGuard.h>

#include <dlfcn.h>

// Of PyTorch's stable C interface. A build without CUDA lacks it.
extern "C" __attribute__((weak)) int32_t aoti_torch_get_current_cuda_stream(int32_t gpu,
                                                                            void **stream);

namespace c10d_torch {

// Makes one call of the library, on tensors that have been staged.
using Launch = std::function<c10d_status(c10d_group *, const c10d_call *)>;

inline bool has_used_cuda() {
  return aoti_torch_get_current_cuda_stream && c10::getDeviceAllocator(at::kCUDA)->initialized();
}

inline c10::Stream current_stream(at::Device gpu) {
  return c10::impl::VirtualGuardImpl(at::kCUDA).getStream(gpu);
}

inline void *current_stream_handle(at::Device gpu) {
  void *stream = nullptr;
  require(aoti_torch_get_current_cuda_stream &&
              aoti_torch_get_current_cuda_stream(gpu.index(), &stream) == 0,
          C10D_E_DEVICE, "PyTorch has no current stream on ", gpu);
  return stream;
}

inline bool is_being_captured(void *stream) {
  static const auto ask = reinterpret_cast<int (*)(void *, int *)>(
      dlsym(dlopen("libcuda.so.1", RTLD_LAZY), "cuStreamIsCapturing"));
  int status = 0;
  return stream && ask && ask(stream, &status) == 0 && status != 0;
}

inline bool is_being_captured(c10::Stream stream) {
  c10::StreamGuard on_stream(stream);
  return is_being_captured(current_stream_handle(stream.device()));
}

class StreamWork final : public PendingWork {
public:
  StreamWork(const Label &label, std::shared_ptr<Group> group, c10::Stream stream)
      : PendingWork(label), group_(std::move(group)), stream_(stream) {}

  void enqueue(Staging staging, const Launch &launch, c10d_call call, bool is_async) {
    c10::StreamGuard on_stream(stream_);
    call.stream = current_stream_handle(stream_.device());
    is_captured_ = is_being_captured(call.stream);
    call.work = is_captured_ ? nullptr : &handle;
    std::exception_ptr error = attempt([&] {
      staging.load();
      check(launch(group_->handle().get(), &call));
      staging.store();
    });
    end_profiling();
    rethrow_interruption();
    // An asynchronous call's work tells of the group's failure, however early that is known.
    if (error && (!is_async || is_captured_ || !group_->error()))
      std::rethrow_exception(error);
    outlasts_library_ = (staging.has_stores() || error) && !is_captured_;
    if (is_async || outlasts_library_)
      end_.record(stream_);
    if (is_async)
      kept_ = std::move(staging);
    if (is_captured_ || error) // the library has no work to ask about
      end(error, [] {})();
    if (is_async && !is_captured_) // a capture ends only after a wait
      group_->pending->add(self<PendingWork>());
  }

  bool poll(Milliseconds wait) override {
    bool is_done = has_ended();
    c10d_status status = is_done ? C10D_OK : c10d_work_test(handle, wait.count(), &is_done);
    if (status == C10D_OK && (!is_done || (outlasts_library_ && !end_.query())))
      return false;
    auto alive = self<StreamWork>();
    attempt(end(attempt([&] { check(status); }), [] {}));
    if (status == C10D_OK && !is_captured_) // a failed call's copies may still be on the stream
      let_go();
    return true;
  }

  // The current stream waits, and the host does not.
  void synchronize() override {
    WithoutGil released;
    c10::Stream current = current_stream(stream_.device());
    if (current != stream_) {
      std::lock_guard lock(mutex_);
      end_.recordOnce(stream_);
      end_.block(current);
    }
    let_go();
  }

  void blockCurrentStream() override {
    synchronize();
  }

  // It has its value at once, and whoever uses that waits for the stream. So it can carry only an
  // error that is known by now.
  FuturePtr getFuture() override {
    WithoutGil released;
    FuturePtr future = future_of_tensors({stream_.device()});
    c10::StreamGuard on_stream(stream_);
    if (std::exception_ptr error = known_error())
      future->setError(error);
    else
      future->markCompleted(result_);
    return future;
  }

  Tensors result() override {
    return result_;
  }

private:
  // With a timeout, the host waits too.
  bool await(Milliseconds timeout) override {
    synchronize();
    if (timeout.count() > 0)
      return poll_until(deadline_in(timeout));
    if (std::exception_ptr error = known_error())
      std::rethrow_exception(error);
    return true;
  }

  void watch() override {
    group_->pending->watch(self<PendingWork>());
  }

  std::exception_ptr known_error() {
    std::exception_ptr error = group_->error();
    return has_ended() || (error && poll(Milliseconds(0))) ? exception() : error;
  }

  void let_go() {
    Staging freed_without_the_lock;
    group_->pending->remove(*this);
    std::lock_guard lock(mutex_);
    std::swap(freed_without_the_lock, kept_);
  }

  const std::shared_ptr<Group> group_;
  const c10::Stream stream_;
  c10::Event end_{at::kCUDA};
  bool is_captured_ = false;
  bool outlasts_library_ = false; // by its copies
  Staging kept_;
};

// A group's GPU and its own stream there.
class Streams {
public:
  std::optional<at::Device> gpu() {
    std::lock_guard lock(mutex_);
    return own_ ? std::optional(own_->device()) : std::nullopt;
  }

  // Needs the group's turn. As NCCL's groups do, it takes no part in an order among groups.
  void bind(Group &group, at::Device device) {
    c10d_bind_options options{};
    options.unordered = 1;
    require(!is_being_captured(current_stream_handle(device)), C10D_E_ARGUMENT,
            "a group's first call on CUDA tensors cannot be captured in a graph; make one before "
            "the capture, or pass `device_id`");
    c10d_status status = c10d_group_bind_with(group.handle().get(), device_of(device), &options);
    rethrow_interruption();
    check(status);
    std::lock_guard lock(mutex_);
    own_ = c10::impl::VirtualGuardImpl(at::kCUDA).getStreamFromGlobalPool(device);
    baton_.emplace(at::kCUDA);
  }

  void check_device(at::Device device) {
    at::Device bound = device.is_cuda() ? gpu().value_or(device) : device;
    require(device == bound, C10D_E_ARGUMENT, "the tensor is on ", device,
            ", but the group is bound to ", bound);
  }

  // The stream for the next call on tensors of `device`.
  c10::Stream prepare(at::Device device, bool is_async) {
    std::lock_guard lock(mutex_);
    c10::Stream callers = current_stream(device);
    bool was_async = std::exchange(latest_was_async_, is_async);
    if (is_async)
      hand_over(callers, *own_);
    else if (was_async && is_being_captured(callers) == is_being_captured(*own_))
      hand_over(*own_, callers); // which cannot cross the edge of a capture
    return is_async ? *own_ : callers;
  }

  // Gives a function that blocks until the work that is now on the current stream has ended, and
  // that on the backend's. The library's deadlines bound its own share of that.
  std::function<void()> mark(at::Device device) {
    auto marks = std::make_shared<std::vector<c10::Event>>();
    std::lock_guard lock(mutex_);
    marks->emplace_back(at::kCUDA).record(current_stream(device));
    if (own_)
      marks->emplace_back(at::kCUDA).record(*own_);
    return [marks] {
      for (const c10::Event &mark : *marks)
        mark.synchronize();
    };
  }

private:
  void hand_over(c10::Stream from, c10::Stream to) {
    baton_->record(from);
    baton_->block(to);
  }

  std::mutex mutex_;
  std::optional<c10::Stream> own_;
  std::optional<c10::Event> baton_;
  bool latest_was_async_ = false;
};

} // namespace c10d_torch
