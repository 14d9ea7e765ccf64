/* Starts tasks in order, and sees them to their ends. One thread drives an executor at a time: a
 * caller that would otherwise sleep, or else its progress thread.
 *
 * Waking that thread costs microseconds, and on a shared core it then displaces the caller. So it
 * is woken only by executor_hurry. Otherwise it looks each millisecond, and after 50 looks it
 * sleeps. */
#pragma once

#include "base/clock.h"
#include "base/list.h"
#include "base/thread.h"
#include "exec/coroutine.h"

struct task {
  struct list_node node;
  void (*run)(struct task *task); /* may free it */
  struct task *deferred_before;
};

/* What a thread waits for: that a counter, which may wrap, reaches a value. */
struct until {
  const atomic_uint *counter; /* NULL for the progress thread, which goes on while it is needed */
  unsigned target;
  int64_t deadline; /* at 0 there is still one look */
};

static inline bool until_is_reached(const struct until *until) {
  return until->counter && (int)(*until->counter - until->target) >= 0;
}

struct executor;

struct executor_type {
  const char *thread_name;
  /* Runs what executor_take gives, and calls executor_finish for each task that ends. */
  void (*drive)(struct executor *executor, const struct until *until);
  /* Only where tasks outlast `run`, and so end in any order: ends the driver's sleep. */
  void (*wake_driver)(struct executor *executor);
};

/* Each task has ended when `run` returns. A helper with a deadline must give 0: it runs one task.
 */
extern const struct executor_type serial_executor;

struct executor {
  atomic_uint added, finished; /* tasks, ever */
  const struct executor_type *type;
  void *owner;
  atomic_bool is_driven;
  atomic_int holders;            /* the owner, and works, which may outlive it */
  struct task *_Atomic deferred; /* the latest that has yet to be queued */

  pthread_mutex_t lock; /* for writing the rest */
  pthread_cond_t changed, thread_is_needed;
  struct list queue, sleepers;
  atomic_bool has_queue, has_sleepers;
  atomic_int callers; /* that drive, or wait to */
  int hurry, naps_left;
  bool has_thread, is_thread_asleep, is_stopping;
  pthread_t thread;

  /* The driver's, in a serial executor. */
  struct coroutine *coroutine;
  bool is_suspended, is_thread_driving;
};

c10d_status executor_create(const struct executor_type *type, void *owner, struct executor **out);

/* Ends the thread, once it has run what is queued, and releases the executor. NULL is allowed. */
void executor_stop(struct executor *self);
void executor_release(struct executor *self);

/* Needed before a task is left to the progress thread. */
c10d_status executor_start_thread(struct executor *self);

/* For a serial executor. Returns the value of `finished` at which the task has ended. */
unsigned executor_add(struct executor *self, struct task *task);

/* Takes no lock. The task has its place in the order, but waits for the next call below. */
void executor_defer(struct executor *self, struct task *task);

/* Has the progress thread see to the tasks now. */
void executor_hurry(struct executor *self);

/* Waits, and drives whenever no other thread does. First it adds `task`, unless that is NULL. */
void executor_help(struct executor *self, struct task *task, const struct until *until);

/* Leaves the driving to others. False at the deadline. */
bool executor_await(struct executor *self, const struct until *until);

/* The same for all tasks; of a serial executor, for those that are there now. */
bool executor_drain(struct executor *self, int64_t deadline);

/* Once this is false, all that the tasks wrote is visible. */
static inline bool executor_is_busy(const struct executor *executor) {
  return executor->finished != executor->added;
}

/* ---- For the driver. ---- */

/* Makes this thread the driver for a moment, without the lock, unless it would overtake a task. */
static inline bool executor_try_enter(struct executor *executor) {
  return !executor->has_queue && !atomic_exchange(&executor->is_driven, true);
}

void executor_pass_on(struct executor *self);

static inline void executor_leave(struct executor *executor) {
  executor->is_driven = false;
  if (executor_is_busy(executor))
    executor_pass_on(executor);
}

struct task *executor_take(struct executor *self); /* NULL if none is queued */
void executor_finish(struct executor *self);

/* The progress thread gives way to a caller, as what went through it would wake two threads. */
static inline bool executor_should_drive(const struct executor *executor,
                                         const struct until *until) {
  return until->counter ? !until_is_reached(until)
                        : executor->callers == 0 && executor_is_busy(executor);
}
