/* A thread that runs queued tasks in order. */
#pragma once

#include "base/list.h"
#include "base/thread.h"

struct task {
  struct list_node node;
  void (*run)(struct task *task); /* and frees it */
};

struct worker {
  atomic_size_t unfinished;
  pthread_mutex_t lock;
  pthread_cond_t has_task, has_finished;
  uint64_t finished; /* tasks, ever */
  uint64_t awaited;  /* the least value of `finished` that a thread is waiting for */
  struct list queue;
  bool started, stopping;
  pthread_t thread;
};

void worker_init(struct worker *worker);

/* After this has succeeded, worker_add cannot fail. */
c10d_status worker_start(struct worker *worker);
void worker_add(struct worker *worker, struct task *task);

/* Once this is false, all that the tasks wrote is visible. */
static inline bool worker_is_busy(const struct worker *worker) {
  return atomic_load_explicit(&worker->unfinished, memory_order_acquire) != 0;
}

/* Waits for the tasks that are there now, and not for any that come later. False at the deadline.
 */
bool worker_drain(struct worker *worker, int64_t deadline);

/* Runs what is queued, and ends the thread. */
void worker_stop(struct worker *worker);
