/* Checks a collective's arguments, and fills in its request. */
#pragma once

#include "process_group/submit.h"

/* A public collective's arguments. Those that it does not have are NULL or 0. */
struct arguments {
  enum collective collective;
  const c10d_tensor *out, *in;
  const c10d_reduce_op *op;
  int root;
  bool uneven;
  const size_t *counts;
  const size_t *in_counts; /* of an uneven alltoall, whose `counts` are the output's */
};

__attribute__((cold)) c10d_status check_same_shape_in_full(const c10d_tensor *out,
                                                           const c10d_tensor *in);

/* Checks one pair of an allreduce. */
ALWAYS_INLINE c10d_status check_same_shape(const c10d_tensor *out, const c10d_tensor *in) {
  return LIKELY(tensors_pair_up(out, in)) ? C10D_OK : check_same_shape_in_full(out, in);
}

/* Checks one pair of an even reduce_scatter or, if it `grows`, of an allgather. */
c10d_status check_part_and_whole(const struct mesh *mesh, const c10d_tensor *out,
                                 const c10d_tensor *in, bool grows);

/* Whether `out` is float32 and `in` has 8-bit or 16-bit floats. */
static inline bool is_widened(c10d_dtype out, c10d_dtype in) {
  return out == C10D_FLOAT32 && in >= C10D_FLOAT8_E4M3 && in <= C10D_BFLOAT16;
}

/* As check_same_shape, where the output may be wide. */
__attribute__((cold)) c10d_status check_wide_shape(const c10d_tensor *out, const c10d_tensor *in);

/* The rest of describe_shared, for a user's op or an output that may be wide. */
c10d_status describe_unusual_reduction(struct request *request, const struct arguments *arguments);

/* Fills in what all collectives share. `typed` is a tensor that this rank uses. */
ALWAYS_INLINE c10d_status describe_shared(struct request *request,
                                          const struct arguments *arguments,
                                          const c10d_tensor *typed, size_t count) {
  struct call *call = &request->call;
  request->device = typed->device;
  call->signature = (struct signature){
      .count = count,
      .root = arguments->root,
      .collective = (uint8_t)arguments->collective,
      .dtype = (uint8_t)typed->dtype,
      .op_kind = arguments->op ? (uint8_t)reduce_op_inside(arguments->op)->kind : 0};
  call->out = arguments->out->data;
  call->in = arguments->in->data;
  call->element_size = dtype_size(typed->dtype);
  if (!arguments->op) {
    call->reduction = (struct reduction){0};
    return C10D_OK;
  }
  TRY(reduction_lower(arguments->op, typed->dtype, typed->device, &call->reduction));
  bool is_unusual = reduction_is_users(&call->reduction) ||
                    call->reduction.raw_size < call->reduction.partial_size;
  return UNLIKELY(is_unusual) ? describe_unusual_reduction(request, arguments) : C10D_OK;
}

static inline bool is_root(const struct request *request, const struct arguments *arguments) {
  return request->group->mesh.rank == arguments->root;
}

/* Allreduce, reduce, scans and broadcast: the tensors are alike. */
ALWAYS_INLINE c10d_status describe_whole(struct request *request,
                                         const struct arguments *arguments) {
  const c10d_tensor *in = arguments->in;
  if (collective_has(arguments->collective, TO_ROOT | FROM_ROOT))
    TRY(group_check_rank(request->group, arguments->root, "the root"));
  if (collective_has(arguments->collective, FROM_ROOT))
    TRY(tensor_check(in, "the tensor"));
  else if (collective_has(arguments->collective, TO_ROOT) && !is_root(request, arguments))
    TRY(tensor_check(in, "`in`"));
  else if (UNLIKELY(!tensors_pair_up(arguments->out, in)))
    TRY((arguments->collective <= COLLECTIVE_REDUCE ? check_wide_shape : check_same_shape_in_full)(
        arguments->out, in));
  return describe_shared(request, arguments, in, in->count);
}

uint32_t hash_counts(const size_t *counts, int size);

/* Allgather, gather, reduce_scatter and scatter: one tensor is a part of the other's shape. */
c10d_status describe_parts(struct request *request, const struct arguments *arguments);

c10d_status describe_alltoall(struct request *request, const struct arguments *arguments);
