// Allreduce of a sparse tensor, such as an embedding's gradient: every rank gets all ranks'
// entries, and adds those with equal indices.
#pragma once

#include "collectives.hpp"

namespace c10d_torch {

// Rank r has lengths[r] rows.
inline at::Tensor allgather_rows(c10d_group *group, const c10d_call &call, const at::Tensor &rows,
                                 const at::Tensor &lengths) {
  at::Tensor own = rows.contiguous();
  at::DimVector sizes(own.sizes());
  sizes[0] = lengths.sum().item<int64_t>();
  at::Tensor all = own.new_empty(sizes);
  at::Tensor counts = lengths * c10::multiply_integers(own.sizes().slice(1));
  check(c10d_allgather_uneven(group, view_of(all), view_of(own),
                              static_cast<const size_t *>(counts.const_data_ptr()), &call));
  return all;
}

inline void sum_sparse(c10d_group *group, const c10d_call &call, const at::Tensor &tensor) {
  WithoutModes plain;
  c10::InferenceMode mode(tensor.is_inference());
  c10::NoGradGuard no_grad;
  c10d_call without_work = call;
  without_work.work = nullptr;
  at::Tensor own = tensor.coalesce(), lengths = at::empty({c10d_group_size(group)}, at::kLong);
  int64_t length = own._nnz();
  check(c10d_allgather(group, view_of(lengths), c10d_tensor_wrap(&length, 1, C10D_INT64, C10D_CPU),
                       &without_work));
  at::Tensor indices = allgather_rows(group, without_work, own._indices().t(), lengths).t();
  at::Tensor values = allgather_rows(group, call, own._values(), lengths);
  // This checks the indices, which have come from ranks whose shapes may differ.
  at::_validate_sparse_coo_tensor_args(indices, values, own.sizes());
  tensor.copy_(
      at::_sparse_coo_tensor_unsafe(indices, values, own.sizes(), own.options()).coalesce());
}

inline Launch allreduce_sparse(Staging &staging, const at::Tensor &tensor,
                               const c10d::ReduceOp &op) {
  require(op.op_ == c10d::ReduceOp::SUM, C10D_E_UNSUPPORTED,
          "a sparse tensor takes only ReduceOp.SUM");
  staging.input(tensor._values()); // for its device
  return [=](c10d_group *group, const c10d_call *call) {
    sum_sparse(group, *call, tensor);
    return C10D_OK;
  };
}

} // namespace c10d_torch
