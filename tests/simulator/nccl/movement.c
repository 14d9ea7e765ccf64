/* The kernel of the collectives that only move data. A call's shape says who sends what to whom. */
#include "operation.h"

#include <string.h>

/* Which block of a buffer is for `peer`, or comes from it. */
static char *block_for(char *memory, enum extent extent, int peer, size_t bytes) {
  return extent_is_all(extent) ? memory + (size_t)peer * bytes : memory;
}

static bool flows(const struct operation *call, int from, int to) {
  return (!extent_is_rooted(call->shape.input) || from == call->peer) &&
         (!extent_is_rooted(call->shape.output) || to == call->peer);
}

/* Pairs with nothing to move still trade an empty transfer, which compares their calls. */
void run_movement(const struct operation *call) {
  int rank = call->communicator->rank;
  size_t bytes = call->count * type_size(call->reduction.type);
  char *input = operation_resolve(call, call->input);
  char *output = operation_resolve(call, call->output);
  struct transfer transfers[2 * MAX_RANKS];
  size_t count = 0;
  for (int peer = 0; peer < call->communicator->size; peer++) {
    char *from = flows(call, rank, peer) ? block_for(input, call->shape.input, peer, bytes) : NULL;
    char *to = flows(call, peer, rank) ? block_for(output, call->shape.output, peer, bytes) : NULL;
    if (peer != rank) {
      transfers[count++] = (struct transfer){SEND, peer, from, from ? bytes : 0, COLLECTIVES};
      transfers[count++] = (struct transfer){RECEIVE, peer, to, to ? bytes : 0, COLLECTIVES};
    } else if (from && to) {
      memmove(to, from, bytes);
    }
  }
  operation_exchange(call, transfers, count);
}
