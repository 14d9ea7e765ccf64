/* Broadcast down a binary tree, in chunks: a rank passes one chunk on while it receives the next.
 * Counted from the root, the ranks lie in the tree's order from left to right. So each edge spans a
 * power of two, and all roots' trees share O(log size) links a rank.
 *
 * Cost: log2(size) steps and one more a chunk; no rank sends more than twice the tensor. */
#include "collectives/composite.h"

#define CHUNK_BYTES (512 * KIB)

/* Places, counted from the root. A child is 0 if there is none. */
struct family {
  int parent, children[2];
};

/* The root takes the top node's left child too, which saves a step. */
static struct family family_of(int place, int size) {
  int top = size > 1 ? (int)power_of_two_within((size_t)size - 1) : 0, height = place & -place;
  if (place == 0)
    return (struct family){0, {top, top / 2}};
  int right = height / 2;
  while (place + right >= size)
    right /= 2;
  bool is_left = !(place & 2 * height) && place + height < size;
  int parent = place == top / 2 ? 0 : is_left ? place + height : place - height;
  return (struct family){
      parent, {height > 1 && place != top ? place - height / 2 : 0, right ? place + right : 0}};
}

c10d_status composite_broadcast(struct backend *backend, const struct call *call) {
  int size = backend->size, root = call->signature.root;
  struct family family = family_of(rank_after(backend->rank, -root, size), size);
  struct batch batch = {backend, call, 0};
  struct range whole = {0, call->signature.count};
  size_t chunk = CHUNK_BYTES / call->element_size;
  size_t chunks = rounds_for(whole.count, chunk);
  for (size_t round = 0; round <= chunks; round++) {
    for (int i = 0; i < 2 && round > 0; i++) {
      struct range piece = range_piece(whole, (round - 1) * chunk, chunk);
      if (family.children[i])
        batch_send(&batch, rank_after(root, family.children[i], size), call_out(call, piece.start),
                   call_bytes(call, piece));
    }
    if (backend->rank != root && round < chunks) {
      struct range piece = range_piece(whole, round * chunk, chunk);
      batch_receive(&batch, rank_after(root, family.parent, size), call_out(call, piece.start),
                    call_bytes(call, piece));
    }
    TRY(batch_run(&batch));
  }
  return C10D_OK;
}
