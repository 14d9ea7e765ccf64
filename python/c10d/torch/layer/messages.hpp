// Sends and receives of CPU tensors.
#pragma once

#include "group.hpp"

namespace c10d_torch {

// As with Gloo, it may be pending for ever, and its timeout counts from the wait.
class MessageWork final : public PendingWork {
public:
  MessageWork(const Label &label, std::shared_ptr<Group> group)
      : PendingWork(label), group_(std::move(group)) {}

  void send(const at::Tensor &tensor, int to, int tag) {
    c10d_tensor view = staging_.input(tensor);
    start([&](c10d_group *group, const c10d_call *call) {
      return c10d_send(group, view, to, tag, call);
    });
  }

  // As with Gloo, the message may be shorter.
  void receive(const at::Tensor &tensor, int from, int tag) {
    require(tag >= 0, C10D_E_ARGUMENT, "the tag is ", tag, ", but must not be negative");
    c10d_tensor view = staging_.in_place(tensor);
    start([&](c10d_group *group, const c10d_call *call) {
      return c10d_recv_up_to(group, view, from, tag, &got_, call);
    });
    if (staging_.has_stores())
      watch();
  }

  bool poll(Milliseconds wait) override {
    bool is_done = false;
    c10d_status status = c10d_work_test(handle, wait.count(), &is_done);
    if (!is_done && status == C10D_OK)
      return false;
    auto alive = self<MessageWork>();
    Staging used;
    attempt(end(attempt([&] { check(status); }), [&] {
      used = std::move(staging_);
      used.store();
    }));
    group_->pending->remove(*this);
    return true;
  }

  // A wait for the future cannot be seen, so the timeout counts from here.
  FuturePtr getFuture() override {
    WithoutGil released;
    if (!poll(Milliseconds(0)))
      start_timeout();
    return Work::getFuture();
  }

  int sourceRank() const override {
    require(opType_ != c10d::OpType::SEND, C10D_E_ARGUMENT, "only a receive has a source");
    const_cast<MessageWork *>(this)->result();
    return got_.from;
  }

private:
  template <class Post> void start(const Post &post) {
    c10d_call call{};
    call.work = &handle;
    call.timeout_ms = C10D_FOREVER;
    staging_.load();
    check(post(group_->handle().get(), &call));
    group_->pending->add(self<PendingWork>());
  }

  void start_timeout() {
    check(c10d_work_set_timeout(handle, group_->timeout.load().count()));
  }

  bool await(Milliseconds timeout) override {
    if (timeout.count() > 0)
      return poll_until(deadline_in(timeout));
    if (poll(Milliseconds(1)))
      return true;
    start_timeout();
    return poll_until(Clock::time_point::max());
  }

  void watch() override {
    group_->pending->watch(self<PendingWork>());
  }

  const std::shared_ptr<Group> group_;
  Staging staging_;
  c10d_message got_{};
};

} // namespace c10d_torch
