/* Gather and scatter. Each part goes straight between its rank and the root, in one step. In a
 * large group, a piece of each part goes along a binomial tree in each round. */
#include "collectives/composite.h"

/* Ranks are counted from the root. The subtree at a place has the next `span` ranks, or the rest.
 */
struct tree {
  struct batch batch;
  bool gathers;
  int place, span;
  size_t piece, round;
  char *packed; /* the pieces of this rank's subtree */
};

static int rank_at(const struct tree *self, int place) {
  return rank_after(self->batch.call->signature.root, place, self->batch.backend->size);
}

static struct range piece_at(const struct tree *self, int place) {
  return partition_piece(&self->batch.call->parts, rank_at(self, place), self->piece, self->round);
}

static size_t subtree_bytes(const struct tree *self, int place, int span) {
  size_t bytes = 0;
  for (int each = place; each < place + span && each < self->batch.backend->size; each++)
    bytes += call_bytes(self->batch.call, piece_at(self, each));
  return bytes;
}

static c10d_status move_with_children(struct tree *self) {
  char *at = self->packed + subtree_bytes(self, self->place, 1);
  for (int span = 1; span < self->span && self->place + span < self->batch.backend->size;
       span *= 2) {
    size_t bytes = subtree_bytes(self, self->place + span, span);
    batch_add(&self->batch, !self->gathers, rank_at(self, self->place + span), at, bytes);
    at += bytes;
  }
  return batch_run(&self->batch);
}

static c10d_status copy_own_piece(const struct tree *self) {
  struct backend *backend = self->batch.backend;
  const struct call *call = self->batch.call;
  struct range piece = piece_at(self, self->place);
  size_t start = piece.start - partition_part(&call->parts, backend->rank).start;
  return backend->primitives.copy(
      backend, call, self->gathers ? self->packed : call_out(call, start),
      self->gathers ? call_in(call, start) : self->packed, call_bytes(call, piece));
}

/* The root's parent is its own large tensor. */
static c10d_status move_with_parent(struct tree *self) {
  struct backend *backend = self->batch.backend;
  const struct call *call = self->batch.call;
  if (self->place > 0) {
    batch_add(&self->batch, self->gathers, rank_at(self, self->place - self->span), self->packed,
              subtree_bytes(self, self->place, self->span));
    return batch_run(&self->batch);
  }
  char *at = self->packed;
  for (int place = 0; place < backend->size; place++) {
    struct range piece = piece_at(self, place);
    TRY(backend->primitives.copy(backend, call, self->gathers ? call_out(call, piece.start) : at,
                                 self->gathers ? at : call_in(call, piece.start),
                                 call_bytes(call, piece)));
    at += call_bytes(call, piece);
  }
  return C10D_OK;
}

static c10d_status move_along_tree(struct backend *backend, const struct call *call, bool gathers) {
  int place = rank_after(backend->rank, -call->signature.root, backend->size);
  struct tree self = {{backend, call, 0},
                      gathers,
                      place,
                      place ? place & -place : backend->size,
                      .piece = piece_length(backend, call, call->parts.longest)};
  TRY(backend->primitives.scratch(backend, call, SCRATCH_ALGORITHM,
                                  (size_t)backend->size * self.piece * call->element_size,
                                  &self.packed));
  for (; self.round < rounds_for(call->parts.longest, self.piece); self.round++) {
    TRY(gathers ? copy_own_piece(&self) : move_with_parent(&self));
    TRY(move_with_children(&self));
    TRY(gathers ? move_with_parent(&self) : copy_own_piece(&self));
  }
  return C10D_OK;
}

c10d_status composite_gather(struct backend *backend, const struct call *call) {
  if (backend_bounds_links(backend))
    return move_along_tree(backend, call, true);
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
  if (backend_bounds_links(backend))
    return move_along_tree(backend, call, false);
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
