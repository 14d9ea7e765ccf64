/* An NCCL communicator. It is nonblocking, so that every wait on it has a deadline. One thread at a
 * time may use it, with its GPU entered. */
#pragma once

#include "backends/nccl/library.h"
#include "transport/patience.h"

#include <pthread.h>

struct communicator {
  ncclComm_t handle;    /* NULL once it is being aborted */
  ncclComm_t split_off; /* NCCL's own thread writes this, perhaps after a split has timed out */
  ncclResult_t joining; /* how that went, if it failed at once */
  int gpu;
  bool finalized;

  ncclComm_t doomed; /* what `aborter` works on */
  pthread_t aborter;
};

/* Returns at once. Poll until it has joined or failed. */
void communicator_start_joining(struct communicator *self, ncclUniqueId id, int rank, int size);
c10d_status communicator_poll_joining(struct communicator *self, bool *joining);

/* Collective, with nothing under way. A negative color gives NULL. */
c10d_status communicator_split(struct communicator *self, struct patience *patience, int color,
                               int key, ncclComm_t *out);

/* Waits until the call that gave `result` has taken effect. Before that, its kernel may not be on
 * its stream yet. */
c10d_status communicator_settle(struct communicator *self, struct patience *patience,
                                const char *function, ncclResult_t result);

/* NCCL's calls between these two become one launch. `status` is how they went. Groups nest. */
c10d_status communicator_begin_group(void);
c10d_status communicator_end_group(struct communicator *self, struct patience *patience,
                                   c10d_status status);

/* Reports an error that arose while kernels ran. */
c10d_status communicator_check(struct communicator *self);

/* Makes running kernels give up, with undefined outputs. It does not wait, and does nothing a
 * second time. */
void communicator_abort(struct communicator *self);

/* The orderly end's first half, which has a deadline. */
void communicator_finalize(struct communicator *self, struct patience *patience);

/* Aborts it unless it was finalized. This waits for every graph that holds one of its kernels. */
void communicator_free(struct communicator *self);
