/* The calls in which NCCL only moves bytes, and which so serve every dtype. */
#include "backends/nccl/nccl_backend.h"
#include "collectives/composite.h"

/* Calls one of NCCL's functions, all of which end in these two arguments, within a group. */
#define POST(backend, call, function, ...)                                                         \
  nccl_status(#function,                                                                           \
              nccl.function(__VA_ARGS__, communicator_of(backend)->handle, (call)->stream))

/* The same as a group of its own. Only an abort keeps a group from beginning. */
#define LAUNCH(backend, call, ...)                                                                 \
  (communicator_begin_group(communicator_of(backend)) != C10D_OK                                   \
       ? C10D_E_ABORTED                                                                            \
       : communicator_end_group(communicator_of(backend), (call)->wait,                            \
                                POST(backend, call, __VA_ARGS__)))

static c10d_status post(struct backend *backend, const struct call *call,
                        const struct transfer *transfer) {
  if (transfer->bytes == 0) /* its other end is skipped too */
    return C10D_OK;
  if (transfer->sending)
    return POST(backend, call, ncclSend, transfer->data, transfer->bytes, ncclUint8,
                transfer->peer);
  return POST(backend, call, ncclRecv, transfer->data, transfer->bytes, ncclUint8, transfer->peer);
}

c10d_status nccl_transfer(struct backend *backend, const struct call *call,
                          const struct transfer *transfers, size_t count) {
  TRY(communicator_begin_group(communicator_of(backend)));
  c10d_status status = C10D_OK;
  for (size_t i = 0; i < count && status == C10D_OK; i++)
    status = post(backend, call, &transfers[i]);
  return communicator_end_group(communicator_of(backend), call->wait, status);
}

c10d_status nccl_broadcast(struct backend *backend, const struct call *call) {
  size_t bytes = call->signature.count * call->element_size;
  if (bytes == 0)
    return C10D_OK;
  return LAUNCH(backend, call, ncclBroadcast, call->in, call->out, bytes, ncclUint8,
                call->signature.root);
}

/* The bytes in each rank's part, or 0 where the parts are uneven. */
static size_t even_part(const struct call *call) {
  return call->parts.starts ? 0 : call->parts.longest * call->element_size;
}

/* The same, for the calls that only a recent NCCL has. */
static size_t even_part_if_recent(const struct call *call) {
  return nccl.version >= NCCL_WITH_ALLTOALL ? even_part(call) : 0;
}

c10d_status nccl_allgather(struct backend *backend, const struct call *call) {
  size_t bytes = even_part(call);
  if (bytes == 0)
    return composite_allgather(backend, call);
  return LAUNCH(backend, call, ncclAllGather, call->in, call->out, bytes, ncclUint8);
}

c10d_status nccl_allgather_many(struct backend *backend, const struct call *call) {
  TRY(communicator_begin_group(communicator_of(backend)));
  c10d_status status = C10D_OK;
  for (size_t i = 0; i < call->signature.count && status == C10D_OK; i++) {
    const struct list_item *item = &call->items[i];
    if (item->count > 0)
      status = POST(backend, call, ncclAllGather, item->in, item->out,
                    item->count * dtype_size(item->dtype), ncclUint8);
  }
  return communicator_end_group(communicator_of(backend), call->wait, status);
}

c10d_status nccl_gather(struct backend *backend, const struct call *call) {
  size_t bytes = even_part_if_recent(call);
  int root = call->signature.root;
  if (bytes == 0)
    return composite_gather(backend, call);
  return LAUNCH(backend, call, ncclGather, call->in, backend->rank == root ? call->out : NULL,
                bytes, ncclUint8, root);
}

c10d_status nccl_scatter(struct backend *backend, const struct call *call) {
  size_t bytes = even_part_if_recent(call);
  int root = call->signature.root;
  if (bytes == 0)
    return composite_scatter(backend, call);
  return LAUNCH(backend, call, ncclScatter, backend->rank == root ? call->in : NULL, call->out,
                bytes, ncclUint8, root);
}

/* Out of place, the composite's rounds do not depend on each other, so they can be one launch. Its
 * messages stay the same, and still match those of a rank that works in place. */
static c10d_status alltoall_in_pieces(struct backend *backend, const struct call *call) {
  if (call->in == call->out)
    return composite_alltoall(backend, call);
  TRY(alltoall_keep_own_part(backend, call));
  TRY(communicator_begin_group(communicator_of(backend)));
  return communicator_end_group(communicator_of(backend), call->wait,
                                alltoall_swap_parts(backend, call));
}

/* ncclAlltoAll cannot work in place, and any rank may ask for that. So it serves only the sizes at
 * which such a rank can move its input to scratch. */
c10d_status nccl_alltoall(struct backend *backend, const struct call *call) {
  size_t bytes = even_part_if_recent(call), total = bytes * (size_t)backend->size;
  if (bytes == 0 || bytes > backend->piece_bytes)
    return alltoall_in_pieces(backend, call);
  char *in = (char *)call->in;
  if (in == call->out) {
    TRY(gpu_primitive_scratch(backend, call, SCRATCH_ALGORITHM, total, &in));
    TRY(gpu_primitive_copy(backend, call, in, call->in, total));
  }
  return LAUNCH(backend, call, ncclAlltoAll, in, call->out, bytes, ncclUint8);
}
