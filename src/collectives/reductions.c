/* The composite reductions. All combine in the order of kernels/fold.h, so they agree bit for bit.
 */
#include "collectives/algorithm.h"
#include "collectives/composite.h"
#include "kernels/list.h"

static inline c10d_status fold_alone(struct backend *backend, const struct call *call,
                                     const union wide_factor *factor) {
  struct fold_source own = {call->in, 1, false};
  return backend->primitives.fold(
      backend, call, &(struct fold){call->out, true, &own, 1, factor, call->signature.count});
}

/* A device cannot read the factor where the call has it. */
OUT_OF_LINE c10d_status fold_alone_on_device(struct backend *backend, const struct call *call) {
  if (!reduction_is_scaled(&call->reduction))
    return fold_alone(backend, call, NULL);
  char *factor;
  TRY(backend->primitives.scratch(backend, call, SCRATCH_ALGORITHM, sizeof(union wide_factor),
                                  &factor));
  TRY(backend->primitives.load_factor(backend, call, (union wide_factor *)factor));
  return fold_alone(backend, call, (union wide_factor *)factor);
}

static inline c10d_status reduce_alone(struct backend *backend, const struct call *call) {
  if (call->signature.device_type != C10D_DEVICE_CPU)
    return fold_alone_on_device(backend, call);
  if (!reduction_keeps_one(&call->reduction))
    return fold_alone(backend, call, &call->reduction.factor);
  copy_bytes(call->out, call->in, call->signature.count * call->element_size);
  return C10D_OK;
}

OUT_OF_LINE c10d_status reduce_together(struct backend *backend, const struct call *call) {
  switch (algorithm_for_reduction(backend, call, false)) {
  case ALGORITHM_DOUBLING: return reduce_by_doubling(backend, call);
  case ALGORITHM_BY_HOST: return reduce_by_host(backend, call);
  case ALGORITHM_HALVING: return reduce_by_halving(backend, call);
  default: return reduce_by_slices(backend, call);
  }
}

c10d_status composite_allreduce(struct backend *backend, const struct call *call) {
  return backend->size == 1 ? reduce_alone(backend, call) : reduce_together(backend, call);
}

c10d_status composite_reduce(struct backend *backend, const struct call *call) {
  return composite_allreduce(backend, call); /* the algorithms know who gets the result */
}

c10d_status composite_reduce_scatter(struct backend *backend, const struct call *call) {
  return composite_allreduce(backend, call);
}

/* Squares order as their bits do, and NCCL's MAX of floats would drop a NaN. */
c10d_status join_ranks_totals(struct backend *backend, const struct call *call,
                              struct squares *total) {
  uint8_t kind = call->signature.op_kind, dtype = kind == C10D_OP_MAX ? C10D_UINT64 : C10D_FLOAT64;
  struct signature signature = {
      .count = RANGES, .collective = COLLECTIVE_ALLREDUCE, .dtype = dtype, .op_kind = kind};
  struct call inner =
      call_within(call, (struct call){signature, (char *)total, (char *)total, sizeof *total->in,
                                      .reduction = reduction_table[dtype][kind]});
  return backend_run(backend, &inner);
}
