/* An NCCL communicator. It is nonblocking, so that every wait on it has a deadline. Its GPU must be
 * entered. */
#pragma once

#include "backends/nccl/library.h"
#include "collectives/backend.h"

struct communicator {
  ncclComm_t handle; /* NULL once closed or aborted */

  int rank, size;

  /* The lowest among the ranks. */
  int nccl_version, compute_capability;
};

/* Collective over `host`. `readiness` is the outcome of this rank's own preparations, with its
 * message set; unless it is C10D_OK the GPU need not be entered. If any rank is not ready, or
 * cannot join, all get that rank's error. */
c10d_status communicator_open(struct communicator *communicator, struct backend *host,
                              struct patience *patience, c10d_status readiness);

/* Waits until the call that gave `result` has taken effect. Before that, its kernel may not be on
 * its stream yet. */
c10d_status communicator_settle(struct communicator *communicator, struct patience *patience,
                                const char *function, ncclResult_t result);

/* Reports an error that arose while kernels ran. */
c10d_status communicator_check(struct communicator *communicator);

/* Stops running kernels, whose outputs are then undefined. Does nothing a second time. */
void communicator_abort(struct communicator *communicator);

/* The orderly end, which falls back on an abort. */
void communicator_close(struct communicator *communicator, struct patience *patience);

/* One step of a polling loop: neither NCCL nor an event can be slept on with a deadline. */
c10d_status communicator_pause(const struct communicator *communicator, struct backoff *backoff,
                               struct patience *patience);
