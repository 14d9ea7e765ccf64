#include "exec/executor.h"

#include <stdlib.h>

/* A nap's end costs a caller on the same core some microseconds: under a hundredth of the nap. */
#define NAP MILLISECOND
enum { NAPS = 50 };

/* After this many callers in a row another is expected, and the thread is not woken in between. */
enum { MANY_CALLERS = 4 };

struct sleeper {
  struct list_node node;
  const struct until *until;
};

/* ---- These need the lock. ---- */

static void enqueue_deferred(struct executor *self) {
  struct list oldest_last = {0};
  struct task *task = self->deferred ? atomic_exchange(&self->deferred, NULL) : NULL;
  for (; task; task = task->deferred_before)
    list_append(&oldest_last, &task->node);
  for (struct list_node *node = oldest_last.last, *later; node; node = later) {
    later = node->previous;
    list_append(&self->queue, node);
    self->has_queue = true;
  }
}

static void enqueue(struct executor *self, struct task *task) {
  list_append(&self->queue, &task->node);
  self->has_queue = true;
}

static bool needs_thread(const struct executor *self) {
  return !self->is_driven && self->callers == 0 &&
         (self->queue.first || self->is_suspended ||
          (self->type->wake_driver && executor_is_busy(self)));
}

static void call_thread(struct executor *self) {
  self->naps_left = NAPS;
  if (needs_thread(self) && (self->hurry > 0 || self->is_thread_asleep))
    pthread_cond_signal(&self->thread_is_needed);
}

static void hurry(struct executor *self) {
  enqueue_deferred(self);
  self->hurry = executor_is_busy(self) ? MANY_CALLERS : 0;
  call_thread(self);
}

static bool become_driver(struct executor *self) {
  return !atomic_exchange(&self->is_driven, true);
}

static void drive(struct executor *self, struct task *first, const struct until *until) {
  pthread_mutex_unlock(&self->lock);
  if (first)
    first->run(first);
  self->type->drive(self, until);
  pthread_mutex_lock(&self->lock);
  self->is_driven = false;
  self->hurry = executor_is_busy(self) ? self->hurry : 0;
  if (self->sleepers.first || self->is_stopping)
    pthread_cond_broadcast(&self->changed);
}

static void sleep_once(struct executor *self, const struct until *until) {
  struct sleeper sleeper = {.until = until};
  list_append(&self->sleepers, &sleeper.node);
  self->has_sleepers = true;
  if (!until_is_reached(until))
    condition_wait(&self->changed, &self->lock, until->deadline);
  list_remove(&self->sleepers, &sleeper.node);
  self->has_sleepers = self->sleepers.first != NULL;
}

static bool is_over(const struct until *until) {
  return until_is_reached(until) || (until->deadline != NEVER && clock_now() >= until->deadline);
}

static void count_callers(struct executor *self, int change) {
  atomic_store_explicit(&self->callers, self->callers + change, memory_order_relaxed);
}

/* ---- The progress thread. ---- */

static void nap(struct executor *self) {
  self->is_thread_asleep = self->naps_left == 0;
  self->naps_left -= self->naps_left > 0;
  condition_wait(&self->thread_is_needed, &self->lock,
                 self->is_thread_asleep ? NEVER : clock_now() + NAP);
  self->is_thread_asleep = false;
}

/* While a caller is expected it only looks, as taking over from a sleeping driver is slow. */
static void *make_progress(void *executor) {
  struct executor *self = executor;
  pthread_mutex_lock(&self->lock);
  while (!self->is_stopping || needs_thread(self)) {
    bool stays = needs_thread(self) && (self->hurry > 0 || self->naps_left == 0);
    if (needs_thread(self) && become_driver(self))
      drive(self, NULL, &(struct until){.deadline = stays ? NEVER : 0});
    if (!self->is_stopping && !(needs_thread(self) && (stays || self->hurry > 0)))
      nap(self);
  }
  pthread_mutex_unlock(&self->lock);
  return NULL;
}

c10d_status executor_start_thread(struct executor *self) {
  pthread_mutex_lock(&self->lock);
  c10d_status status =
      self->has_thread ? C10D_OK
                       : thread_start(&self->thread, self->type->thread_name, make_progress, self);
  self->has_thread = status == C10D_OK;
  pthread_mutex_unlock(&self->lock);
  return status;
}

/* ---- Callers. ---- */

unsigned executor_add(struct executor *self, struct task *task) {
  pthread_mutex_lock(&self->lock);
  enqueue_deferred(self);
  unsigned turn = ++self->added;
  enqueue(self, task);
  call_thread(self);
  pthread_mutex_unlock(&self->lock);
  return turn;
}

void executor_defer(struct executor *self, struct task *task) {
  self->added++;
  task->deferred_before = atomic_load_explicit(&self->deferred, memory_order_relaxed);
  while (!atomic_compare_exchange_weak(&self->deferred, &task->deferred_before, task))
    continue;
}

void executor_hurry(struct executor *self) {
  pthread_mutex_lock(&self->lock);
  hurry(self);
  pthread_mutex_unlock(&self->lock);
}

static void drive_or_sleep(struct executor *self, struct task *task, const struct until *until) {
  bool drives = become_driver(self);
  if (task && (!drives || self->queue.first)) {
    enqueue(self, task);
    task = NULL;
  }
  if (drives) {
    drive(self, task, until);
    return;
  }
  if (self->type->wake_driver && (self->queue.first || until->deadline != 0))
    self->type->wake_driver(self);
  if (until->deadline != 0)
    sleep_once(self, until);
}

void executor_help(struct executor *self, struct task *task, const struct until *until) {
  pthread_mutex_lock(&self->lock);
  if (!self->is_stopping) { /* or else the works that lead here have ended, and the owner is gone */
    if (task)
      self->added++;
    count_callers(self, 1);
    if (task || !until_is_reached(until))
      drive_or_sleep(self, task, until);
    while (until->deadline != 0 && !is_over(until))
      drive_or_sleep(self, NULL, until);
    count_callers(self, -1);
    self->hurry -= self->hurry > 0 && until->deadline != 0;
    call_thread(self);
  }
  pthread_mutex_unlock(&self->lock);
}

void executor_pass_on(struct executor *self) {
  pthread_mutex_lock(&self->lock);
  if (self->sleepers.first)
    pthread_cond_broadcast(&self->changed);
  self->hurry -= self->hurry > 0;
  call_thread(self);
  pthread_mutex_unlock(&self->lock);
}

bool executor_await(struct executor *self, const struct until *until) {
  pthread_mutex_lock(&self->lock);
  for (hurry(self); !is_over(until);)
    sleep_once(self, until);
  pthread_mutex_unlock(&self->lock);
  return until_is_reached(until);
}

bool executor_drain(struct executor *self, int64_t deadline) {
  bool is_drained = !executor_is_busy(self);
  while (!is_drained &&
         executor_await(self, &(struct until){&self->finished, self->added, deadline}))
    is_drained = !self->type->wake_driver || !executor_is_busy(self);
  return is_drained;
}

/* ---- The driver. ---- */

struct task *executor_take(struct executor *self) {
  if (!self->has_queue)
    return NULL;
  pthread_mutex_lock(&self->lock);
  struct task *task = (struct task *)list_take(&self->queue);
  self->has_queue = self->queue.first != NULL;
  pthread_mutex_unlock(&self->lock);
  return task;
}

void executor_finish(struct executor *self) {
  self->finished++;
  if (!self->has_sleepers)
    return;
  pthread_mutex_lock(&self->lock);
  for (struct list_node *node = self->sleepers.first; node; node = node->next)
    if (until_is_reached(((struct sleeper *)node)->until))
      pthread_cond_broadcast(&self->changed);
  pthread_mutex_unlock(&self->lock);
}

/* ---- Beginning and end. ---- */

c10d_status executor_create(const struct executor_type *type, void *owner, struct executor **out) {
  if (!(*out = malloc(sizeof **out)))
    return FAIL_MEMORY("a queue of calls");
  **out = (struct executor){
      .type = type, .owner = owner, .holders = 1, .lock = PTHREAD_MUTEX_INITIALIZER};
  condition_init(&(*out)->changed);
  condition_init(&(*out)->thread_is_needed);
  return C10D_OK;
}

void executor_stop(struct executor *self) {
  if (!self)
    return;
  pthread_mutex_lock(&self->lock);
  hurry(self);
  self->is_stopping = true;
  while (self->is_driven)
    pthread_cond_wait(&self->changed, &self->lock);
  pthread_cond_signal(&self->thread_is_needed);
  pthread_mutex_unlock(&self->lock);
  if (self->has_thread)
    pthread_join(self->thread, NULL);
  executor_release(self);
}

void executor_release(struct executor *self) {
  if (atomic_fetch_sub(&self->holders, 1) > 1)
    return;
  coroutine_free(self->coroutine);
  free(self);
}
