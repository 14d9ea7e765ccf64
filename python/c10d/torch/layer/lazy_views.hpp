// The dispatcher hands a backend a copy of a lazily negated or conjugated tensor, so that a result
// written there is lost. Staging handles such tensors, so they bypass that for this backend.
#pragma once

#include <ATen/native/MathBitsFallback.h>
#include <torch/csrc/distributed/c10d/ProcessGroup.hpp>
#include <torch/library.h>

namespace c10d_torch {

inline bool is_for_this_backend(const c10::OperatorHandle &op, const torch::jit::Stack &stack) {
  size_t first = stack.size() - op.schema().arguments().size();
  size_t index = first + op.schema().argumentIndexWithName("process_group").value_or(0);
  auto group = stack[index].toCustomClass<c10d::ProcessGroup>();
  std::vector<at::Device> devices = group->getDeviceTypes();
  return !devices.empty() && std::all_of(devices.begin(), devices.end(), [&](at::Device device) {
    return group->getBackend(device.type())->getBackendName() == "c10d";
  });
}

template <c10::DispatchKey Key> struct LazyViews final : at::native::MathOpFallback {
  LazyViews() : MathOpFallback(Key, c10::toString(Key)) {}

  bool is_bit_set(const at::Tensor &tensor) override {
    return tensor.key_set().has(Key);
  }

  static void kernel(const c10::OperatorHandle &op, c10::DispatchKeySet keys,
                     torch::jit::Stack *stack) {
    if (is_for_this_backend(op, *stack))
      op.redispatchBoxed(keys & c10::DispatchKeySet(c10::DispatchKeySet::FULL_AFTER, Key), stack);
    else
      LazyViews().fallback_impl(op, keys, stack); // what PyTorch does
  }

  static void install() {
    static torch::Library library(torch::Library::IMPL, "c10d", Key, __FILE__, __LINE__);
    c10::Dispatcher &dispatcher = c10::Dispatcher::singleton();
    for (const c10::OperatorName &name : dispatcher.getAllOpNames()) {
      auto op = name.name.starts_with("c10d::") ? dispatcher.findSchema(name) : std::nullopt;
      if (op && op->schema().argumentIndexWithName("process_group") &&
          !op->hasKernelForDispatchKey(Key))
        library.impl(c10::toString(name).c_str(),
                     torch::CppFunction::makeFromBoxedFunction<kernel>());
    }
  }
};

} // namespace c10d_torch
