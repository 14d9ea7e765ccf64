/* Sends and receives between a communicator's processes. Every collective is written on these.
 *
 * As in NCCL nothing times out: with a peer that is gone, or that makes a different call, an
 * exchange hangs until the communicator is aborted. */
#pragma once

#include <nccl.h>
#include <stdbool.h>
#include <stdint.h>

#define MAX_RANKS 64

struct links;

enum direction { SEND, RECEIVE };

/* Independent connections between two ranks. */
enum channel { COLLECTIVES, MESSAGES, RECEIPTS, CHANNEL_COUNT };

struct transfer {
  enum direction direction;
  int peer;   /* not this rank */
  void *data; /* host memory */
  size_t bytes;
  enum channel channel;
};

struct links *links_create(const ncclUniqueId *id, int rank, int size);
void links_destroy(struct links *mesh);

/* From any thread. Present and later waits give up and return false. */
void links_abort(struct links *mesh);

/* Waits to be aborted, and so returns false. */
bool links_hang(const struct links *mesh);

/* With a `parent`, it is the abort of that which makes this give up. */
bool links_connect(struct links *mesh, const struct links *parent);

/* Moves all the transfers together; those of one peer, channel and direction go in order. Both
 * ends of a transfer must give the same length and the same `signature`. */
bool links_exchange(struct links *mesh, uint64_t signature, const struct transfer *transfers,
                    size_t count);
