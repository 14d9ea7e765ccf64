/* The kernels of the reductions. Each rank reduces one slice in ring order, starting after itself,
 * so that as in NCCL the order of a sum depends on the element's position. */
#include "operation.h"

#include <stdlib.h>
#include <string.h>

/* Copies the input's first `count` elements, with the factor applied if there is one. */
static void read_input(const struct operation *call, char *to, size_t count) {
  const struct reduction *op = &call->reduction;
  size_t size = type_size(op->type);
  const char *input = operation_resolve(call, call->input);
  uint64_t factor = op->factor;
  if (op->factor_address)
    memcpy(&factor, operation_resolve(call, (struct buffer){op->factor_address, size}), size);
  if (op->premultiply)
    multiply_elements(op->type, to, input, factor, count);
  else
    memmove(to, input, count * size);
}

/* ---- One rank ---- */

/* NCCL's scaling kernel gives each block a share that is rounded down, and loses the rest. */
static size_t elements_scaled_alone(size_t count, size_t element_size) {
  int version = simulated_version();
  if (version < NCCL_VERSION(2, 19, 1) || version >= NCCL_VERSION(2, 29, 7))
    return count;
  size_t blocks = (count * element_size + 16383) / 16384;
  if (blocks > 32)
    blocks = 32;
  size_t pack = 16 / element_size;
  size_t covered = (count / blocks + pack - 1) / pack * pack * blocks;
  return covered < count ? covered : count;
}

void run_alone(const struct operation *call) {
  size_t count = call->count;
  if (call->reduction.premultiply)
    count = elements_scaled_alone(count, type_size(call->reduction.type));
  read_input(call, operation_resolve(call, call->output), count);
}

/* ---- Several ranks ---- */

struct slice {
  size_t offset, bytes;
};

static struct slice slice_of(const struct operation *call, int rank) {
  if (extent_is_rooted(call->shape.output))
    return (struct slice){0, rank == call->peer ? call->input.bytes : 0};
  size_t ranks = (size_t)call->communicator->size;
  size_t size = type_size(call->reduction.type);
  size_t count = call->input.bytes / size;
  size_t begin = count * (size_t)rank / ranks;
  size_t end = count * ((size_t)rank + 1) / ranks;
  return (struct slice){begin * size, (end - begin) * size};
}

/* `parts` gets every rank's part of this rank's slice, in rank order. */
static bool collect_parts(const struct operation *call, char *input, char *parts) {
  int rank = call->communicator->rank;
  struct slice own = slice_of(call, rank);
  struct transfer transfers[2 * MAX_RANKS];
  size_t count = 0;
  for (int peer = 0; peer < call->communicator->size; peer++) {
    struct slice theirs = slice_of(call, peer);
    char *part = parts + (size_t)peer * own.bytes;
    if (peer == rank) {
      memcpy(part, input + own.offset, own.bytes);
      continue;
    }
    transfers[count++] =
        (struct transfer){SEND, peer, input + theirs.offset, theirs.bytes, COLLECTIVES};
    transfers[count++] = (struct transfer){RECEIVE, peer, part, own.bytes, COLLECTIVES};
  }
  return operation_exchange(call, transfers, count);
}

static void reduce_parts(const struct operation *call, const char *parts, char *result,
                         size_t bytes) {
  const struct reduction *op = &call->reduction;
  int ranks = call->communicator->size;
  size_t count = bytes / type_size(op->type);
  for (int step = 1; step <= ranks; step++) {
    const char *part = parts + (size_t)((call->communicator->rank + step) % ranks) * bytes;
    if (step == 1)
      memcpy(result, part, bytes);
    else
      combine_elements(op->type, op->combine, result, part, count);
  }
  if (op->divide)
    divide_elements(op->type, result, ranks, count);
}

static void share_slices(const struct operation *call, char *output) {
  struct slice own = slice_of(call, call->communicator->rank);
  struct transfer transfers[2 * MAX_RANKS];
  size_t count = 0;
  for (int peer = 0; peer < call->communicator->size; peer++) {
    struct slice theirs = slice_of(call, peer);
    if (peer == call->communicator->rank)
      continue;
    transfers[count++] = (struct transfer){SEND, peer, output + own.offset, own.bytes, COLLECTIVES};
    transfers[count++] =
        (struct transfer){RECEIVE, peer, output + theirs.offset, theirs.bytes, COLLECTIVES};
  }
  operation_exchange(call, transfers, count);
}

/* Writes this rank's slice of the result to `result`. False if aborted. */
static bool reduce_own_slice(const struct operation *call, char *result) {
  struct slice own = slice_of(call, call->communicator->rank);
  char *input = simulator_allocate(call->input.bytes);
  char *parts = simulator_allocate((size_t)call->communicator->size * own.bytes);
  read_input(call, input, call->input.bytes / type_size(call->reduction.type));
  bool collected = collect_parts(call, input, parts);
  if (collected && own.bytes > 0)
    reduce_parts(call, parts, result, own.bytes);
  free(parts);
  free(input);
  return collected;
}

void run_allreduce(const struct operation *call) {
  char *output = operation_resolve(call, call->output);
  if (reduce_own_slice(call, output + slice_of(call, call->communicator->rank).offset))
    share_slices(call, output);
}

/* The kernel of both Reduce and ReduceScatter, whose output is a rank's slice. */
void run_reduce(const struct operation *call) {
  reduce_own_slice(call, operation_resolve(call, call->output));
}
