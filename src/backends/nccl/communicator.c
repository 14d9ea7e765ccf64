#include "backends/nccl/communicator.h"

#include "base/thread.h"
#include "device/driver.h"

void communicator_init(struct communicator *self, int gpu) {
  *self = (struct communicator){.lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP, .gpu = gpu};
}

c10d_status communicator_enter(struct communicator *self) {
  pthread_mutex_lock(&self->lock);
  if (self->handle)
    return C10D_OK;
  communicator_leave(self);
  return FAIL(C10D_E_ABORTED, "the NCCL communicator was aborted");
}

void communicator_leave(struct communicator *self) {
  pthread_mutex_unlock(&self->lock);
}

static ncclResult_t poll_state(const struct communicator *self) {
  ncclResult_t state = ncclSuccess;
  ncclResult_t result = nccl.ncclCommGetAsyncError(self->handle, &state);
  return result == ncclSuccess ? state : result;
}

void communicator_start_joining(struct communicator *self, ncclUniqueId id, int rank, int size) {
  ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
  config.blocking = 0;
  ncclResult_t result = nccl.ncclCommInitRankConfig(&self->handle, size, id, rank, &config);
  self->joining = result == ncclInProgress ? ncclSuccess : result;
}

c10d_status communicator_poll_joining(struct communicator *self, bool *joining) {
  ncclResult_t result = self->joining == ncclSuccess ? poll_state(self) : self->joining;
  *joining = result == ncclInProgress;
  return nccl_status("ncclCommInitRankConfig", result);
}

/* Waits until the call that gave `result` has taken effect. */
static c10d_status settle(struct communicator *self, struct patience *patience,
                          const char *function, ncclResult_t result) {
  struct backoff backoff = {0};
  while (result == ncclInProgress) {
    TRY(patience_poll(patience, &backoff));
    result = poll_state(self);
  }
  return nccl_status(function, result);
}

c10d_status communicator_split(struct communicator *self, struct patience *patience, int color,
                               int key, ncclComm_t *out) {
  TRY(communicator_enter(self));
  ncclResult_t result = nccl.ncclCommSplit(self->handle, color < 0 ? NCCL_SPLIT_NOCOLOR : color,
                                           key, &self->split_off, NULL);
  /* It reports success while it is still in progress. */
  c10d_status status =
      settle(self, patience, "ncclCommSplit", result == ncclSuccess ? poll_state(self) : result);
  if (status == C10D_OK) {
    *out = self->split_off;
    self->split_off = NULL;
  }
  communicator_leave(self);
  return status;
}

c10d_status communicator_begin_group(struct communicator *self) {
  TRY(communicator_enter(self));
  nccl.ncclGroupStart(); /* it only counts the thread's depth */
  return C10D_OK;
}

c10d_status communicator_end_group(struct communicator *self, struct patience *patience,
                                   c10d_status status) {
  ncclResult_t result = nccl.ncclGroupEnd(); /* after an error too, or it would stay open */
  if (status == C10D_OK)
    status = settle(self, patience, "ncclGroupEnd", result);
  communicator_leave(self);
  return status;
}

c10d_status communicator_check(struct communicator *self) {
  /* A thread that holds the lock may wait long for a peer, and is polling the same state meanwhile.
   */
  if (pthread_mutex_trylock(&self->lock) != 0)
    return C10D_OK;
  c10d_status status = self->handle ? nccl_status("an NCCL operation", poll_state(self))
                                    : FAIL(C10D_E_ABORTED, "the NCCL communicator was aborted");
  communicator_leave(self);
  return status;
}

static void *abort_doomed(void *argument) {
  struct communicator *self = argument;
  bool entered = gpu_enter(self->gpu) == C10D_OK;
  CUstreamCaptureMode mode = capture_mode_relax();
  nccl.ncclCommAbort(self->doomed);
  self->aborted = true;
  capture_mode_restore(mode);
  if (entered)
    gpu_leave();
  return NULL;
}

/* ncclCommAbort stops the kernels at once, but returns only when the program has destroyed its
 * graphs, which it does only after it has been told of the failure. Hence the thread. */
bool communicator_abort(struct communicator *self) {
  pthread_mutex_lock(&self->lock);
  if (self->handle) {
    self->doomed = self->handle;
    self->handle = NULL;
    if (thread_start(&self->aborter, "c10d-abort", abort_doomed, self) != C10D_OK) {
      abort_doomed(self);
      self->doomed = NULL;
    }
  }
  pthread_mutex_unlock(&self->lock);
  return self->aborted;
}

/* ncclCommDestroy alone can block on other ranks, and frees nothing after an error. */
void communicator_finalize(struct communicator *self, struct patience *patience) {
  self->finalized = self->handle && settle(self, patience, "ncclCommFinalize",
                                           nccl.ncclCommFinalize(self->handle)) == C10D_OK;
}

void communicator_free(struct communicator *self) {
  if (self->handle)
    (self->finalized ? nccl.ncclCommDestroy : nccl.ncclCommAbort)(self->handle);
  if (self->doomed)
    pthread_join(self->aborter, NULL);
  if (self->split_off)
    nccl.ncclCommAbort(self->split_off);
}
