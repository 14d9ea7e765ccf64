/* Reductions of large tensors in large groups, by recursive halving.
 *
 * In step k a rank shares a range of the elements with the rank 2^k away. Each sends the other one
 * half and folds the half that it keeps, which is the tree's own order. An allreduce then retraces
 * the steps with the finished elements.
 *
 * Let `span` be the largest power of two within the size. The ranks from `span` on are too few to
 * do that among themselves, so each missing one's role is played by the rank `span` below it. A
 * last step joins the two sides.
 *
 * Cost: 2 log2(size) steps a chunk, on at most as many links. A rank sends the tensor about twice,
 * and up to twice as much if the size is no power of two. */
#include "collectives/composite.h"

enum { MOST_STEPS = 32, BUFFERS = 5 };

struct role {
  int rank;           /* from the size on, a missing one's */
  struct range range; /* of the chunk */
  const char *data;   /* its block's result so far, indexed as the chunk is */
  bool is_partial;
  char *partial, *incoming;
  struct range before[MOST_STEPS]; /* the range at each step */
};

struct halving {
  struct batch batch;
  int span, role_count;
  struct role roles[2];
  bool scatters;
  size_t piece, round; /* a reduce_scatter's chunk has a piece of each part */
  char *out;           /* indexed as the chunk is, except in a reduce_scatter */
};

static int size_of(const struct halving *self) {
  return self->batch.backend->size;
}

static int player_of(const struct halving *self, int rank) {
  return rank < size_of(self) ? rank : rank - self->span;
}

/* Those that exist, of the aligned block around `rank`. */
static int ranks_in(const struct halving *self, int rank, int block) {
  int left = size_of(self) - (rank & ~(block - 1));
  return left < 0 ? 0 : left < block ? left : block;
}

static struct range piece_of(const struct halving *self, int rank) {
  return partition_piece(&self->batch.call->parts, rank, self->piece, self->round);
}

/* What `rank` keeps of the range that it shares in this step. */
static struct range half_of(const struct halving *self, struct range range, int rank, int block) {
  size_t lower = self->scatters ? 0 : block == self->span ? range.count : range.count / 2;
  for (int owner = rank & (block - 1); self->scatters && owner < size_of(self); owner += 2 * block)
    lower += piece_of(self, owner).count;
  return rank & block ? (struct range){range.start + lower, range.count - lower}
                      : (struct range){range.start, lower};
}

static size_t size_as(const struct halving *self, bool is_partial) {
  const struct reduction *reduction = &self->batch.call->reduction;
  return is_partial ? reduction->partial_size : reduction->raw_size;
}

/* Only two neighbours that both exist swap raw elements. */
static bool sends_partial(const struct halving *self, int rank, int block) {
  return block > 1 || (rank ^ 1) >= size_of(self) ||
         reduction_is_scaled(&self->batch.call->reduction);
}

static struct fold_source source_of(const struct halving *self, const struct role *role,
                                    int block) {
  return (struct fold_source){role->data + role->range.start * size_as(self, role->is_partial),
                              ranks_in(self, role->rank, block), role->is_partial};
}

static char *partial_of(const struct halving *self, const struct role *role) {
  return role->partial + role->range.start * size_as(self, true);
}

static void add_swap(struct halving *self, struct role *role, int block) {
  int partner = role->rank ^ block, peer = player_of(self, partner);
  struct range given = half_of(self, role->range, partner, block);
  size_t size = size_as(self, role->is_partial);
  bool has_data = ranks_in(self, role->rank, block) > 0;
  role->range = half_of(self, role->range, role->rank, block);
  if (has_data)
    batch_send(&self->batch, peer, role->data + given.start * size, given.count * size);
  if (ranks_in(self, partner, block) > 0)
    batch_receive(&self->batch, peer, has_data ? role->incoming : partial_of(self, role),
                  role->range.count * size_as(self, sends_partial(self, partner, block)));
}

static c10d_status fold_pair(const struct halving *self, struct role *role, int block,
                             struct fold_source theirs) {
  struct backend *backend = self->batch.backend;
  const struct call *call = self->batch.call;
  struct fold_source own = source_of(self, role, block);
  bool is_upper = role->rank & block, final = 2 * block >= size_of(self);
  struct fold_source sources[] = {is_upper ? theirs : own, is_upper ? own : theirs};
  char *out = partial_of(self, role);
  if (final)
    out = self->out +
          (self->scatters ? 0 : call_out_bytes(call, (struct range){0, role->range.start}));
  role->data = role->partial;
  role->is_partial = true;
  if (own.ranks == 0 || theirs.ranks == 0 || role->range.count == 0)
    return C10D_OK;
  return backend->primitives.fold(backend, call,
                                  &(struct fold){out, final, sources, 2, NULL, role->range.count});
}

static c10d_status halve(struct halving *self, int block) {
  struct role *end = self->roles + self->role_count;
  if (block == self->span && self->role_count == 2)
    return fold_pair(self, self->roles, block, source_of(self, &self->roles[1], block));
  for (struct role *role = self->roles; role < end; role++) {
    role->before[__builtin_ctz((unsigned)block)] = role->range;
    add_swap(self, role, block);
  }
  TRY(batch_run(&self->batch));
  for (struct role *role = self->roles; role < end; role++) {
    int partner = role->rank ^ block;
    TRY(fold_pair(self, role, block,
                  (struct fold_source){role->incoming, ranks_in(self, partner, block),
                                       sends_partial(self, partner, block)}));
  }
  return C10D_OK;
}

static void add_result(struct halving *self, bool sending, int peer, struct range range) {
  const struct call *call = self->batch.call;
  batch_add(&self->batch, sending, peer, self->out + range.start * call_out_size(call),
            call_out_bytes(call, range));
}

static c10d_status spread_results(struct halving *self) {
  int rank = self->batch.backend->rank, other = rank ^ self->span;
  const struct range *before = self->roles->before;
  for (int block = self->span / 2; block > 0 && rank < self->span; block /= 2) {
    struct range shared = before[__builtin_ctz((unsigned)block)];
    add_result(self, true, rank ^ block, half_of(self, shared, rank, block));
    add_result(self, false, rank ^ block, half_of(self, shared, rank ^ block, block));
    TRY(batch_run(&self->batch));
  }
  if (other < size_of(self) && call_gives_result_to(self->batch.call, rank | self->span))
    add_result(self, rank < other, other, before[0]);
  return batch_run(&self->batch);
}

static c10d_status reduce_chunk(struct halving *self, const char *in, size_t count) {
  struct backend *backend = self->batch.backend;
  struct role *own = self->roles;
  own->range = self->roles[1].range = (struct range){0, count};
  own->is_partial = sends_partial(self, backend->rank, 1);
  own->data = own->is_partial ? own->partial : in;
  if (own->is_partial && count > 0) /* scaled here, so that no factor has to travel */
    TRY(backend->primitives.fold(
        backend, self->batch.call,
        &(struct fold){own->partial, false, &(struct fold_source){in, 1, false}, 1, NULL, count}));
  for (int block = 1; block < backend->size; block *= 2)
    TRY(halve(self, block));
  return self->scatters ? C10D_OK : spread_results(self);
}

/* Lays the pieces of every `stride`th rank so that each step's halves are contiguous. */
static c10d_status pack(const struct halving *self, int rank, int stride, char *to, size_t *count) {
  struct backend *backend = self->batch.backend;
  const struct call *call = self->batch.call;
  if (rank + stride < backend->size) {
    TRY(pack(self, rank, 2 * stride, to, count));
    return pack(self, rank + stride, 2 * stride, to, count);
  }
  struct range piece = piece_of(self, rank);
  to += *count * call->element_size;
  *count += piece.count;
  return backend->primitives.copy(backend, call, to, call_in(call, piece.start),
                                  call_bytes(call, piece));
}

static c10d_status run_round(struct halving *self, char *spare) {
  const struct call *call = self->batch.call;
  int rank = self->batch.backend->rank;
  struct range chunk =
      range_piece((struct range){0, call->signature.count}, self->round * self->piece, self->piece);
  if (!self->scatters) {
    self->out = call_gives_result_to(call, rank) ? call_out(call, chunk.start) : spare;
    return reduce_chunk(self, call_in(call, chunk.start), chunk.count);
  }
  size_t count = 0;
  TRY(pack(self, 0, 1, spare, &count));
  self->out = call_out(call, piece_of(self, rank).start - partition_part(&call->parts, rank).start);
  return reduce_chunk(self, spare, count);
}

c10d_status reduce_by_halving(struct backend *backend, const struct call *call) {
  int span = (int)power_of_two_within((size_t)backend->size), missing = backend->rank + span;
  struct halving self = {
      {backend, call, 0},
      span,
      span < backend->size && backend->rank < span && missing >= backend->size ? 2 : 1,
      .scatters = call->signature.collective == COLLECTIVE_REDUCE_SCATTER};
  size_t parts = self.scatters ? (size_t)backend->size : 1;
  size_t longest = self.scatters ? call->parts.longest : call->signature.count;
  size_t room = backend_most_scratch(backend, SCRATCH_ALGORITHM) / BUFFERS - CACHE_LINE;
  self.piece = max_size(1, min_size(longest, room / parts / size_as(&self, true)));
  size_t buffer = round_up(self.piece * parts * size_as(&self, true), CACHE_LINE);
  char *scratch;
  TRY(backend->primitives.scratch(backend, call, SCRATCH_ALGORITHM, BUFFERS * buffer, &scratch));
  for (size_t i = 0; i < 2; i++) {
    char *partial = scratch + (1 + 2 * i) * buffer;
    self.roles[i] = (struct role){i ? missing : backend->rank, .data = partial, .partial = partial,
                                  .incoming = partial + buffer};
  }
  for (; self.round < rounds_for(longest, self.piece); self.round++)
    TRY(run_round(&self, scratch));
  return C10D_OK;
}
