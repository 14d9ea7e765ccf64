/* The composite reductions. All combine in the order of kernels/fold.h, so they agree bit for bit.
 */
#include "collectives/algorithm.h"
#include "collectives/composite.h"

c10d_status spread_factors(struct backend *backend, const struct call *call,
                           union wide_factor *factors) {
  if (!reduction_is_scaled(&call->reduction))
    return C10D_OK;
  TRY(backend->primitives.load_factor(backend, call, &factors[backend->rank]));
  return spread_parts(backend, call, (char *)factors,
                      &(struct partition){NULL, 1, (size_t)backend->size}, sizeof *factors);
}

static c10d_status reduce_alone(struct backend *backend, const struct call *call) {
  char *factor = NULL;
  if (reduction_is_scaled(&call->reduction)) {
    TRY(backend->primitives.scratch(backend, call, SCRATCH_ALGORITHM, sizeof(union wide_factor),
                                    &factor));
    TRY(backend->primitives.load_factor(backend, call, (union wide_factor *)factor));
  }
  struct fold fold = {call->out,
                      true,
                      &(struct fold_source){call->in, 1, false},
                      1,
                      (union wide_factor *)factor,
                      call->signature.count};
  return backend->primitives.fold(backend, call, &fold);
}

c10d_status composite_allreduce(struct backend *backend, const struct call *call) {
  if (backend->size == 1)
    return reduce_alone(backend, call);
  switch (algorithm_for_reduction(backend, call, false)) {
  case ALGORITHM_DOUBLING: return reduce_by_doubling(backend, call);
  case ALGORITHM_BY_HOST: return reduce_by_host(backend, call);
  default: return reduce_by_slices(backend, call);
  }
}

c10d_status composite_reduce(struct backend *backend, const struct call *call) {
  return composite_allreduce(backend, call); /* the algorithms know who gets the result */
}

c10d_status composite_reduce_scatter(struct backend *backend, const struct call *call) {
  return backend->size == 1 ? reduce_alone(backend, call) : reduce_by_slices(backend, call);
}
