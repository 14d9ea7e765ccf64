/* The public collectives on tensors. */
#include "process_group/describe.h"

typedef c10d_status describer(struct request *request, const struct arguments *arguments);

ALWAYS_INLINE c10d_status make_call(c10d_group *group, const c10d_call *options,
                                    const char *function, describer *describe,
                                    const struct arguments *arguments) {
  struct request request;
  TRY(request_start(&request, group, options, function));
  return submit(&request, describe(&request, arguments));
}

#define CALL(describe, NAME, ...)                                                                  \
  make_call(                                                                                       \
      group, call, __func__, describe,                                                             \
      &(struct arguments){.collective = COLLECTIVE_##NAME, .out = &out, .in = &in, __VA_ARGS__})

c10d_status c10d_allreduce(c10d_group *group, c10d_tensor out, c10d_tensor in, c10d_reduce_op op,
                           const c10d_call *call) {
  return CALL(describe_whole, ALLREDUCE, .op = &op);
}

c10d_status c10d_reduce(c10d_group *group, c10d_tensor out, c10d_tensor in, c10d_reduce_op op,
                        int root, const c10d_call *call) {
  return CALL(describe_whole, REDUCE, .op = &op, .root = root);
}

c10d_status c10d_scan(c10d_group *group, c10d_tensor out, c10d_tensor in, c10d_reduce_op op,
                      const c10d_call *call) {
  return CALL(describe_whole, SCAN, .op = &op);
}

c10d_status c10d_exscan(c10d_group *group, c10d_tensor out, c10d_tensor in, c10d_reduce_op op,
                        const c10d_call *call) {
  return CALL(describe_whole, EXSCAN, .op = &op);
}

c10d_status c10d_broadcast(c10d_group *group, c10d_tensor tensor, int root, const c10d_call *call) {
  c10d_tensor out = tensor, in = tensor;
  return CALL(describe_whole, BROADCAST, .root = root);
}

c10d_status c10d_reduce_scatter(c10d_group *group, c10d_tensor out, c10d_tensor in,
                                c10d_reduce_op op, const c10d_call *call) {
  return CALL(describe_parts, REDUCE_SCATTER, .op = &op);
}

c10d_status c10d_reduce_scatter_uneven(c10d_group *group, c10d_tensor out, c10d_tensor in,
                                       const size_t *counts, c10d_reduce_op op,
                                       const c10d_call *call) {
  return CALL(describe_parts, REDUCE_SCATTER, .op = &op, .uneven = true, .counts = counts);
}

c10d_status c10d_allgather(c10d_group *group, c10d_tensor out, c10d_tensor in,
                           const c10d_call *call) {
  return CALL(describe_parts, ALLGATHER, .uneven = false);
}

c10d_status c10d_allgather_uneven(c10d_group *group, c10d_tensor out, c10d_tensor in,
                                  const size_t *counts, const c10d_call *call) {
  return CALL(describe_parts, ALLGATHER, .uneven = true, .counts = counts);
}

c10d_status c10d_gather(c10d_group *group, c10d_tensor out, c10d_tensor in, int root,
                        const c10d_call *call) {
  return CALL(describe_parts, GATHER, .root = root);
}

c10d_status c10d_gather_uneven(c10d_group *group, c10d_tensor out, c10d_tensor in,
                               const size_t *counts, int root, const c10d_call *call) {
  return CALL(describe_parts, GATHER, .root = root, .uneven = true, .counts = counts);
}

c10d_status c10d_scatter(c10d_group *group, c10d_tensor out, c10d_tensor in, int root,
                         const c10d_call *call) {
  return CALL(describe_parts, SCATTER, .root = root);
}

c10d_status c10d_scatter_uneven(c10d_group *group, c10d_tensor out, c10d_tensor in,
                                const size_t *counts, int root, const c10d_call *call) {
  return CALL(describe_parts, SCATTER, .root = root, .uneven = true, .counts = counts);
}

c10d_status c10d_alltoall(c10d_group *group, c10d_tensor out, c10d_tensor in,
                          const c10d_call *call) {
  return CALL(describe_alltoall, ALLTOALL, .uneven = false);
}

c10d_status c10d_alltoall_uneven(c10d_group *group, c10d_tensor out, c10d_tensor in,
                                 const size_t *out_counts, const size_t *in_counts,
                                 const c10d_call *call) {
  return CALL(describe_alltoall, ALLTOALL_UNEVEN, .uneven = true, .counts = out_counts,
              .in_counts = in_counts);
}

c10d_status c10d_barrier(c10d_group *group, const c10d_call *call) {
  struct request request;
  TRY(request_start(&request, group, call, __func__));
  request.call = (struct call){.signature.collective = COLLECTIVE_BARRIER};
  return submit(&request, C10D_OK);
}
