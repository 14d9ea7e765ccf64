// The Backend that PyTorch's ProcessGroup calls, through its dispatcher.
#pragma once

#include "sparse.hpp"

#include <torch/csrc/distributed/c10d/Backend.hpp>

namespace c10d_torch {

using c10d::OpType;
using StorePtr = c10::intrusive_ptr<c10d::Store>;
using BackendPtr = c10::intrusive_ptr<c10d::Backend>;

// These two need Python, and are in module.cpp.
BackendPtr make_backend(const StorePtr &store, int rank, int size, Milliseconds timeout);
bool is_handling_an_exception();

inline Tensors flattened(const Lists &lists) {
  Tensors flat;
  for (const Tensors &list : lists)
    flat.insert(flat.end(), list.begin(), list.end());
  return flat;
}

class Backend final : public c10d::Backend {
public:
  struct Options final : c10d::Backend::Options {
    explicit Options(Milliseconds timeout) : c10d::Backend::Options("c10d", timeout) {}
  };
  using OptionsPtr = c10::intrusive_ptr<c10d::Backend::Options>;

  Backend(const std::shared_ptr<Group> &group, int rank, int size)
      : c10d::Backend(rank, size), group_(group), caller_(group, rank, size) {
    init();
  }

  ~Backend() override {
    if (group_->is_inherited())
      new std::shared_ptr<Group>(group_); // NOLINT: freeing it would join threads that are gone
    attempt([&] { group_->close(false); });
  }

  // ---- Reductions. ----

  WorkPtr allreduce(Tensors &tensors, const c10d::AllreduceOptions &opts) override {
    if (!tensors.empty() && tensors[0].is_sparse())
      return allreduce_sparse(tensors, opts);
    return call({OpType::ALLREDUCE, "c10d:all_reduce", tensors, tensors}, opts,
                [&](Collectives as) { return as.allreduce(tensors, opts.reduceOp); });
  }

  // On a GPU it allocates as it goes, so it stays on the caller's stream.
  WorkPtr allreduce_sparse(Tensors &tensors, const c10d::AllreduceOptions &opts) override {
    c10d::AllreduceOptions own = opts;
    own.asyncOp &= !tensors.at(0).is_cuda();
    return call({OpType::_ALLREDUCE_SPARSE, "c10d:sparse_all_reduce", tensors, tensors}, own,
                [&](Collectives as) {
                  return c10d_torch::allreduce_sparse(as.staging, only(tensors), opts.reduceOp);
                });
  }

  WorkPtr allreduce_coalesced(Tensors &tensors,
                              const c10d::AllreduceCoalescedOptions &opts) override {
    return call({OpType::ALLREDUCE_COALESCED, "c10d:all_reduce", tensors, tensors}, opts,
                [&](Collectives as) { return as.allreduce_many(tensors, opts.reduceOp); });
  }

  WorkPtr reduce(Tensors &tensors, const c10d::ReduceOptions &opts) override {
    return call({OpType::REDUCE, "c10d:reduce", tensors, tensors}, opts, [&](Collectives as) {
      require(opts.rootTensor == 0, C10D_E_ARGUMENT, "the root tensor must be 0");
      return as.reduce(only(tensors), opts.reduceOp, opts.rootRank);
    });
  }

  WorkPtr reduce_scatter(Tensors &outputs, Lists &inputs,
                         const c10d::ReduceScatterOptions &opts) override {
    return call({OpType::REDUCE_SCATTER, "c10d:reduce_scatter", flattened(inputs), outputs}, opts,
                [&](Collectives as) {
                  return as.reduce_scatter(only(outputs), Collectives::only_list(inputs),
                                           opts.reduceOp);
                });
  }

  WorkPtr _reduce_scatter_base(at::Tensor &output, at::Tensor &input,
                               const c10d::ReduceScatterOptions &opts) override {
    return call(
        {OpType::_REDUCE_SCATTER_BASE, "c10d:reduce_scatter", input, output}, opts,
        [&](Collectives as) { return as.reduce_scatter_many(output, input, opts.reduceOp); });
  }

  WorkPtr reduce_scatter_tensor_coalesced(Tensors &outputs, Tensors &inputs,
                                          const c10d::ReduceScatterOptions &opts) override {
    return call(
        {OpType::COALESCED, "c10d:reduce_scatter", inputs, outputs}, opts,
        [&](Collectives as) { return as.reduce_scatter_many(outputs, inputs, opts.reduceOp); });
  }

  // ---- Moving data. ----

  WorkPtr broadcast(Tensors &tensors, const c10d::BroadcastOptions &opts) override {
    return call({OpType::BROADCAST, "c10d:broadcast", tensors, tensors}, opts, [&](Collectives as) {
      return as.broadcast(tensors, opts.rootRank, opts.rootTensor);
    });
  }

  WorkPtr allgather(Lists &outputs, Tensors &inputs, const c10d::AllgatherOptions &opts) override {
    return call({OpType::ALLGATHER, "c10d:all_gather", inputs, flattened(outputs)}, opts,
                [&](Collectives as) { return as.allgather(outputs, inputs); });
  }

  WorkPtr allgather_coalesced(Lists &outputs, Tensors &inputs,
                              const c10d::AllgatherOptions &opts) override {
    return call({OpType::ALLGATHER_COALESCED, "c10d:all_gather", inputs, flattened(outputs)}, opts,
                [&](Collectives as) { return as.allgather_lists(outputs, inputs); });
  }

  WorkPtr _allgather_base(at::Tensor &output, at::Tensor &input,
                          const c10d::AllgatherOptions &opts) override {
    return call({OpType::_ALLGATHER_BASE, "c10d:all_gather", input, output}, opts,
                [&](Collectives as) { return as.allgather_many(output, input); });
  }

  WorkPtr allgather_into_tensor_coalesced(Tensors &outputs, Tensors &inputs,
                                          const c10d::AllgatherOptions &opts) override {
    return call({OpType::COALESCED, "c10d:all_gather", inputs, outputs}, opts,
                [&](Collectives as) { return as.allgather_many(outputs, inputs); });
  }

  WorkPtr gather(Lists &outputs, Tensors &inputs, const c10d::GatherOptions &opts) override {
    return call({OpType::GATHER, "c10d:gather", inputs, flattened(outputs)}, opts,
                [&](Collectives as) {
                  at::TensorList parts;
                  if (as.is_root(opts.rootRank))
                    parts = as.one_each(Collectives::only_list(outputs));
                  return as.gather(parts, only(inputs), opts.rootRank);
                });
  }

  // It overrides a function that PyTorch 2.10 lacks.
  // NOLINTNEXTLINE(clang-diagnostic-inconsistent-missing-override)
  WorkPtr gather_single(at::Tensor &output, at::Tensor &input, const c10d::GatherOptions &opts) {
    return call({OpType::GATHER, "c10d:gather", input, output}, opts,
                [&](Collectives as) { return as.gather(output, input, opts.rootRank); });
  }

  WorkPtr scatter(Tensors &outputs, Lists &inputs, const c10d::ScatterOptions &opts) override {
    return call({OpType::SCATTER, "c10d:scatter", flattened(inputs), outputs}, opts,
                [&](Collectives as) { return as.scatter(only(outputs), inputs, opts.rootRank); });
  }

  WorkPtr alltoall(Tensors &outputs, Tensors &inputs, const c10d::AllToAllOptions &opts) override {
    return call({OpType::ALLTOALL, "c10d:all_to_all", inputs, outputs}, opts,
                [&](Collectives as) { return as.alltoall(outputs, inputs); });
  }

  WorkPtr alltoall_base(at::Tensor &output, at::Tensor &input, std::vector<int64_t> &output_splits,
                        std::vector<int64_t> &input_splits,
                        const c10d::AllToAllOptions &opts) override {
    return call({OpType::ALLTOALL_BASE, "c10d:all_to_all", input, output}, opts,
                [&](Collectives as) {
                  return as.alltoall(output, input, as.counts_of_rows(output, output_splits),
                                     as.counts_of_rows(input, input_splits));
                });
  }

  // Where the group has a GPU, no rank leaves before all ranks' streams have come this far.
  WorkPtr barrier(const c10d::BarrierOptions &opts) override {
    std::optional<at::Device> gpu = caller_.streams.gpu();
    if (!gpu && !opts.device_ids.empty() && has_used_cuda())
      gpu = at::Device(at::kCUDA, static_cast<at::DeviceIndex>(opts.device_ids[0]));
    return call({OpType::BARRIER, "c10d:barrier", {}, {}}, opts, [&](Collectives as) {
      if (gpu)
        as.staging.before(caller_.streams.mark(*gpu));
      return c10d_barrier;
    });
  }

  // Any call's timeout names all the ranks that have not come.
  void monitoredBarrier(const c10d::BarrierOptions &opts, bool /*wait_all_ranks*/) override {
    c10d::BarrierOptions blocking = opts;
    blocking.asyncOp = false;
    blocking.timeout = opts.timeout.count() == 0 ? Milliseconds(1) : opts.timeout;
    barrier(blocking);
  }

  // ---- Messages and batches. ----

  WorkPtr send(Tensors &tensors, int to, int tag) override {
    return caller_.message({OpType::SEND, "c10d:send", tensors, tensors}, tensors, peer(to), tag);
  }

  WorkPtr recv(Tensors &tensors, int from, int tag) override {
    return caller_.message({OpType::RECV, "c10d:recv", tensors, tensors}, tensors, peer(from), tag);
  }

  WorkPtr recvAnysource(Tensors &tensors, int tag) override {
    return caller_.message({OpType::RECVANYSOURCE, "c10d:recvAnySource", tensors, tensors}, tensors,
                           C10D_ANY, tag);
  }

  // PyTorch does not say for which device it asks. Without this, a batch of messages gives a work
  // for each, as programs written for Gloo expect.
  bool supportsCoalescing() const override {
    return has_used_cuda();
  }

  void startCoalescing() override {
    caller_.start_batch();
  }

  WorkPtr endCoalescing() override {
    return caller_.end_batch();
  }

  // ---- The group itself. ----

  // NOLINTNEXTLINE(readability-const-return-type)
  const std::string getBackendName() const override {
    return "c10d";
  }

  // A copy, as PyTorch writes a new group's options into it.
  OptionsPtr getBackendOptions() override {
    return c10::make_intrusive<Options>(group_->timeout.load());
  }

  void setTimeout(Milliseconds timeout) override {
    require(timeout.count() > 0, C10D_E_ARGUMENT, "the timeout must be at least 1 ms");
    group_->timeout = timeout;
  }

  // The numbers start at 0 on all ranks, so there is nothing to agree on.
  void setSequenceNumberForGroup() override {}

  uint64_t getSequenceNumberForGroup() override {
    return caller_.sequence();
  }

  void eagerConnectSingleDevice(at::Device device) override {
    if (device.is_cuda())
      caller_.bind(device);
  }

  bool supportsSplitting() const override {
    return true;
  }

  BackendPtr split(const StorePtr &store, const std::vector<int> &ranks,
                   const OptionsPtr &opts) override {
    auto own = std::find(ranks.begin(), ranks.end(), rank_);
    if (own == ranks.end())
      return nullptr;
    for (int rank : ranks)
      peer(rank);
    return derive(store, static_cast<int>(own - ranks.begin()), static_cast<int>(ranks.size()),
                  opts->timeout);
  }

  BackendPtr merge(const StorePtr &store, const OptionsPtr &opts, const int &rank,
                   const int &size) override {
    return derive(store, rank, size, opts->timeout);
  }

  c10d::ErrorType getError() override {
    std::exception_ptr error = group_->error();
    return !error              ? c10d::ErrorType::SUCCESS
           : is_timeout(error) ? c10d::ErrorType::TIMEOUT
                               : c10d::ErrorType::COMM_ERROR;
  }

  void abort() override {
    group_->abort();
  }

  void shutdown() override {
    group_->close(is_handling_an_exception());
  }

private:
  template <class CallOptions, class Stage>
  WorkPtr call(const Label &label, const CallOptions &opts, const Stage &stage) {
    return caller_.collective(label, opts, [&](Staging &staging) -> Launch {
      return stage(Collectives{staging, rank_, size_});
    });
  }

  int peer(int rank) const {
    require(rank >= 0 && rank < size_, C10D_E_ARGUMENT, "there is no rank ", rank,
            " in a group of ", size_);
    return rank;
  }

  // PyTorch asks once for each type of device, with one store, and keeps the first answer.
  BackendPtr derive(const StorePtr &store, int rank, int size, Milliseconds timeout) {
    BackendPtr made = derived_.lock();
    if (made && derived_store_.lock() == store)
      return made;
    made = make_backend(store, rank, size, timeout);
    if (std::optional<at::Device> gpu = getBoundDeviceId())
      made->eagerConnectSingleDevice(*gpu);
    derived_ = made;
    derived_store_ = store;
    return made;
  }

  const std::shared_ptr<Group> group_;
  Caller caller_;
  c10::weak_intrusive_ptr<c10d::Backend> derived_{BackendPtr()};
  c10::weak_intrusive_ptr<c10d::Store> derived_store_{StorePtr()};
};

} // namespace c10d_torch
