#include "backends/nccl/communicator.h"

#include "base/thread.h"

/* The lock is adaptive: an enqueue that meets the watchdog's short look spins, and does not sleep.
 */
void communicator_init(struct communicator *self, struct gpu_context context) {
  *self = (struct communicator){.context = context, .lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP};
}

static c10d_status check_not_aborted(const struct communicator *self) {
  return self->stopping ? FAIL(C10D_E_ABORTED, "the NCCL communicator was aborted") : C10D_OK;
}

c10d_status communicator_enter(struct communicator *self) {
  TRY(check_not_aborted(self)); /* a job that is stuck may hold the lock for good */
  pthread_mutex_lock(&self->lock);
  c10d_status status = check_not_aborted(self);
  if (status != C10D_OK)
    communicator_leave(self);
  return status;
}

void communicator_leave(struct communicator *self) {
  pthread_mutex_unlock(&self->lock);
}

ncclResult_t nccl_state(ncclComm_t handle) {
  ncclResult_t state = ncclSuccess;
  ncclResult_t result = nccl.ncclCommGetAsyncError(handle, &state);
  return result == ncclSuccess ? state : result;
}

c10d_status communicator_check(struct communicator *self) {
  TRY(check_not_aborted(self));
  if (pthread_mutex_trylock(&self->lock) != 0)
    return C10D_OK; /* the holder gets the error from its own call */
  c10d_status status =
      self->handle ? nccl_status("an NCCL operation", nccl_state(self->handle)) : C10D_OK;
  communicator_leave(self);
  return status;
}

/* ---- Launching. ---- */

c10d_status communicator_begin_group(struct communicator *self) {
  if (self->depth == 0) {
    TRY(communicator_enter(self));
    nccl.ncclGroupStart(); /* it only counts the thread's depth */
  }
  self->depth++;
  return C10D_OK;
}

/* Waits until the group that gave `result` has taken effect. */
static c10d_status settle(struct communicator *self, struct wait *wait, ncclResult_t result) {
  struct backoff backoff = {0};
  while (result == ncclInProgress) {
    TRY(wait_and_poll(wait, &backoff));
    result = nccl_state(self->handle);
  }
  return nccl_status("ncclGroupEnd", result);
}

c10d_status communicator_end_group(struct communicator *self, struct wait *wait,
                                   c10d_status status) {
  if (--self->depth > 0)
    return status;
  ncclResult_t result = nccl.ncclGroupEnd(); /* after an error too, or it would stay open */
  if (status == C10D_OK)
    status = settle(self, wait, result);
  communicator_leave(self);
  return status;
}

/* ---- Aborting. ---- */

/* NCCL raises the flag during ncclCommAbort, but within a group it frees only at the group's end.
 * ncclCommRevoke would not do: it lowers the flag again, and an abort after it does not wait for
 * the graphs that still refer to the communicator. */
static void abort_beside_holder(struct communicator *self) {
  nccl.ncclGroupStart();
  nccl.ncclCommAbort(self->handle);
  pthread_mutex_lock(&self->lock);
  self->handle = NULL;
  pthread_mutex_unlock(&self->lock);
  nccl.ncclGroupEnd();
}

static void abort_now(struct communicator *self) {
  self->stopping = true;
  if (self->abort_handle)
    nccl.ncclCommAbort(self->abort_handle);
  if (nccl.version < NCCL_WITH_GROUPED_ABORT) {
    pthread_mutex_lock(&self->lock);
  } else if (pthread_mutex_trylock(&self->lock) != 0) {
    abort_beside_holder(self);
    return;
  }
  ncclComm_t handle = self->handle;
  self->handle = NULL;
  pthread_mutex_unlock(&self->lock);
  nccl.ncclCommAbort(handle);
}

static void *abort_in_background(void *argument) {
  struct communicator *self = argument;
  capture_mode_relax();
  if (gpu_reenter(&self->context) == C10D_OK) { /* a reset has unmapped the flag */
    abort_now(self);
    gpu_leave();
  }
  self->aborted = true;
  return NULL;
}

/* ncclCommAbort stops the kernels at once, but returns only when the program has destroyed its
 * graphs, which it does only after it has been told of the failure. Hence the thread. If that does
 * not start, the next attempt tries again. */
bool communicator_abort(struct communicator *self) {
  self->stopping = true;
  if (!self->has_aborter)
    self->has_aborter =
        thread_start(&self->aborter, "c10d-abort", abort_in_background, self) == C10D_OK;
  return self->aborted;
}

/* ---- Jobs. ---- */

/* A nonblocking split reports success while it is still in progress, so the state is always asked.
 */
static ncclResult_t run_to_its_end(struct communicator *self) {
  ncclResult_t result = self->job.run(self, &self->job);
  while ((result == ncclSuccess || result == ncclInProgress) && !self->stopping) {
    if ((result = nccl_state(self->handle)) != ncclInProgress)
      break;
    clock_nap(MILLISECOND);
  }
  return result;
}

static void *run_in_background(void *argument) {
  struct communicator *self = argument;
  capture_mode_relax();
  self->job.result = ncclUnhandledCudaError;
  if (gpu_reenter(&self->context) == C10D_OK) {
    if (communicator_enter(self) == C10D_OK) {
      self->job.result = run_to_its_end(self);
      communicator_leave(self);
    }
    gpu_leave();
  }
  self->job_is_done = true;
  return NULL;
}

static c10d_status await_job(struct communicator *self, struct wait *wait) {
  for (struct backoff backoff = {0}; !self->job_is_done;)
    TRY(wait_and_poll(wait, &backoff));
  return check_not_aborted(self);
}

c10d_status communicator_run(struct communicator *self, struct wait *wait, struct nccl_job *job) {
  TRY(check_not_aborted(self));
  self->job = *job;
  self->job_is_done = false;
  TRY(thread_start(&self->helper, "c10d-nccl", run_in_background, self));
  self->has_helper = true;
  TRY(await_job(self, wait));
  pthread_join(self->helper, NULL);
  self->has_helper = false;
  *job = self->job;
  self->job.child = NULL;
  return nccl_status(job->name, job->result);
}

/* ---- Ending. ---- */

static ncclResult_t finalize(struct communicator *self, struct nccl_job *job) {
  (void)job;
  return nccl.ncclCommFinalize(self->handle);
}

/* ncclCommDestroy alone can block on other ranks, and frees nothing after an error. */
void communicator_finalize(struct communicator *self, struct wait *wait) {
  struct nccl_job job = {.name = "ncclCommFinalize", .run = finalize};
  self->finalized = communicator_run(self, wait, &job) == C10D_OK;
}

static void destroy_finalized(struct communicator *self) {
  if (self->abort_handle) { /* it has no peers and no kernels to wait for */
    ncclResult_t result = nccl.ncclCommFinalize(self->abort_handle);
    while (result == ncclInProgress)
      result = nccl_state(self->abort_handle);
    nccl.ncclCommDestroy(self->abort_handle);
  }
  nccl.ncclCommDestroy(self->handle);
}

void communicator_join_threads(struct communicator *self) {
  if (self->has_aborter)
    pthread_join(self->aborter, NULL);
  if (self->has_helper)
    pthread_join(self->helper, NULL);
}

void communicator_free(struct communicator *self) {
  if (self->finalized)
    destroy_finalized(self);
  else if (!self->has_aborter && self->handle)
    abort_now(self);
  communicator_join_threads(self);
  if (self->job.child) /* of a split that was given up on */
    nccl.ncclCommAbort(self->job.child);
}
