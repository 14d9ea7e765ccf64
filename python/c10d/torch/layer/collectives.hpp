// Each of PyTorch's collectives as a call of the library: its checks, its staging and its Launch.
// _fallback/ makes the same calls, so that one job may have ranks of both kinds.
#pragma once

#include "caller.hpp"

namespace c10d_torch {

using Counts = std::vector<size_t>;
using Views = std::vector<c10d_tensor>;
using Lists = std::vector<Tensors>;

inline Counts counts_of(at::TensorList tensors) {
  Counts counts;
  for (const at::Tensor &tensor : tensors)
    counts.push_back(tensor.numel());
  return counts;
}

inline bool are_even(const Counts &counts) {
  return std::equal(counts.begin() + 1, counts.end(), counts.begin());
}

inline void check_dtypes(const at::Tensor &output, const at::Tensor &input) {
  require(output.dtype() == input.dtype(), C10D_E_TYPE, "an output is of ", output.dtype(),
          ", but its input is of ", input.dtype());
}

// For a tensor that gets another's elements. Gloo compares shapes, and NCCL only their products.
inline void check_alike(const at::Tensor &output, const at::Tensor &input) {
  auto shape = [](const at::Tensor &tensor) {
    at::DimVector sizes(tensor.sizes());
    sizes.erase(std::remove(sizes.begin(), sizes.end(), 1), sizes.end());
    return sizes;
  };
  check_dtypes(output, input);
  require(output.is_cuda() ? output.numel() == input.numel() : shape(output) == shape(input),
          C10D_E_ARGUMENT, "an output has the shape ", output.sizes(), ", but its input has ",
          input.sizes());
}

// How Gloo combines several tensors of one rank.
inline void fold(const at::Tensor &into, const at::Tensor &other, c10d::ReduceOp::RedOpType kind) {
  switch (kind) {
  case c10d::ReduceOp::PRODUCT: into.mul_(other); break;
  case c10d::ReduceOp::MIN: into.clamp_max_(other); break;
  case c10d::ReduceOp::MAX: into.clamp_min_(other); break;
  case c10d::ReduceOp::BAND: into.bitwise_and_(other); break;
  case c10d::ReduceOp::BOR: into.bitwise_or_(other); break;
  case c10d::ReduceOp::BXOR: into.bitwise_xor_(other); break;
  default: into.add_(other);
  }
}

struct Collectives {
  Staging &staging;
  const int rank, size;

  Launch allreduce(const Tensors &tensors, const c10d::ReduceOp &reduce_op) const {
    const at::Tensor &first = tensors.at(0);
    for (const at::Tensor &other : at::TensorList(tensors).slice(1)) {
      check_alike(other, first);
      staging.before([into = alias_of(first), from = alias_of(other), kind = reduce_op.op_] {
        fold(into, from, kind);
      });
    }
    c10d_tensor view = staging.in_place(first);
    c10d_reduce_op op = staging.op(reduce_op, first);
    for (const at::Tensor &other : at::TensorList(tensors).slice(1))
      staging.mirror(other, first);
    return [=](c10d_group *group, const c10d_call *call) {
      return c10d_allreduce(group, view, view, op, call);
    };
  }

  Launch allreduce_many(const Tensors &tensors, const c10d::ReduceOp &reduce_op) const {
    Views views;
    for (const at::Tensor &tensor : tensors)
      views.push_back(staging.in_place(tensor));
    c10d_reduce_op op = op_for_all(reduce_op, tensors);
    return [=](c10d_group *group, const c10d_call *call) {
      return c10d_allreduce_many(group, views.data(), views.data(), views.size(), op, call);
    };
  }

  Launch reduce(const at::Tensor &tensor, const c10d::ReduceOp &reduce_op, int64_t root) const {
    c10d_tensor view = is_root(root) ? staging.in_place(tensor) : staging.input(tensor);
    c10d_reduce_op op = staging.op(reduce_op, tensor);
    return [=](c10d_group *group, const c10d_call *call) {
      return c10d_reduce(group, view, view, op, static_cast<int>(root), call);
    };
  }

  Launch reduce_scatter(const at::Tensor &output, const Tensors &parts,
                        const c10d::ReduceOp &reduce_op) const {
    check_alike(output, one_each(parts)[rank]);
    c10d_tensor out = staging.output(output), in = staging.input_beside_output(parts, rank);
    c10d_reduce_op op = staging.op(reduce_op, output);
    return [=, counts = counts_of(parts)](c10d_group *group, const c10d_call *call) {
      return are_even(counts) ? c10d_reduce_scatter(group, out, in, op, call)
                              : c10d_reduce_scatter_uneven(group, out, in, counts.data(), op, call);
    };
  }

  Launch reduce_scatter_many(at::TensorList outputs, at::TensorList inputs,
                             const c10d::ReduceOp &reduce_op) const {
    Views outs, ins;
    add_pairs(outputs, inputs, 1, size, outs, ins);
    c10d_reduce_op op = op_for_all(reduce_op, outputs);
    return [=](c10d_group *group, const c10d_call *call) {
      return outs.size() == 1
                 ? c10d_reduce_scatter(group, outs[0], ins[0], op, call)
                 : c10d_reduce_scatter_many(group, outs.data(), ins.data(), outs.size(), op, call);
    };
  }

  Launch broadcast(const Tensors &tensors, int64_t root, int64_t root_tensor) const {
    require(root_tensor >= 0 && root_tensor < static_cast<int64_t>(tensors.size()), C10D_E_ARGUMENT,
            "the root tensor is ", root_tensor, ", but the list has ", tensors.size());
    const at::Tensor &main = tensors[root_tensor];
    c10d_tensor view = is_root(root) ? staging.input(main) : staging.output(main);
    for (const at::Tensor &other : tensors) {
      if (&other == &main)
        continue;
      check_alike(other, main);
      staging.mirror(other, main);
    }
    return [=](c10d_group *group, const c10d_call *call) {
      return c10d_broadcast(group, view, static_cast<int>(root), call);
    };
  }

  // With k inputs, each of k lists gets all ranks' k tensors.
  Launch allgather(const Lists &outputs, const Tensors &inputs) const {
    size_t k = inputs.size();
    require(k > 0 && outputs.size() == k, C10D_E_ARGUMENT, "there are ", outputs.size(),
            " lists of outputs for ", k, " inputs");
    Counts counts(size);
    for (const Tensors &list : outputs)
      for (size_t i = 0; i < k; i++)
        check_alike(one_each(list, k)[rank * k + i], inputs[i]);
    c10d_tensor out = staging.output(outputs[0]), in = staging.input_beside_output(inputs, rank);
    for (size_t i = 0; i < size * k; i++) {
      counts[i / k] += outputs[0][i].numel();
      for (size_t list = 1; list < k; list++)
        staging.mirror(outputs[list][i], outputs[0][i]);
    }
    return [=](c10d_group *group, const c10d_call *call) {
      return are_even(counts) ? c10d_allgather(group, out, in, call)
                              : c10d_allgather_uneven(group, out, in, counts.data(), call);
    };
  }

  // outputs[r][i] gets rank r's inputs[i].
  Launch allgather_lists(const Lists &outputs, const Tensors &inputs) const {
    std::vector<Launch> launches;
    for (const Tensors &list : one_each(outputs))
      require(list.size() == inputs.size(), C10D_E_ARGUMENT, "a list has ", list.size(),
              " outputs for ", inputs.size(), " inputs");
    for (size_t i = 0; i < inputs.size(); i++) {
      Lists parts(1);
      for (const Tensors &list : outputs)
        parts[0].push_back(list[i]);
      launches.push_back(allgather(parts, {inputs[i]}));
    }
    return [=](c10d_group *group, const c10d_call *call) {
      c10d_call without_work = *call;
      without_work.work = nullptr;
      for (size_t i = 0; i + 1 < launches.size(); i++)
        check(launches[i](group, &without_work));
      return launches.at(launches.size() - 1)(group, call);
    };
  }

  Launch allgather_many(at::TensorList outputs, at::TensorList inputs) const {
    Views outs, ins;
    add_pairs(outputs, inputs, size, 1, outs, ins);
    return [=](c10d_group *group, const c10d_call *call) {
      return outs.size() == 1
                 ? c10d_allgather(group, outs[0], ins[0], call)
                 : c10d_allgather_many(group, outs.data(), ins.data(), outs.size(), call);
    };
  }

  // `outputs` is one tensor for all ranks or one for each, and is ignored but on the root.
  Launch gather(at::TensorList outputs, const at::Tensor &input, int64_t root) const {
    c10d_tensor out = is_root(root) ? staging.output(parts_like(outputs, input)) : c10d_tensor{};
    c10d_tensor in = staging.input_beside_output(input, rank);
    return [=](c10d_group *group, const c10d_call *call) {
      return c10d_gather(group, out, in, static_cast<int>(root), call);
    };
  }

  Launch scatter(const at::Tensor &output, const Lists &inputs, int64_t root) const {
    c10d_tensor out = staging.output(output), in{};
    if (is_root(root))
      in = staging.input_beside_output(parts_like(one_each(only_list(inputs)), output), rank);
    return [=](c10d_group *group, const c10d_call *call) {
      return c10d_scatter(group, out, in, static_cast<int>(root), call);
    };
  }

  // Always the uneven form: one rank's parts may be alike where another's are not.
  Launch alltoall(at::TensorList outputs, at::TensorList inputs, const Counts &got,
                  const Counts &sent) const {
    check_dtypes(outputs[0], inputs[0]);
    c10d_tensor out = staging.output(outputs), in = staging.input_beside_output(inputs, {});
    return [=](c10d_group *group, const c10d_call *call) {
      return c10d_alltoall_uneven(group, out, in, got.data(), sent.data(), call);
    };
  }

  Launch alltoall(const Tensors &outputs, const Tensors &inputs) const {
    check_alike(one_each(outputs)[rank], one_each(inputs)[rank]);
    return alltoall(outputs, inputs, counts_of(outputs), counts_of(inputs));
  }

  Counts counts_of_rows(const at::Tensor &tensor, std::vector<int64_t> splits) const {
    require(tensor.dim() > 0, C10D_E_ARGUMENT, "a tensor with no dimensions has no rows to split");
    int64_t rows = tensor.size(0), width = c10::multiply_integers(tensor.sizes().slice(1));
    if (splits.empty())
      splits.assign(size, rows / size);
    require(c10::sum_integers(one_each(splits)) == rows &&
                *std::min_element(splits.begin(), splits.end()) >= 0,
            C10D_E_ARGUMENT, rows, " rows do not split into ", at::IntArrayRef(splits));
    Counts counts;
    for (int64_t split : splits)
      counts.push_back(split * width);
    return counts;
  }

  bool is_root(int64_t root) const {
    require(root >= 0 && root < size, C10D_E_ARGUMENT, "the root is ", root, ", but the group has ",
            size, " ranks");
    return root == rank;
  }

  template <class List> const List &one_each(const List &list, size_t each = 1) const {
    require(list.size() == size * each, C10D_E_ARGUMENT, "a list has ", list.size(), " items for ",
            size, " ranks");
    return list;
  }

  static const Tensors &only_list(const Lists &lists) {
    require(lists.size() == 1, C10D_E_ARGUMENT, "this call takes one list of tensors, but ",
            lists.size(), " were given");
    return lists[0];
  }

private:
  at::TensorList parts_like(at::TensorList parts, const at::Tensor &model) const {
    if (parts.size() == static_cast<size_t>(size))
      for (const at::Tensor &part : parts)
        check_alike(part, model);
    else
      check_ratio(parts[0], model, size, 1);
    return parts;
  }

  static void check_ratio(const at::Tensor &output, const at::Tensor &input, int out_parts,
                          int in_parts) {
    check_dtypes(output, input);
    require(output.numel() * in_parts == input.numel() * out_parts, C10D_E_ARGUMENT,
            "the output has ", output.numel(), " elements and the input ", input.numel(),
            ", but they must be as ", out_parts, " to ", in_parts);
  }

  void add_pairs(at::TensorList outputs, at::TensorList inputs, int out_parts, int in_parts,
                 Views &outs, Views &ins) const {
    require(outputs.size() == inputs.size(), C10D_E_ARGUMENT, "there are ", outputs.size(),
            " outputs for ", inputs.size(), " inputs");
    for (size_t i = 0; i < outputs.size(); i++) {
      check_ratio(outputs[i], inputs[i], out_parts, in_parts);
      outs.push_back(staging.output(outputs[i]));
      ins.push_back(staging.input_beside_output(inputs[i], rank));
    }
  }

  c10d_reduce_op op_for_all(const c10d::ReduceOp &reduce_op, at::TensorList tensors) const {
    c10d_reduce_op op = C10D_SUM;
    for (const at::Tensor &tensor : tensors)
      op = staging.op(reduce_op, tensor);
    return op;
  }
};

} // namespace c10d_torch
