/* Allreduce of a large tensor where hosts have several ranks.
 *
 * A block is a largest subtree whose ranks share a host. Each rank owns one slice of the tensor,
 * and in every block one rank holds that slice for the block. A piece of each slice then goes from
 * the ranks to their holders, as a partial result from the holders to the owner, and finished the
 * same way back.
 *
 * Cost: four steps a round. Between hosts, a slice travels once from and once to each other block.
 */
#include "collectives/composite.h"

#include <stdlib.h>

/* ---- Finding the blocks, at set-up. ---- */

/* Returns how many blocks the subtree has. */
static int mark_blocks(int *sizes, const char *hosts, size_t stride, int first, int ranks) {
  int same = 1;
  while (same < ranks && memcmp(hosts + (size_t)first * stride,
                                hosts + (size_t)(first + same) * stride, sizeof(uint64_t)) == 0)
    same++;
  if (same >= ranks) {
    sizes[first] = ranks;
    return 1;
  }
  int left = (int)power_of_two_within((size_t)ranks - 1);
  return mark_blocks(sizes, hosts, stride, first, left) +
         mark_blocks(sizes, hosts, stride, first + left, ranks - left);
}

c10d_status backend_find_blocks(struct backend *backend, const uint64_t *hosts, size_t stride) {
  int *sizes = calloc((size_t)backend->size + 1, sizeof *sizes);
  if (!sizes)
    return FAIL_MEMORY("a backend");
  int blocks = mark_blocks(sizes, (const char *)hosts, stride, 0, backend->size);
  if (blocks > 1 &&
      (blocks <= backend->size * 2 / 3 || backend->forced_algorithm == ALGORITHM_BY_HOST))
    backend->block_sizes = sizes;
  else
    free(sizes);
  return C10D_OK;
}

/* ---- The allreduce. ---- */

struct by_host {
  struct batch batch;
  struct partition slices;
  struct range block; /* this rank's */
  size_t piece, round;
  size_t raw_stride, partial_stride; /* bytes */
  char *from_ranks;                  /* for each slice held, a piece from each rank of the block */
  char *partials;                    /* for each slice held */
  char *from_blocks;                 /* of the slice owned, by the block's first rank */
  union wide_factor *factors;
};

static struct range block_at(const struct backend *backend, size_t start) {
  return (struct range){start, (size_t)backend->block_sizes[start]};
}

#define FOR_EACH_BLOCK(block, backend)                                                             \
  for (struct range block = block_at(backend, 0); block.count;                                     \
       block = block_at(backend, block.start + block.count))

static int holder_of(struct range block, int slice) {
  int start = (int)block.start, count = (int)block.count;
  return start + ((slice - start) % count + count) % count;
}

static struct range piece_of(const struct by_host *state, int slice) {
  return partition_piece(&state->slices, slice, state->piece, state->round);
}

static char *raw_place(const struct by_host *state, int slice, size_t from) {
  size_t held = (size_t)slice / state->block.count;
  return state->from_ranks +
         (held * state->block.count + from - state->block.start) * state->raw_stride;
}

static char *partial_place(const struct by_host *state, int slice) {
  return state->partials + (size_t)slice / state->block.count * state->partial_stride;
}

/* Raw pieces go to their holders; or, `back`, finished ones come from them. */
static c10d_status move_within_block(struct by_host *state, bool back) {
  const struct call *call = state->batch.call;
  int rank = state->batch.backend->rank;
  for (int slice = 0; slice < state->batch.backend->size; slice++) {
    struct range piece = piece_of(state, slice);
    const char *own = back ? call_out(call, piece.start) : call_in(call, piece.start);
    size_t bytes = back ? call_out_bytes(call, piece) : call_bytes(call, piece);
    int holder = holder_of(state->block, slice);
    if (holder != rank)
      batch_add(&state->batch, !back, holder, own, bytes);
    for (size_t mate = state->block.start;
         holder == rank && mate < state->block.start + state->block.count; mate++)
      if ((int)mate != rank)
        batch_add(&state->batch, back, (int)mate, back ? own : raw_place(state, slice, mate),
                  bytes);
  }
  return batch_run(&state->batch);
}

/* Partial results go to their owners; or, `back`, finished ones come from them. */
static c10d_status move_between_blocks(struct by_host *state, bool back) {
  const struct backend *backend = state->batch.backend;
  const struct call *call = state->batch.call;
  size_t size = back ? call_out_size(call) : call->reduction.partial_size;
  struct range own = piece_of(state, backend->rank);
  for (int slice = 0; slice < backend->size; slice++) {
    struct range piece = piece_of(state, slice);
    if (slice != backend->rank && holder_of(state->block, slice) == backend->rank)
      batch_add(&state->batch, !back, slice,
                back ? call_out(call, piece.start) : partial_place(state, slice),
                piece.count * size);
  }
  FOR_EACH_BLOCK(block, backend) {
    if (block.start != state->block.start)
      batch_add(&state->batch, back, holder_of(block, backend->rank),
                back ? call_out(call, own.start)
                     : state->from_blocks + block.start * state->partial_stride,
                own.count * size);
  }
  return batch_run(&state->batch);
}

static c10d_status fold_held_slices(const struct by_host *state) {
  struct backend *backend = state->batch.backend;
  const struct call *call = state->batch.call;
  struct range block = state->block;
  for (int slice = backend->rank % (int)block.count; slice < backend->size;
       slice += (int)block.count) {
    struct range piece = piece_of(state, slice);
    for (size_t i = 0; i < block.count; i++)
      backend->sources[i] =
          (struct fold_source){raw_place(state, slice, block.start + i), 1, false};
    backend->sources[(size_t)backend->rank - block.start].data = call_in(call, piece.start);
    struct fold fold = {
        partial_place(state, slice),  false,      backend->sources, (int)block.count,
        state->factors + block.start, piece.count};
    TRY(backend->primitives.fold(backend, call, &fold));
  }
  return C10D_OK;
}

static c10d_status fold_own_slice(const struct by_host *state) {
  struct backend *backend = state->batch.backend;
  struct range own = piece_of(state, backend->rank);
  int count = 0;
  FOR_EACH_BLOCK(block, backend) {
    const char *data = block.start == state->block.start
                           ? partial_place(state, backend->rank)
                           : state->from_blocks + block.start * state->partial_stride;
    backend->sources[count++] = (struct fold_source){data, (int)block.count, true};
  }
  struct fold fold = {
      call_out(state->batch.call, own.start), true, backend->sources, count, NULL, own.count};
  return backend->primitives.fold(backend, state->batch.call, &fold);
}

static c10d_status prepare(struct by_host *state) {
  struct backend *backend = state->batch.backend;
  const struct call *call = state->batch.call;
  size_t size = (size_t)backend->size, partial_size = call->reduction.partial_size;
  int first = backend->rank;
  while (backend->block_sizes[first] == 0)
    first--;
  state->block = block_at(backend, (size_t)first);
  state->piece =
      max_size(1, piece_length(backend, call, SIZE_MAX) * call->element_size / partial_size);
  state->piece = max_size(1, min_size(state->piece, state->slices.longest));
  state->raw_stride = round_up(state->piece * call->element_size, CACHE_LINE);
  state->partial_stride = round_up(state->piece * partial_size, CACHE_LINE);
  size_t held = divide_up(size, state->block.count),
         raw_bytes = held * state->block.count * state->raw_stride;
  TRY(backend->primitives.scratch(backend, call, SCRATCH_ALGORITHM,
                                  raw_bytes + (held + size) * state->partial_stride +
                                      size * sizeof *state->factors,
                                  &state->from_ranks));
  state->partials = state->from_ranks + raw_bytes;
  state->from_blocks = state->partials + held * state->partial_stride;
  state->factors = (union wide_factor *)(state->from_blocks + size * state->partial_stride);
  return spread_factors(backend, call, state->factors);
}

c10d_status reduce_by_host(struct backend *backend, const struct call *call) {
  struct by_host state = {.batch = {backend, call, 0}, .slices = call_slices(call, backend->size)};
  TRY(prepare(&state));
  for (; state.round < rounds_for(state.slices.longest, state.piece); state.round++) {
    TRY(move_within_block(&state, false));
    TRY(fold_held_slices(&state));
    TRY(move_between_blocks(&state, false));
    TRY(fold_own_slice(&state));
    TRY(move_between_blocks(&state, true));
    TRY(move_within_block(&state, true));
  }
  return C10D_OK;
}
