/* Gather and scatter. Each part goes straight between its rank and the root, whose link carries all
 * of them in any case. Cost: one step. */
#include "collectives/composite.h"

c10d_status composite_gather(struct backend *backend, const struct call *call) {
  struct batch batch = {backend, call, 0};
  int root = call->signature.root;
  struct range own = partition_part(&call->parts, backend->rank);
  if (backend->rank != root) {
    batch_send(&batch, root, call->in, call_bytes(call, own));
    return batch_run(&batch);
  }
  for (int rank = 0; rank < backend->size; rank++) {
    struct range part = partition_part(&call->parts, rank);
    if (rank != root)
      batch_receive(&batch, rank, call_out(call, part.start), call_bytes(call, part));
  }
  TRY(backend->primitives.copy(backend, call, call_out(call, own.start), call->in,
                               call_bytes(call, own)));
  return batch_run(&batch);
}

c10d_status composite_scatter(struct backend *backend, const struct call *call) {
  struct batch batch = {backend, call, 0};
  int root = call->signature.root;
  struct range own = partition_part(&call->parts, backend->rank);
  if (backend->rank != root) {
    batch_receive(&batch, root, call->out, call_bytes(call, own));
    return batch_run(&batch);
  }
  for (int rank = 0; rank < backend->size; rank++) {
    struct range part = partition_part(&call->parts, rank);
    if (rank != root)
      batch_send(&batch, rank, call_in(call, part.start), call_bytes(call, part));
  }
  TRY(batch_run(&batch));
  return backend->primitives.copy(backend, call, call->out, call_in(call, own.start),
                                  call_bytes(call, own));
}
