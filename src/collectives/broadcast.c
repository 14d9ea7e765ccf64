/* Broadcast down a binary tree, in chunks: a rank passes one chunk on while it receives the next.
 *
 * Cost: log2(size) steps and one more a chunk; no rank sends more than twice the tensor. */
#include "collectives/composite.h"

#define CHUNK_BYTES (512 * KIB)

c10d_status composite_broadcast(struct backend *backend, const struct call *call) {
  int size = backend->size, root = call->signature.root;
  int place = rank_after(backend->rank, -root, size);
  struct batch batch = {backend, call, 0};
  struct range whole = {0, call->signature.count};
  size_t chunk = CHUNK_BYTES / call->element_size;
  size_t chunks = rounds_for(whole.count, chunk);
  for (size_t round = 0; round <= chunks; round++) {
    for (int child = 2 * place + 1; child <= 2 * place + 2 && child < size && round > 0; child++) {
      struct range piece = range_piece(whole, (round - 1) * chunk, chunk);
      batch_send(&batch, rank_after(root, child, size), call_out(call, piece.start),
                 call_bytes(call, piece));
    }
    if (place > 0 && round < chunks) {
      struct range piece = range_piece(whole, round * chunk, chunk);
      batch_receive(&batch, rank_after(root, (place - 1) / 2, size), call_out(call, piece.start),
                    call_bytes(call, piece));
    }
    TRY(batch_run(&batch));
  }
  return C10D_OK;
}
