/* A thread that runs queued tasks in order. A thread that would wait for a task may run it instead.
 */
#pragma once

#include "base/list.h"
#include "base/lookout.h"

struct task {
  struct list_node node;
  void (*run)(struct task *task); /* and frees it */

  struct task *deferred_before;
  struct worker *worker;
  uint64_t turn;     /* how many tasks came before it */
  atomic_bool taken; /* whoever sets this keeps the task, and so its worker, from ending */
  bool borrowed;     /* for `run`: this is not the worker's thread */
};

struct worker {
  atomic_size_t unfinished;
  pthread_mutex_t lock;
  struct lookout lookout;
  pthread_cond_t has_finished;
  uint64_t queued, finished; /* tasks, ever */
  uint64_t awaited;          /* the least value of `finished` that a thread is waiting for */
  struct list queue;
  struct task *_Atomic deferred; /* the latest that has yet to be queued */
  bool started, stopping;
  pthread_t thread;
};

void worker_init(struct worker *worker);

/* After this has succeeded, worker_add cannot fail. */
c10d_status worker_start(struct worker *worker);
void worker_add(struct worker *worker, struct task *task);

/* For a task that will probably be borrowed: the worker finds it only after its nap. */
void worker_add_quietly(struct worker *worker, struct task *task);

/* Takes no lock and wakes nobody. The task has its place in the order, but waits for the next
 * worker_announce, or for any other call that adds a task or waits for one. */
void worker_defer(struct worker *worker, struct task *task);
void worker_announce(struct worker *worker);

/* These two are for a task whose memory the caller keeps. It may have ended, and its worker too. */

/* Has the worker look now. */
void task_announce(struct task *task);

/* Unless it has begun, runs the task on this thread, after the earlier ones. */
void task_borrow(struct task *task);

/* Once this is false, all that the tasks wrote is visible. */
static inline bool worker_is_busy(const struct worker *worker) {
  return atomic_load_explicit(&worker->unfinished, memory_order_acquire) != 0;
}

/* Waits for the tasks that are there now, and not for any that come later. False at the deadline.
 */
bool worker_drain(struct worker *worker, int64_t deadline);

/* Runs what is queued, and ends the thread. */
void worker_stop(struct worker *worker);
