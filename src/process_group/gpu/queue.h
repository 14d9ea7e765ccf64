/* A bound group's CUDA calls that have not yet ended.
 *
 * A call ends well once the GPU has passed its end, the other ranks have confirmed that they made
 * the same call, and after both neither the backend nor the group has failed. The order matters: an
 * aborted kernel passes its end too. Calls end in the order in which they were made. */
#pragma once

#include "backends/gpu/gpu_backend.h"
#include "process_group/gpu/confirmation.h"

/* Kept for reuse, so that a call makes no event in the steady state. */
struct gpu_call {
  struct list_node node;
  uint64_t serial;            /* counts sends and receives too */
  struct signature signature; /* a sequence of 0 for those */
  const char *function;
  int64_t timeout_ms;
  struct confirmation confirmation;
  struct stretch stretch;
  CUevent end;
  bool is_on_gpu; /* `end` is recorded, and has not been seen to pass */
  c10d_work *work, **work_for_caller;
};

struct gpu_queue {
  c10d_group *group;

  struct gpu_backend *backend;

  /* Held while a call is made. That can block in CUDA, so the watchdog never takes it. */
  pthread_mutex_t turn;

  pthread_mutex_t lock; /* for the next three, and the calls in the lists */
  struct list pending, spare;
  uint64_t made;
  int64_t stopped; /* when the backend was, or 0 */

  _Atomic uint64_t ended;
  atomic_size_t works; /* among the pending calls */
  atomic_uint bell;    /* changes when the watchdog should look at once */
  atomic_bool closing;
  pthread_t watchdog;
};

static inline struct gpu_call *gpu_call_of(struct list_node *node) {
  return node ? CONTAINER_OF(node, struct gpu_call, node) : NULL;
}

/* Starts the watchdog. The backend stays the caller's, and outlives the queue. */
c10d_status gpu_queue_open(c10d_group *group, struct gpu_backend *backend, struct gpu_queue **out);
void gpu_queue_close(struct gpu_queue *queue); /* no call may be pending */

/* Takes the turn and enters the GPU, unless the group has failed. If it cannot, it fails the
 * group: the other ranks' call would otherwise be paired with this one's next. */
c10d_status gpu_queue_enter(struct gpu_queue *queue);
void gpu_queue_leave(struct gpu_queue *queue);

/* A call is made in three steps, all within one gpu_queue_enter: this one, which may refuse it; the
 * start of its confirmation; and gpu_queue_launch. */
c10d_status gpu_queue_prepare(struct gpu_queue *queue, const c10d_call *options,
                              const char *function, struct gpu_call **out);

/* Sets the stream and patience of `call`, and has `enqueue` put it on the GPU. Success hands
 * out the work, if the options asked for one; a failure fails the group. */
c10d_status gpu_queue_launch(struct gpu_queue *queue, struct gpu_call *pending, struct call *call,
                             gpu_enqueuer *enqueue, const void *context);

/* Ends the calls that can end, and stops the backend if the group has failed. Needs the lock. */
void gpu_queue_advance(struct gpu_queue *queue);

/* Makes the messages of a supervision name this call. It borrows the signature. */
void gpu_supervise(c10d_group *group, const struct gpu_call *call, struct supervision *supervision);

/* watchdog.c: the thread's body, whose argument is the queue. */
void *gpu_watchdog_run(void *argument);
