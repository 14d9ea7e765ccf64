/* An NCCL communicator. It is a blocking one, as NCCL starts a thread for each call on any other.
 * NCCL_COMM_BLOCKING=0 overrules that, so any call may still turn out to be in progress.
 *
 * NCCL allows one thread at a time, hence the lock. Its holder may block inside NCCL: on a peer
 * that has not connected, or on a full queue of the GPU's. So the watchdog never waits for the
 * lock, and an abort first raises NCCL's abort flag, and frees the communicator only once the
 * holder has left. The GPU must be entered. */
#pragma once

#include "backends/nccl/library.h"
#include "device/driver.h"
#include "transport/wait.h"

#include <pthread.h>
#include <stdatomic.h>

struct communicator;

/* A call that waits for other ranks, and so is made on a thread that the caller can give up on. */
struct nccl_job {
  const char *name;
  ncclResult_t (*run)(struct communicator *self, struct nccl_job *job);
  int color, key; /* the arguments of a split, */
  void *data;     /* and of a window */
  size_t bytes;
  ncclComm_t child; /* what they give */
  void *window;
  ncclResult_t result;
};

struct communicator {
  struct gpu_context context;
  pthread_mutex_t lock;
  int depth;         /* of the launching thread's groups */
  ncclComm_t handle; /* NULL until it has joined, and once it is being freed */

  /* Before NCCL_WITH_GROUPED_ABORT: a child of one rank that shares the abort flag, so that
   * aborting it raises the flag and frees nothing of this one. */
  ncclComm_t abort_handle;
  bool finalized;

  struct nccl_job job;
  pthread_t helper, aborter;
  bool has_helper, has_aborter;
  atomic_bool job_is_done, stopping, aborted;
};

void communicator_init(struct communicator *self, struct gpu_context context);

/* Takes the lock, for the use of `handle`. Fails, without it, after an abort. */
c10d_status communicator_enter(struct communicator *self);
void communicator_leave(struct communicator *self);

/* The state that NCCL reports, or why it does not. */
ncclResult_t nccl_state(ncclComm_t handle);

/* Every launch goes between these two, which hold the lock and make them one. `status` is how the
 * launches went. The second waits until the kernel is on its stream. Groups nest. */
c10d_status communicator_begin_group(struct communicator *self);
c10d_status communicator_end_group(struct communicator *self, struct wait *wait,
                                   c10d_status status);

/* Runs the job with the lock held, and fills in what it gives. If wait runs out first, the
 * job goes on, and the caller must see to an abort. */
c10d_status communicator_run(struct communicator *self, struct wait *wait, struct nccl_job *job);

/* Reports an error that arose while kernels ran. */
c10d_status communicator_check(struct communicator *self);

/* Makes running kernels and blocked calls give up, with undefined outputs. It does not wait, but
 * says whether the abort has ended, and may be repeated. */
bool communicator_abort(struct communicator *self);

/* The orderly end's first half, which has a deadline. */
void communicator_finalize(struct communicator *self, struct wait *wait);

/* Aborts it unless it was finalized. This waits for every graph that holds one of its kernels. */
void communicator_free(struct communicator *self);

/* All that is left to do of that after a reset. */
void communicator_join_threads(struct communicator *self);
