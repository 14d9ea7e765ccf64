#include "base/worker.h"

#include "base/clock.h"

void worker_init(struct worker *worker) {
  *worker = (struct worker){.lock = PTHREAD_MUTEX_INITIALIZER, .awaited = UINT64_MAX};
  lookout_init(&worker->lookout);
  condition_init(&worker->has_finished);
}

static bool take(struct task *task) {
  return task && !atomic_exchange(&task->taken, true);
}

/* Needs the lock. */
static void count_finished(struct worker *worker) {
  worker->unfinished--;
  worker->finished++;
  if (worker->finished >= worker->awaited) {
    worker->awaited = UINT64_MAX;
    pthread_cond_broadcast(&worker->has_finished);
  }
}

/* Needs the lock. */
static bool await_finished(struct worker *worker, uint64_t target, int64_t deadline) {
  for (bool in_time = true; in_time && worker->finished < target;) {
    lookout_wake(&worker->lookout);
    worker->awaited = target < worker->awaited ? target : worker->awaited;
    in_time = condition_wait(&worker->has_finished, &worker->lock, deadline);
  }
  return worker->finished >= target;
}

/* A borrowed task stays first in the queue while it runs, and so holds up the others. */
static void *work_through_queue(void *argument) {
  struct worker *worker = argument;
  pthread_mutex_lock(&worker->lock);
  while (worker->queue.first || !worker->stopping) {
    if (!take((struct task *)worker->queue.first)) {
      lookout_wait(&worker->lookout, &worker->lock);
      continue;
    }
    struct task *task = (struct task *)list_take(&worker->queue);
    pthread_mutex_unlock(&worker->lock);
    task->run(task);
    pthread_mutex_lock(&worker->lock);
    count_finished(worker);
  }
  pthread_mutex_unlock(&worker->lock);
  return NULL;
}

c10d_status worker_start(struct worker *worker) {
  if (!worker->started)
    TRY(thread_start(&worker->thread, "c10d-worker", work_through_queue, worker));
  worker->started = true;
  return C10D_OK;
}

static void enqueue(struct worker *worker, struct task *task) {
  task->worker = worker;
  task->turn = worker->queued++;
  atomic_init(&task->taken, false);
  task->borrowed = false;
  list_append(&worker->queue, &task->node);
}

/* Needs the lock. */
static void enqueue_deferred(struct worker *worker) {
  struct list oldest_last = {0};
  struct task *task = worker->deferred ? atomic_exchange(&worker->deferred, NULL) : NULL;
  for (; task; task = task->deferred_before)
    list_append(&oldest_last, &task->node);
  for (struct list_node *node = oldest_last.last, *later; node; node = later) {
    later = node->previous;
    enqueue(worker, (struct task *)node);
  }
}

/* Needs the lock. */
static void append(struct worker *worker, struct task *task) {
  enqueue_deferred(worker);
  worker->unfinished++;
  enqueue(worker, task);
}

void worker_defer(struct worker *worker, struct task *task) {
  worker->unfinished++;
  task->deferred_before = atomic_load_explicit(&worker->deferred, memory_order_relaxed);
  while (!atomic_compare_exchange_weak(&worker->deferred, &task->deferred_before, task))
    continue;
}

void worker_announce(struct worker *worker) {
  if (!worker->deferred)
    return;
  pthread_mutex_lock(&worker->lock);
  enqueue_deferred(worker);
  pthread_mutex_unlock(&worker->lock);
  lookout_wake(&worker->lookout);
}

void worker_add(struct worker *worker, struct task *task) {
  pthread_mutex_lock(&worker->lock);
  append(worker, task);
  pthread_mutex_unlock(&worker->lock);
  lookout_wake(&worker->lookout);
}

void worker_add_quietly(struct worker *worker, struct task *task) {
  pthread_mutex_lock(&worker->lock);
  append(worker, task);
  lookout_keep_dozing(&worker->lookout);
  pthread_mutex_unlock(&worker->lock);
}

void task_announce(struct task *task) {
  if (!take(task))
    return;
  struct worker *worker = task->worker;
  pthread_mutex_lock(&worker->lock);
  task->taken = false;
  lookout_wake(&worker->lookout);
  pthread_mutex_unlock(&worker->lock);
}

void task_borrow(struct task *task) {
  if (!take(task))
    return;
  struct worker *worker = task->worker;
  pthread_mutex_lock(&worker->lock);
  await_finished(worker, task->turn, NEVER);
  pthread_mutex_unlock(&worker->lock);
  task->borrowed = true;
  task->run(task);
  pthread_mutex_lock(&worker->lock);
  list_take(&worker->queue);
  count_finished(worker);
  if (worker->queue.first || worker->stopping)
    lookout_wake(&worker->lookout);
  pthread_mutex_unlock(&worker->lock);
}

bool worker_drain(struct worker *worker, int64_t deadline) {
  pthread_mutex_lock(&worker->lock);
  enqueue_deferred(worker);
  bool drained = await_finished(worker, worker->queued, deadline);
  pthread_mutex_unlock(&worker->lock);
  return drained;
}

void worker_stop(struct worker *worker) {
  pthread_mutex_lock(&worker->lock);
  enqueue_deferred(worker);
  worker->stopping = true;
  pthread_mutex_unlock(&worker->lock);
  lookout_wake(&worker->lookout);
  if (worker->started)
    pthread_join(worker->thread, NULL);
  pthread_cond_destroy(&worker->lookout.woken);
  pthread_cond_destroy(&worker->has_finished);
}
