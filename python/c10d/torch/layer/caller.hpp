// The way of a call: its number, its turn, and the kind of work that it gets.
#pragma once

#include "messages.hpp"
#include "streams.hpp"

namespace c10d_torch {

inline const at::Tensor &only(const Tensors &tensors) {
  require(tensors.size() == 1, C10D_E_ARGUMENT, "this call takes one tensor on each rank, but ",
          tensors.size(), " were given");
  return tensors[0];
}

class Caller {
public:
  Caller(std::shared_ptr<Group> group, int rank, int size)
      : group_(std::move(group)), rank_(rank), size_(size) {}

  // `stage` checks the arguments, adds them to a Staging, and gives the Launch.
  template <class Options, class Stage>
  WorkPtr collective(Label label, const Options &options, const Stage &stage) {
    group_->handle();
    Staging staging;
    Launch launch;
    label.rank = rank_;
    label.sequence = ++sequence_;
    try {
      launch = stage(staging);
      streams.check_device(staging.device());
    } catch (...) {
      skip(label);
      throw;
    }
    c10d_call call = call_with(options.timeout);
    if (staging.device().is_cuda()) {
      Queue::Turn turn = take_turn();
      return started(enqueue(label, std::move(staging), launch, call, options.asyncOp));
    }
    if (options.asyncOp)
      return started(add(label, std::move(staging), std::move(launch), call));
    return run_now(label, staging, launch, call);
  }

  // A `peer` of C10D_ANY receives from any rank.
  WorkPtr message(Label label, const Tensors &tensors, int peer, int tag) {
    const at::Tensor &tensor = only(tensors);
    label.rank = rank_;
    label.sequence = sequence_;
    if (tensor.is_cuda())
      return message_on_gpu(label, tensor, peer, tag);
    auto work = c10::make_intrusive<MessageWork>(label, group_);
    if (label.type == c10d::OpType::SEND)
      work->send(tensor, peer, tag);
    else
      work->receive(tensor, peer, tag);
    return started(work);
  }

  void start_batch() {
    batch_.emplace();
  }

  WorkPtr end_batch() {
    require(batch_.has_value(), C10D_E_ARGUMENT, "coalescing has not been started");
    Batch batch = *std::exchange(batch_, std::nullopt);
    if (batch.staging.device().is_cuda())
      batch.works.push_back(exchange({c10d::OpType::COALESCED, "c10d:coalesced", {}, {}}, batch));
    if (batch.works.size() == 1)
      return batch.works[0];
    return c10::make_intrusive<JoinedWork>(std::move(batch.works));
  }

  void bind(at::Device gpu) {
    Queue::Turn turn = take_turn();
    if (!streams.gpu())
      streams.bind(*group_, gpu);
  }

  uint64_t sequence() const {
    return sequence_;
  }

  Streams streams;

private:
  // What a coalescing manager has gathered. On a stream, messages that were enqueued one by one
  // could wait for each other, so those go out together at its end. All else has started.
  struct Batch {
    std::vector<WorkPtr> works;
    Staging staging;
    std::vector<c10d_transfer> sends, receives;
    Tensors received;
  };

  c10d_call call_with(Milliseconds timeout) const {
    c10d_call call{};
    call.timeout_ms = (timeout.count() > 0 ? timeout : group_->timeout.load()).count();
    return call;
  }

  // A blocking call that Ctrl-C ends aborts the group, whether or not it has reached the library.
  Queue::Turn take_turn() {
    try {
      return Queue::Turn(*group_->queue);
    } catch (const pybind11::error_already_set &) {
      group_->abort();
      throw;
    }
  }

  WorkPtr started(WorkPtr work) {
    if (batch_)
      batch_->works.push_back(work);
    return work;
  }

  static void run(Group &group, const Staging &staging, const Launch &launch,
                  const c10d_call &call) {
    staging.load();
    check(launch(group.handle().get(), &call));
    staging.store();
  }

  WorkPtr run_now(const Label &label, const Staging &staging, const Launch &launch,
                  const c10d_call &call) {
    auto work = c10::make_intrusive<Work>(label);
    Queue::Turn turn = take_turn();
    std::exception_ptr error = attempt([&] { run(*group_, staging, launch, call); });
    work->end(error, [] {})();
    rethrow_interruption();
    if (error)
      std::rethrow_exception(error);
    return work;
  }

  WorkPtr add(const Label &label, Staging staging, Launch launch, const c10d_call &call) {
    auto work = c10::make_intrusive<QueuedWork>(label, group_->queue);
    auto job = [group = group_, staging = std::move(staging), launch = std::move(launch), call] {
      run(*group, staging, launch, call);
    };
    group_->queue->add({std::move(job), work});
    return work;
  }

  // A collective that is refused here takes its place in the order, as one does in the library, so
  // that it is never paired with the next.
  void skip(const Label &label) {
    auto refused = [group = group_] {
      c10d_call invalid{};
      invalid.timeout_ms = -1;
      c10d_barrier(group->handle().get(), &invalid);
    };
    group_->queue->add({refused, c10::make_intrusive<Work>(label)});
  }

  // Needs the group's turn if it is not bound.
  WorkPtr enqueue(const Label &label, Staging staging, const Launch &launch, const c10d_call &call,
                  bool is_async) {
    at::Device gpu = staging.device();
    if (!streams.gpu())
      streams.bind(*group_, gpu);
    auto work = c10::make_intrusive<StreamWork>(label, group_, streams.prepare(gpu, is_async));
    work->enqueue(std::move(staging), launch, call, is_async);
    return work;
  }

  WorkPtr message_on_gpu(const Label &label, const at::Tensor &tensor, int peer, int tag) {
    require(
        peer != C10D_ANY, C10D_E_UNSUPPORTED,
        "a CUDA tensor can be received only from a given rank, as NCCL has no receive from any");
    // Binding takes all ranks, as PyTorch says that a batch does if it is the first call.
    require(batch_ || size_ <= 2 || streams.gpu(), C10D_E_ARGUMENT,
            "a lone send or receive cannot be the group's first call on CUDA tensors; pass "
            "`device_id`, or let all ranks make a collective on them first");
    Batch lone, &batch = batch_ ? *batch_ : lone;
    if (label.type == c10d::OpType::SEND) {
      batch.sends.push_back({batch.staging.input(tensor), peer, tag});
    } else {
      batch.receives.push_back({batch.staging.output(tensor), peer, tag});
      batch.received.push_back(tensor);
    }
    return batch_ ? nullptr : exchange(label, lone);
  }

  WorkPtr exchange(Label label, Batch &batch) {
    streams.check_device(batch.staging.device());
    if (!streams.gpu())
      bind(batch.staging.device());
    label.result = batch.received;
    auto launch = [&](c10d_group *group, const c10d_call *call) {
      return c10d_exchange(group, batch.sends.data(), batch.sends.size(), batch.receives.data(),
                           batch.receives.size(), call);
    };
    return enqueue(label, std::move(batch.staging), launch, call_with(kNoTimeout), true);
  }

  const std::shared_ptr<Group> group_;
  const int rank_, size_;
  std::atomic<uint64_t> sequence_{0};
  std::optional<Batch> batch_;
};

} // namespace c10d_torch
