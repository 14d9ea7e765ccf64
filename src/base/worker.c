#include "base/worker.h"

void worker_init(struct worker *worker) {
  *worker = (struct worker){.lock = PTHREAD_MUTEX_INITIALIZER, .awaited = UINT64_MAX};
  condition_init(&worker->has_task);
  condition_init(&worker->has_finished);
}

static void *work_through_queue(void *argument) {
  struct worker *worker = argument;
  pthread_mutex_lock(&worker->lock);
  while (worker->queue.first || !worker->stopping) {
    struct task *task = (struct task *)list_take(&worker->queue);
    if (!task) {
      pthread_cond_wait(&worker->has_task, &worker->lock);
      continue;
    }
    pthread_mutex_unlock(&worker->lock);
    task->run(task);
    pthread_mutex_lock(&worker->lock);
    worker->unfinished--;
    worker->finished++;
    if (worker->finished >= worker->awaited) {
      worker->awaited = UINT64_MAX;
      pthread_cond_broadcast(&worker->has_finished);
    }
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

void worker_add(struct worker *worker, struct task *task) {
  pthread_mutex_lock(&worker->lock);
  worker->unfinished++;
  list_append(&worker->queue, &task->node);
  pthread_mutex_unlock(&worker->lock);
  pthread_cond_signal(&worker->has_task);
}

bool worker_drain(struct worker *worker, int64_t deadline) {
  pthread_mutex_lock(&worker->lock);
  uint64_t target = worker->finished + worker->unfinished;
  for (bool in_time = true; in_time && worker->finished < target;) {
    worker->awaited = target < worker->awaited ? target : worker->awaited;
    in_time = condition_wait(&worker->has_finished, &worker->lock, deadline);
  }
  bool drained = worker->finished >= target;
  pthread_mutex_unlock(&worker->lock);
  return drained;
}

void worker_stop(struct worker *worker) {
  pthread_mutex_lock(&worker->lock);
  worker->stopping = true;
  pthread_mutex_unlock(&worker->lock);
  pthread_cond_signal(&worker->has_task);
  if (worker->started)
    pthread_join(worker->thread, NULL);
  pthread_cond_destroy(&worker->has_task);
  pthread_cond_destroy(&worker->has_finished);
}
