/* An NCCL communicator. It is nonblocking, so that every wait on it has a deadline. Its GPU must be
 * entered.
 *
 * NCCL allows one thread at a time, and the watchdog must be able to abort. So whoever holds the
 * lock may wait only with patience, and makes no CUDA call: those block when the GPU's queue is
 * full. */
#pragma once

#include "backends/nccl/library.h"
#include "transport/patience.h"

#include <pthread.h>
#include <stdatomic.h>

struct communicator {
  pthread_mutex_t lock; /* recursive */
  ncclComm_t handle;    /* NULL once it is being aborted */
  ncclComm_t split_off; /* NCCL's own thread writes this, perhaps after a split has timed out */
  ncclResult_t joining; /* how that went, if it failed at once */
  int gpu;
  bool finalized;

  ncclComm_t doomed; /* what `aborter` works on */
  pthread_t aborter;
  atomic_bool aborted;
};

void communicator_init(struct communicator *self, int gpu);

/* Takes the lock, for the use of `handle`. Fails, without it, after an abort. */
c10d_status communicator_enter(struct communicator *self);
void communicator_leave(struct communicator *self);

/* Returns at once. Poll until it has joined or failed. */
void communicator_start_joining(struct communicator *self, ncclUniqueId id, int rank, int size);
c10d_status communicator_poll_joining(struct communicator *self, bool *joining);

/* Collective, with nothing under way. A negative color gives NULL. */
c10d_status communicator_split(struct communicator *self, struct patience *patience, int color,
                               int key, ncclComm_t *out);

/* Every launch goes between these two, which hold the lock and make them one. `status` is how the
 * launches went. The second waits until the kernel is on its stream. Groups nest. */
c10d_status communicator_begin_group(struct communicator *self);
c10d_status communicator_end_group(struct communicator *self, struct patience *patience,
                                   c10d_status status);

/* Reports an error that arose while kernels ran. */
c10d_status communicator_check(struct communicator *self);

/* Makes running kernels give up, with undefined outputs. It does not wait, but says whether
 * the abort has ended, and may be repeated. */
bool communicator_abort(struct communicator *self);

/* The orderly end's first half, which has a deadline. */
void communicator_finalize(struct communicator *self, struct patience *patience);

/* Aborts it unless it was finalized. This waits for every graph that holds one of its kernels. */
void communicator_free(struct communicator *self);
