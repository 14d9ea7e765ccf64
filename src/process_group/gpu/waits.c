/* Waiting for CUDA calls, on the host or on a stream. */
#include "process_group/gpu/launch.h"

#include <stdlib.h>

bool gpu_drain(c10d_group *group, int64_t deadline) {
  gpu_batch_flush();
  return gpu_queue_drain(group->gpu_queue, deadline);
}

bool gpu_is_idle(c10d_group *group) {
  const struct gpu_queue *queue = group->gpu_queue;
  struct replay_progress replays = replays_read(&queue->backend->replays);
  return queue->ended == queue->made && replays.ended >= replays.begun;
}

static void hurry(c10d_work *work) {
  gpu_batch_flush();
  pthread_mutex_lock(&gpu_works_lock);
  const struct gpu_call *call = ((struct gpu_work *)work)->call;
  struct gpu_queue *queue = call ? call->request.group->gpu_queue : NULL;
  if (queue && queue->awaited < call->serial) {
    queue->awaited = call->serial;
    gpu_queue_ring_bell(queue);
  }
  pthread_mutex_unlock(&gpu_works_lock);
}

static c10d_status follow_call(const struct gpu_call *call, CUstream stream) {
  switch (atomic_load(&call->state)) {
  case ON_GPU: return CUDA(cuStreamWaitEvent, stream, call->end, 0);
  case OFF_GPU: return health_check(&call->request.group->health);
  default:
    return FAIL(
        C10D_E_ARGUMENT,
        "c10d_work_wait_stream: the call is in another thread's batch, which has not ended");
  }
}

static c10d_status wait_stream(c10d_work *work, void *stream) {
  const struct gpu_work *self = (struct gpu_work *)work;
  gpu_batch_flush();
  /* A default stream is that of the caller's current GPU, or else of the call's. */
  CUcontext current = NULL;
  TRY(CUDA(cuCtxGetCurrent, &current));
  if (!current)
    TRY(gpu_enter(self->gpu));
  pthread_mutex_lock(&gpu_works_lock);
  c10d_status status = self->call ? follow_call(self->call, stream) : error_restore(&work->outcome);
  pthread_mutex_unlock(&gpu_works_lock);
  if (!current)
    gpu_leave();
  return status;
}

static c10d_status refuse_cancel(c10d_work *work, bool *cancelled) {
  (void)work;
  *cancelled = false;
  return FAIL(C10D_E_UNSUPPORTED, "a call on CUDA tensors cannot be cancelled, as NCCL can stop a "
                                  "kernel only by aborting the whole group");
}

c10d_status gpu_work_renew(struct gpu_work **kept) {
  static const struct work_type type = {hurry, wait_stream, .cancel = refuse_cancel};
  if (*kept && (*kept)->work.holders > 1) {
    c10d_work_release(&(*kept)->work);
    *kept = NULL;
  }
  if (!*kept && !(*kept = malloc(sizeof **kept)))
    return FAIL_MEMORY("a work");
  work_init(&(*kept)->work, &type, NULL);
  return C10D_OK;
}
