/* A bound group's thread. Whatever the program is doing, even waiting in CUDA, it ends calls, keeps
 * their deadlines, and stops the GPU's work when the group fails. */
#include "process_group/gpu/queue.h"

#define SLOW_NAP (50 * MILLISECOND)

/* The oldest pending call. Until it is confirmed, its confirmation keeps the deadline. */
struct vigil {
  uint64_t serial;
  int64_t since;
  bool is_supervised;
  struct gpu_call call; /* a copy of what messages need, as they are made without the lock */
  struct supervision supervision;
};

static void end_vigil(struct vigil *vigil, c10d_status status) {
  if (vigil->is_supervised)
    supervision_end(&vigil->supervision, status);
  vigil->is_supervised = false;
}

static void follow_oldest(struct gpu_queue *queue, struct vigil *vigil) {
  const struct gpu_call *oldest = gpu_call_of(queue->pending.first);
  if (!oldest || oldest->serial != vigil->serial) {
    end_vigil(vigil, C10D_OK);
    vigil->serial = oldest ? oldest->serial : 0;
    vigil->since = clock_now();
  }
  if (!oldest || vigil->is_supervised || !confirmation_has_ended(&oldest->confirmation))
    return;
  vigil->call.signature = oldest->signature;
  vigil->call.function = oldest->function;
  vigil->call.timeout_ms = oldest->timeout_ms;
  gpu_supervise(queue->group, &vigil->call, &vigil->supervision);
  vigil->supervision.patience.background = true;
  vigil->is_supervised = true;
}

static void look(struct gpu_queue *queue, struct vigil *vigil) {
  pthread_mutex_lock(&queue->lock);
  gpu_queue_advance(queue);
  follow_oldest(queue, vigil);
  pthread_mutex_unlock(&queue->lock);
  if (!vigil->is_supervised || health_has_failed(&queue->group->health))
    return;
  c10d_status status = patience_check(&vigil->supervision.patience, NO_RANK);
  if (status != C10D_OK)
    end_vigil(vigil, status);
}

void *gpu_watchdog_run(void *argument) {
  struct gpu_queue *queue = argument;
  struct vigil vigil = {.since = clock_now()};
  for (unsigned bell = queue->bell; !queue->closing; bell = queue->bell) {
    look(queue, &vigil);
    int64_t now = clock_now(); /* only a work has anyone waiting for this thread */
    futex_wait(&queue->bell, bell,
               now + (queue->works ? polling_nap(now - vigil.since) : SLOW_NAP));
  }
  end_vigil(&vigil, C10D_OK);
  return NULL;
}
