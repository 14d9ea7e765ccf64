#include "collectives/pieces.h"

#include "collectives/composite.h"

/* What a GPU's fold takes at once, wherever they lie. */
enum { MOST_SOURCES = 32, SPARES = 2 * 20 };

enum { MOST_SUBTREES = 2 * 32 }; /* of one run of leaves */

/* One fold of any number of sources, for `count` elements from `start`. */
struct long_fold {
  struct backend *backend;
  struct call call; /* with the sources' reduction */
  size_t start, count;
};

#define FOR_EACH_SUBTREE(tree, pieces, rank)                                                       \
  for (struct range tree = subtree_from(pieces, rank, (pieces)->leaves.starts[rank]); tree.count;  \
       tree = subtree_from(pieces, rank, tree.start + tree.count))

static struct range subtree_from(const struct pieces *pieces, int rank, size_t start) {
  size_t end = pieces->leaves.starts[rank + 1];
  return (struct range){start, start < end ? subtree_at(start, end, pieces->leaves.total) : 0};
}

static size_t subtrees_of(const struct pieces *pieces, int rank) {
  size_t count = 0;
  FOR_EACH_SUBTREE(tree, pieces, rank)
  count++;
  return count;
}

void pieces_count_subtrees(struct pieces *pieces, int size) {
  pieces->subtrees = pieces->most_subtrees = 0;
  for (int rank = 0; rank < size; rank++) {
    pieces->subtrees += subtrees_of(pieces, rank);
    pieces->most_subtrees = max_size(pieces->most_subtrees, subtrees_of(pieces, rank));
  }
}

/* How many of the sources make up these leaves. */
static int sources_in(const struct fold_source *sources, size_t leaves) {
  int count = 0;
  while (leaves > 0)
    leaves -= (size_t)sources[count++].ranks;
  return count;
}

static c10d_status fold_few(const struct long_fold *self, const struct fold_source *sources,
                            int count, char *out, bool final) {
  const struct reduction *reduction = &self->call.reduction;
  struct fold_source moved[MOST_SOURCES];
  for (int i = 0; i < count; i++) {
    moved[i] = sources[i];
    moved[i].data =
        (const char *)sources[i].data +
        self->start * (sources[i].partial ? reduction->partial_size : reduction->raw_size);
  }
  return self->backend->primitives.fold(
      self->backend, &self->call, &(struct fold){out, final, moved, count, NULL, self->count});
}

/* Too many are folded in halves, which go through the spare buffers. */
static c10d_status fold_halves(const struct long_fold *self, const struct fold_source *sources,
                               size_t leaves, char *out, bool final, char *spare) {
  int count = sources_in(sources, leaves);
  if (count <= MOST_SOURCES)
    return fold_few(self, sources, count, out, final);
  size_t left = power_of_two_within(leaves - 1),
         stride = self->count * self->call.reduction.partial_size;
  struct fold_source halves[] = {{spare, (int)left, true},
                                 {spare + stride, (int)(leaves - left), true}};
  TRY(fold_halves(self, sources, left, spare, false, spare + 2 * stride));
  TRY(fold_halves(self, sources + sources_in(sources, left), leaves - left, spare + stride, false,
                  spare + 2 * stride));
  return self->backend->primitives.fold(self->backend, &self->call,
                                        &(struct fold){out, final, halves, 2, NULL, self->count});
}

static c10d_status fold_subtree(struct long_fold self, const struct fold_source *sources,
                                size_t leaves, char *out, bool final) {
  const struct reduction *reduction = &self.call.reduction;
  struct range whole = {self.start, self.count};
  size_t chunk = whole.count, out_size = final ? reduction->raw_size : reduction->partial_size;
  char *spare = NULL;
  if (sources_in(sources, leaves) > MOST_SOURCES) {
    chunk = BUCKET_BYTES / SPARES / reduction->partial_size;
    TRY(self.backend->primitives.scratch(self.backend, &self.call, SCRATCH_BUCKET, BUCKET_BYTES,
                                         &spare));
  }
  for (size_t done = 0; done < whole.count; done += chunk) {
    self.start = whole.start + done;
    self.count = min_size(chunk, whole.count - done);
    TRY(fold_halves(&self, sources, leaves, out + done * out_size, final, spare));
  }
  return C10D_OK;
}

/* This rank's subtrees go end to end to `out`. */
static c10d_status fold_own_subtrees(struct backend *backend, const struct call *call,
                                     const struct pieces *pieces, struct range range, char *out) {
  struct long_fold fold = {backend, *call, range.start, range.count};
  const struct fold_source *sources = pieces->sources;
  fold.call.reduction = pieces->reduction;
  FOR_EACH_SUBTREE(tree, pieces, backend->rank) {
    TRY(fold_subtree(fold, sources, tree.count, out, false));
    sources += sources_in(sources, tree.count);
    out += range.count * call->reduction.partial_size;
  }
  return C10D_OK;
}

/* ---- Where each rank has one subtree of one size, the rest is an allreduce. ---- */

static bool is_one_allreduce(const struct backend *backend, const struct call *call,
                             const struct pieces *pieces) {
  size_t each = pieces->leaves.longest;
  bool sums_in_its_dtype =
      call->reduction.partial_size == call->reduction.raw_size &&
      (call->signature.op_kind != C10D_OP_AVG || !dtype_is_integer(call->signature.dtype));
  return call->signature.collective == COLLECTIVE_ALLREDUCE_PIECES && sums_in_its_dtype &&
         each == power_of_two_within(each) && pieces->leaves.total == each * (size_t)backend->size;
}

static c10d_status allreduce_subtrees(struct backend *backend, const struct call *call,
                                      const struct pieces *pieces) {
  struct signature signature = call->signature;
  struct call inner = *call;
  bool is_mean = signature.op_kind == C10D_OP_AVG;
  if (is_mean || reduction_is_scaled(&call->reduction))
    inner.reduction = reduction_table[signature.dtype][OP_INDEX_SUM];
  inner.signature.collective = COLLECTIVE_ALLREDUCE;
  inner.signature.op_kind |= OP_STAYS_WIDE;
  inner.in = pieces->sources->data;
  bool is_folded = pieces->sources->partial ||
                   (pieces->leaves.longest == 1 && reduction_keeps_one(&pieces->reduction));
  if (!is_folded) {
    TRY(fold_own_subtrees(backend, call, pieces, (struct range){0, signature.count}, call->out));
    inner.in = call->out;
  }
  inner = call_within(call, inner);
  TRY(backend_run(backend, &inner));
  struct fold_source sum = {call->out, (int)pieces->leaves.total, true};
  return is_mean
             ? backend->primitives.fold(
                   backend, call, &(struct fold){call->out, true, &sum, 1, NULL, signature.count})
             : C10D_OK;
}

/* ---- In a large group, blocks of ranks merge their subtrees in pairs, up to rank 0. ---- */

struct merging {
  struct batch batch;
  const struct pieces *pieces;
  struct range chunk;
  char *held, *spare; /* the subtrees of this rank's block, end to end; and as much room */
};

/* Lists the subtrees of these ranks, which lie from `data` on, at *next. Returns their end. */
static char *list_subtrees(const struct merging *self, int first, int ranks, char *data,
                           struct fold_source **next) {
  const struct partition *leaves = &self->pieces->leaves;
  size_t size = (size_t)self->batch.backend->size;
  size_t end = leaves->starts[min_size((size_t)first + (size_t)ranks, size)];
  for (size_t start = leaves->starts[first], count; start < end; start += count) {
    count = subtree_at(start, end, leaves->total);
    *(*next)++ = (struct fold_source){data, (int)count, true};
    data += self->chunk.count * self->batch.call->reduction.partial_size;
  }
  return data;
}

static c10d_status merge_with_next_block(struct merging *self, int block) {
  struct backend *backend = self->batch.backend;
  struct fold_source *sources = self->pieces->partials, *next = sources;
  struct fold_source merged[MOST_SUBTREES], *merged_end = merged;
  char *theirs = list_subtrees(self, backend->rank, block, self->held, &next);
  char *end = list_subtrees(self, backend->rank + block, block, theirs, &next);
  batch_receive(&self->batch, backend->rank + block, theirs, (size_t)(end - theirs));
  TRY(batch_run(&self->batch));
  list_subtrees(self, backend->rank, 2 * block, self->spare, &merged_end);
  for (const struct fold_source *tree = merged; tree < merged_end; tree++) {
    TRY(fold_subtree((struct long_fold){backend, *self->batch.call, 0, self->chunk.count}, sources,
                     (size_t)tree->ranks, (char *)tree->data, false));
    sources += sources_in(sources, (size_t)tree->ranks);
  }
  char *spare = self->held;
  self->held = self->spare;
  self->spare = spare;
  return C10D_OK;
}

/* Leaves the finished elements in rank 0's `spare`. */
static c10d_status merge_chunk(struct merging *self) {
  struct backend *backend = self->batch.backend;
  const struct call *call = self->batch.call;
  struct fold_source *whole = self->pieces->partials, *next = whole;
  int rank = backend->rank, block = 1;
  TRY(fold_own_subtrees(backend, call, self->pieces, self->chunk, self->held));
  for (; block < backend->size && !(rank & block); block *= 2)
    if (rank + block < backend->size)
      TRY(merge_with_next_block(self, block));
  char *end = list_subtrees(self, rank, block, self->held, &next);
  if (rank == 0)
    return fold_subtree((struct long_fold){backend, *call, 0, self->chunk.count}, whole,
                        self->pieces->leaves.total, self->spare, true);
  batch_send(&self->batch, rank - block, self->held, (size_t)(end - self->held));
  return batch_run(&self->batch);
}

/* All get the chunk, and each keeps what falls in its `own` range. */
static c10d_status share_chunk(const struct merging *self, struct range own) {
  struct backend *backend = self->batch.backend;
  const struct call *call = self->batch.call;
  struct signature signature = {.count = call_bytes(call, self->chunk),
                                .collective = COLLECTIVE_BROADCAST,
                                .dtype = C10D_UINT8};
  struct call inner =
      call_within(call, (struct call){signature, self->spare, self->spare, .element_size = 1});
  TRY(backend_run(backend, &inner));
  size_t start = max_size(own.start, self->chunk.start);
  size_t end = min_size(own.start + own.count, self->chunk.start + self->chunk.count);
  return start >= end ? C10D_OK
                      : backend->primitives.copy(backend, call, call_out(call, start - own.start),
                                                 self->spare + (start - self->chunk.start) *
                                                                   call->element_size,
                                                 (end - start) * call->element_size);
}

static c10d_status reduce_by_merging(struct backend *backend, const struct call *call,
                                     const struct pieces *pieces) {
  bool all_get_it = call->signature.collective == COLLECTIVE_ALLREDUCE_PIECES;
  size_t count = call->signature.count;
  struct range own = {all_get_it ? 0 : count * (size_t)backend->rank, count};
  struct range whole = {0, all_get_it ? count : count * (size_t)backend->size};
  size_t levels = 64 - (size_t)__builtin_clzll(pieces->leaves.total);
  size_t bytes = min_size(pieces->subtrees, 4 * levels) * call->reduction.partial_size;
  size_t room = backend_most_scratch(backend, SCRATCH_ALGORITHM) / 2;
  size_t chunk = max_size(1, min_size(whole.count, room / bytes));
  struct merging self = {{backend, call, 0}, .pieces = pieces};
  TRY(backend->primitives.scratch(backend, call, SCRATCH_ALGORITHM, 2 * chunk * bytes, &self.held));
  self.spare = self.held + chunk * bytes;
  for (size_t round = 0; round < rounds_for(whole.count, chunk); round++) {
    self.chunk = range_piece(whole, round * chunk, chunk);
    TRY(merge_chunk(&self));
    TRY(share_chunk(&self, own));
  }
  return C10D_OK;
}

/* ---- Otherwise each rank owns a slice, and gets that of every subtree, round by round. ---- */

struct slicing {
  struct batch batch;
  const struct pieces *pieces;
  struct partition slices;
  size_t piece; /* elements */
  char *incoming, *outgoing;
};

static c10d_status reduce_round(struct slicing *state, size_t round) {
  struct backend *backend = state->batch.backend;
  const struct call *call = state->batch.call;
  const struct pieces *pieces = state->pieces;
  size_t partial_size = call->reduction.partial_size,
         own_subtrees = subtrees_of(pieces, backend->rank);
  struct range own = partition_piece(&state->slices, backend->rank, state->piece, round);
  char *incoming = state->incoming, *outgoing = state->outgoing;
  struct fold_source *partial = pieces->partials;
  for (int rank = 0; rank < backend->size; rank++) {
    struct range theirs = partition_piece(&state->slices, rank, state->piece, round);
    size_t sent = own_subtrees * theirs.count * partial_size;
    TRY(fold_own_subtrees(backend, call, pieces, theirs,
                          rank == backend->rank ? incoming : outgoing));
    if (rank != backend->rank) {
      batch_send(&state->batch, rank, outgoing, sent);
      batch_receive(&state->batch, rank, incoming,
                    subtrees_of(pieces, rank) * own.count * partial_size);
      outgoing += sent;
    }
    FOR_EACH_SUBTREE(tree, pieces, rank) {
      *partial++ = (struct fold_source){incoming, (int)tree.count, true};
      incoming += own.count * partial_size;
    }
  }
  TRY(batch_run(&state->batch));
  size_t start =
      call->signature.collective == COLLECTIVE_ALLREDUCE_PIECES ? own.start : round * state->piece;
  return fold_subtree((struct long_fold){backend, *call, 0, own.count}, pieces->partials,
                      pieces->leaves.total, call_out(call, start), true);
}

c10d_status reduce_pieces(struct backend *backend, const struct call *call,
                          const struct pieces *pieces) {
  if (is_one_allreduce(backend, call, pieces))
    return allreduce_subtrees(backend, call, pieces);
  if (backend_bounds_links(backend))
    return reduce_by_merging(backend, call, pieces);
  bool all_get_it = call->signature.collective == COLLECTIVE_ALLREDUCE_PIECES;
  size_t count = call->signature.count, ranks = (size_t)backend->size;
  struct slicing state = {{backend, call, 0}, pieces, .slices = {NULL, count, count * ranks}};
  if (all_get_it)
    state.slices = call_slices(call, backend->size);
  size_t in_bytes = pieces->subtrees * call->reduction.partial_size;
  size_t bytes = in_bytes + (ranks - 1) * pieces->most_subtrees * call->reduction.partial_size;
  state.piece = max_size(
      1, min_size(state.slices.longest, backend_most_scratch(backend, SCRATCH_ALGORITHM) / bytes));
  TRY(backend->primitives.scratch(backend, call, SCRATCH_ALGORITHM, state.piece * bytes,
                                  &state.incoming));
  state.outgoing = state.incoming + state.piece * in_bytes;
  for (size_t round = 0; round < rounds_for(state.slices.longest, state.piece); round++)
    TRY(reduce_round(&state, round));
  return all_get_it ? spread_parts(backend, call, call->out, &state.slices, call->element_size)
                    : C10D_OK;
}
