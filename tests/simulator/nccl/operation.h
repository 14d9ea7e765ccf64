/* A call that moves data, on its way from an entry point through a group to a kernel. */
#pragma once

#include "communicator.h"

/* Device memory. It is empty if the call ignores it on this rank. */
struct buffer {
  const char *address;
  size_t bytes;
};

/* How much of a collective's buffer a rank uses, in blocks of `count` elements. */
enum extent { ONE_BLOCK, ALL_BLOCKS, ONE_BLOCK_AT_ROOT, ALL_BLOCKS_AT_ROOT };

static inline bool extent_is_rooted(enum extent extent) {
  return extent == ONE_BLOCK_AT_ROOT || extent == ALL_BLOCKS_AT_ROOT;
}

static inline bool extent_is_all(enum extent extent) {
  return extent == ALL_BLOCKS || extent == ALL_BLOCKS_AT_ROOT;
}

struct operation {
  const char *name;
  void (*kernel)(const struct operation *call); /* of a collective; NULL for Send and Recv */
  struct {
    enum extent input, output;
  } shape;
  ncclComm_t communicator;
  CUstream stream;
  struct buffer input, output;
  size_t count;
  int peer;                   /* or the root */
  bool sending;               /* Send, not Recv */
  struct reduction reduction; /* only `type`, unless the call reduces */

  /* Besides their arguments, ranks must agree on these. */
  bool registered, captured;
  size_t collectives_in_group;
  uint64_t window_offsets;
};

/* ---- group.c ---- */

/* Adds `call` to the thread's group, or launches it as a group of its own. `check` runs with the
 * communicator entered, refuses bad arguments and completes the call. */
ncclResult_t operation_submit(struct operation *call, ncclResult_t (*check)(struct operation *));

/* False outside a group. */
bool reclaim_at_end_of_group(ncclComm_t communicator);

/* For the calls that are not simulated inside a group. */
void refuse_inside_group(const char *function);

/* ---- launch.c ---- */

/* Enqueues one communicator's calls as one kernel, and takes the list over. The communicator is
 * entered. May give ncclInProgress. */
ncclResult_t launch_operations(struct operation *calls, size_t count);

/* For kernels: the host memory behind device memory. */
char *operation_resolve(const struct operation *call, struct buffer memory);

/* For a collective's kernel: false if the communicator was aborted, upon which it just returns. */
bool operation_exchange(const struct operation *call, const struct transfer *transfers,
                        size_t count);

/* ---- messages.c: the Sends and Recvs among `calls` ---- */

ncclResult_t messages_check_self(const struct operation *calls, size_t count);
bool messages_connect(const struct operation *calls, size_t count); /* false once aborted */
void messages_move(const struct operation *calls, size_t count);

/* ---- The collectives' kernels: reductions.c and movement.c ---- */

void run_alone(const struct operation *call); /* any of them, on one rank */
void run_allreduce(const struct operation *call);
void run_reduce(const struct operation *call);
void run_movement(const struct operation *call);
