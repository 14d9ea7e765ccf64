/* ncclAllReduce. Each rank reduces one slice in ring order, starting after itself, so that as in
 * NCCL the order of a sum depends on the element's position. */
#include "collective.h"

#include <stdlib.h>
#include <string.h>

/* Copies the input's first `count` elements, with the factor applied if there is one. */
static void read_input(const struct collective *call, char *to, size_t count) {
  const struct reduction *op = &call->reduction;
  const char *input = collective_resolve(call, call->input, call->count);
  uint64_t factor = op->factor;
  if (op->factor_address)
    memcpy(&factor, collective_resolve(call, op->factor_address, 1), type_size(op->type));
  if (op->premultiply)
    multiply_elements(op->type, to, input, factor, count);
  else
    memmove(to, input, count * type_size(op->type));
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

static void reduce_alone(const struct collective *call) {
  size_t count = call->count;
  if (call->reduction.premultiply)
    count = elements_scaled_alone(count, type_size(call->reduction.type));
  read_input(call, collective_resolve(call, call->output, call->count), count);
}

/* ---- Several ranks ---- */

struct slice {
  size_t offset, bytes;
};

static struct slice slice_of(const struct collective *call, int rank) {
  size_t ranks = (size_t)call->communicator->size;
  size_t size = type_size(call->reduction.type);
  size_t begin = call->count * (size_t)rank / ranks;
  size_t end = call->count * ((size_t)rank + 1) / ranks;
  return (struct slice){begin * size, (end - begin) * size};
}

/* `parts` gets every rank's part of this rank's slice, in rank order. */
static bool collect_parts(const struct collective *call, char *input, char *parts) {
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
    transfers[count++] = (struct transfer){SEND, peer, input + theirs.offset, theirs.bytes};
    transfers[count++] = (struct transfer){RECEIVE, peer, part, own.bytes};
  }
  return collective_exchange(call, transfers, count);
}

static void reduce_parts(const struct collective *call, const char *parts, char *result,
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

static void share_slices(const struct collective *call, char *output) {
  struct slice own = slice_of(call, call->communicator->rank);
  struct transfer transfers[2 * MAX_RANKS];
  size_t count = 0;
  for (int peer = 0; peer < call->communicator->size; peer++) {
    struct slice theirs = slice_of(call, peer);
    if (peer == call->communicator->rank)
      continue;
    transfers[count++] = (struct transfer){SEND, peer, output + own.offset, own.bytes};
    transfers[count++] = (struct transfer){RECEIVE, peer, output + theirs.offset, theirs.bytes};
  }
  collective_exchange(call, transfers, count);
}

static void reduce_together(const struct collective *call) {
  struct slice own = slice_of(call, call->communicator->rank);
  char *output = collective_resolve(call, call->output, call->count);
  char *input = simulator_allocate(call->count * type_size(call->reduction.type));
  char *parts = simulator_allocate((size_t)call->communicator->size * own.bytes);
  read_input(call, input, call->count);
  if (collect_parts(call, input, parts)) {
    reduce_parts(call, parts, output + own.offset, own.bytes);
    share_slices(call, output);
  }
  free(parts);
  free(input);
}

/* ---- The entry point ---- */

static ncclResult_t start(const struct collective *call) {
  const struct reduction *op = &call->reduction;
  uintptr_t input = (uintptr_t)call->input;
  uintptr_t output = (uintptr_t)call->output;
  uintptr_t distance = input > output ? input - output : output - input;
  if (call->count == 0)
    return ncclSuccess;
  if (distance != 0 && distance < call->count * type_size(op->type))
    simulator_violation("%s: the buffers overlap, but are not the same", call->name);
  if (call->communicator->size == 1 && op->premultiply && type_is_float8(op->type))
    return ncclInvalidArgument; /* that kernel is missing from NCCL's builds */
  return collective_launch(call);
}

ncclResult_t ncclAllReduce(const void *input, void *output, size_t count, ncclDataType_t type,
                           ncclRedOp_t op, ncclComm_t communicator, cudaStream_t stream) {
  if (!communicator)
    return warn(ncclInvalidArgument, "%s: the communicator is NULL", __func__);
  ncclResult_t result = communicator_enter(communicator, __func__);
  struct collective call = {.name = __func__,
                            .kernel = communicator->size == 1 ? reduce_alone : reduce_together,
                            .communicator = communicator,
                            .stream = stream,
                            .input = input,
                            .output = output,
                            .count = count};
  if (result == ncclSuccess)
    result = lower_operator(communicator, op, type, &call.reduction);
  if (result == ncclSuccess)
    result = start(&call);
  return communicator_leave_sticky(communicator, result);
}
