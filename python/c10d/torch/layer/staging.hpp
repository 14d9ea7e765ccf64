// PyTorch's tensors and ops, as the library takes them.
#pragma once

#include "errors.hpp"

#include <ATen/ATen.h>
#include <ATen/EmptyTensor.h>
#include <ATen/MemoryOverlap.h>
#include <c10/core/InferenceMode.h>
#include <c10/util/strides.h>
#include <torch/csrc/distributed/c10d/Types.hpp>

namespace c10d_torch {

using Tensors = std::vector<at::Tensor>;

// 0 if the library has none.
inline c10d_dtype dtype_of(at::ScalarType type) {
  switch (type) {
  case at::kBool: return C10D_BOOL;
  case at::kChar: return C10D_INT8;
  case at::kByte: return C10D_UINT8;
  case at::kShort: return C10D_INT16;
  case at::kUInt16: return C10D_UINT16;
  case at::kInt: return C10D_INT32;
  case at::kUInt32: return C10D_UINT32;
  case at::kLong: return C10D_INT64;
  case at::kUInt64: return C10D_UINT64;
  case at::kFloat8_e4m3fn: return C10D_FLOAT8_E4M3;
  case at::kFloat8_e5m2: return C10D_FLOAT8_E5M2;
  case at::kHalf: return C10D_FLOAT16;
  case at::kBFloat16: return C10D_BFLOAT16;
  case at::kFloat: return C10D_FLOAT32;
  case at::kDouble: return C10D_FLOAT64;
  case at::kComplexFloat: return C10D_COMPLEX64;
  case at::kComplexDouble: return C10D_COMPLEX128;
  default: return c10d_dtype{};
  }
}

// A dtype that the library lacks moves as integers of its size.
inline at::ScalarType carrier_of(const at::Tensor &tensor) {
  if (dtype_of(tensor.scalar_type()))
    return tensor.scalar_type();
  switch (tensor.element_size()) {
  case 1: return at::kByte;
  case 2: return at::kShort;
  case 4: return at::kInt;
  default: return at::kLong;
  }
}

inline c10d_device device_of(at::Device device) {
  return device.is_cuda() ? C10D_CUDA(device.index()) : C10D_CPU;
}

inline c10d_tensor view_of(const at::Tensor &tensor) {
  return c10d_tensor_wrap(tensor.const_data_ptr(), tensor.numel(), dtype_of(carrier_of(tensor)),
                          device_of(tensor.device()));
}

// Elements of `owner`'s storage, unknown to autograd, and whatever becomes of `owner`.
inline at::Tensor alias_of(const at::Tensor &owner, at::IntArrayRef sizes, at::IntArrayRef strides,
                           int64_t offset) {
  auto alias = at::detail::make_tensor<c10::TensorImpl>(
      c10::Storage(owner.storage()),
      c10::DispatchKeySet(owner.is_cuda() ? c10::DispatchKey::CUDA : c10::DispatchKey::CPU),
      c10::scalarTypeToTypeMeta(carrier_of(owner)));
  alias.unsafeGetTensorImpl()->set_sizes_and_strides(sizes, strides, offset);
  alias._set_conj(owner.is_conj());
  alias._set_neg(owner.is_neg());
  return alias;
}

inline at::Tensor alias_of(const at::Tensor &tensor) {
  return alias_of(tensor, tensor.sizes(), tensor.strides(), tensor.storage_offset());
}

// A call may run on a thread that waits for it, whose modes and transforms are not the call's.
struct WithoutModes {
  c10::impl::ForceDispatchKeyGuard keys{c10::default_included_set,
                                        c10::default_excluded_set | c10::python_ks};
};

// One call's tensors. It keeps their memory alive, and gives the library one view for each list.
// Where no view will do, the list goes end to end through a buffer. The copies run with the call,
// so that they keep its place in the order.
class Staging {
public:
  c10d_tensor input(at::TensorList parts) {
    return add(parts, kRead);
  }

  c10d_tensor output(at::TensorList parts) {
    return latest_output_ = add(parts, kWritten);
  }

  c10d_tensor in_place(at::TensorList parts) {
    return add(parts, kRead | kWritten);
  }

  // An input that may overlap the latest output in any way. The library takes that only where the
  // smaller is part `slot` of the larger.
  c10d_tensor input_beside_output(at::TensorList parts, std::optional<int> slot) {
    c10d_tensor view = input(parts);
    return clashes(view, latest_output_, slot) ? add_buffer(parts, kRead) : view;
  }

  // A step to take before the call, and before the copies of what is added later.
  void before(std::function<void()> step) {
    loads_.push_back(std::move(step));
  }

  // After the call, `to` gets the value of `from`.
  void mirror(const at::Tensor &to, const at::Tensor &from) {
    admit(to, kWritten);
    stores_.emplace_back(copying(alias_of(to), alias_of(from)));
  }

  // For `data`, which has been added.
  c10d_reduce_op op(const c10d::ReduceOp &op, const at::Tensor &data) {
    c10d_dtype dtype = dtype_of(data.scalar_type());
    require(dtype, C10D_E_TYPE, "c10d cannot reduce a tensor of ", data.scalar_type());
    c10d_reduce_op made = c10d_reduce_op_of(static_cast<c10d_op_kind>(op.op_), factor_of(op));
    check(c10d_reduce_op_check(made, dtype, device_of(data.device())));
    if (op.supplement_ && !is_on_gpu(supplement_of(op).tensor_factor))
      check(c10d_reduce_op_copy(made, nullptr, &made)); // its value now, as the call may run later
    return made;
  }

  at::Device device() const {
    return device_.value_or(at::kCPU);
  }

  bool has_stores() const {
    return !stores_.empty();
  }

  void load() const {
    take(loads_);
  }

  void store() const {
    take(stores_);
  }

private:
  enum { kRead = 1, kWritten = 2 };
  using Steps = std::vector<std::function<void()>>;

  static void take(const Steps &steps) {
    if (steps.empty())
      return;
    WithoutModes plain;
    c10::InferenceMode may_write_any_tensor;
    for (const auto &step : steps)
      step();
  }

  static std::function<void()> copying(at::Tensor to, at::Tensor from) {
    return [to = std::move(to), from = std::move(from)] { to.copy_(from); };
  }

  static bool clashes(c10d_tensor small, c10d_tensor large, std::optional<int> slot) {
    if (small.count > large.count)
      std::swap(small, large);
    auto size = static_cast<ptrdiff_t>(c10d_dtype_size(small.dtype));
    ptrdiff_t offset = static_cast<char *>(small.data) - static_cast<char *>(large.data);
    ptrdiff_t bytes = size * static_cast<ptrdiff_t>(small.count);
    return bytes > 0 && offset > -bytes && offset < size * static_cast<ptrdiff_t>(large.count) &&
           !(slot && offset == *slot * bytes);
  }

  static bool is_on_gpu(const at::Tensor &tensor) {
    return tensor.defined() && tensor.is_cuda();
  }

  static const c10d::NCCLPreMulSumSupplement &supplement_of(const c10d::ReduceOp &op) {
    return static_cast<const c10d::NCCLPreMulSumSupplement &>(*op.supplement_);
  }

  c10d_factor factor_of(const c10d::ReduceOp &op) {
    if (!op.supplement_)
      return C10D_NO_FACTOR;
    const at::Tensor &tensor = supplement_of(op).tensor_factor;
    if (!tensor.defined())
      return c10d_factor_real(supplement_of(op).double_factor);
    require(dtype_of(tensor.scalar_type()), C10D_E_TYPE, "a factor cannot be of ",
            tensor.scalar_type());
    held_.push_back(tensor.storage());
    return c10d_factor_tensor(view_of(tensor));
  }

  void admit(const at::Tensor &tensor, int use) {
    require(tensor.layout() == at::kStrided && !tensor.is_nested(), C10D_E_UNSUPPORTED,
            "this call takes only dense tensors, but one is ", tensor.toString());
    require(tensor.is_cpu() || tensor.is_cuda(), C10D_E_UNSUPPORTED, "a tensor is on ",
            tensor.device(), ", which is no CPU or CUDA device");
    require(tensor.device() == device_.value_or(tensor.device()), C10D_E_TYPE,
            "a call's tensors must be on one device, but are on ", device(), " and ",
            tensor.device());
    device_ = tensor.device();
    require(at::detail::computeStorageNbytes(tensor.sizes(), tensor.strides(),
                                             tensor.element_size(),
                                             tensor.storage_offset()) <= tensor.storage().nbytes(),
            C10D_E_ARGUMENT, "a tensor's storage is too small for it, or has been freed");
    require(!(use & kWritten) || at::has_internal_overlap(tensor) != at::MemOverlap::Yes,
            C10D_E_ARGUMENT, "an expanded tensor has no room for a result; pass its clone()");
  }

  c10d_tensor add(at::TensorList parts, int use) {
    for (const at::Tensor &part : parts) {
      admit(part, use);
      require(part.dtype() == parts[0].dtype(), C10D_E_TYPE,
              "a list's tensors must have one dtype, but have ", parts[0].dtype(), " and ",
              part.dtype());
    }
    const at::Tensor &first = parts[0];
    if (parts.size() > 1 || !first.is_contiguous() || first.is_conj() || first.is_neg())
      return add_buffer(parts, use);
    if (use & kWritten)
      first.mutable_data_ptr(); // which ends the sharing of a lazy clone
    held_.push_back(first.storage());
    return view_of(first);
  }

  c10d_tensor add_buffer(at::TensorList parts, int use) {
    int64_t count = 0, offset = 0;
    for (const at::Tensor &part : parts)
      count += part.numel();
    at::Tensor buffer = at::empty({count}, at::dtype(carrier_of(parts[0])).device(device()));
    for (const at::Tensor &part : parts) {
      at::Tensor own = alias_of(part);
      at::Tensor slot =
          alias_of(buffer, part.sizes(), c10::contiguous_strides(part.sizes()), offset);
      if (use & kRead)
        loads_.push_back(copying(slot, own));
      if (use & kWritten)
        stores_.push_back(copying(own, slot));
      offset += part.numel();
    }
    held_.push_back(buffer.storage());
    return view_of(buffer);
  }

  // Storages, as a tensor may be given another while the call runs.
  c10::SmallVector<c10::Storage, 2> held_;
  Steps loads_, stores_;
  std::optional<at::Device> device_;
  c10d_tensor latest_output_{};
};

} // namespace c10d_torch
