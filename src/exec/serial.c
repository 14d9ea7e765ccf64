/* The executor whose tasks run one after another. */
#include "exec/executor.h"

static void run_task(void *task) {
  ((struct task *)task)->run(task);
}

/* A caller with a deadline must be able to leave, so its task runs as a coroutine. If that has to
 * sleep it suspends itself, and is left to the next driver. */
static void try_one(struct executor *self) {
  if (!self->coroutine)
    self->coroutine = coroutine_create();
  struct task *task = self->coroutine && !self->is_suspended ? executor_take(self) : NULL;
  if (!task)
    return;
  self->is_suspended = !coroutine_start(self->coroutine, run_task, task);
  if (!self->is_suspended)
    executor_finish(self);
}

static void run_in_order(struct executor *self, const struct until *until) {
  self->is_thread_driving = !until->counter;
  if (until->counter && until->deadline != NEVER) {
    try_one(self);
    return;
  }
  if (self->is_suspended) {
    self->is_suspended = !coroutine_resume(self->coroutine);
    executor_finish(self);
  }
  for (struct task *task; !until_is_reached(until) && (task = executor_take(self));) {
    task->run(task);
    executor_finish(self);
  }
}

const struct executor_type serial_executor = {"c10d-worker", run_in_order, NULL};
