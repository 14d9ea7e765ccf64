#include "process_group/gpu/watchdog.h"

#include <inttypes.h>
#include <stdio.h>

/* The deadline of one thing on the GPU, which `key` tells from the next. */
struct deadline {
  uint64_t key;
  bool is_running;
  struct supervision supervision;
};

struct watchdog {
  struct gpu_queue *queue;
  uint64_t made;       /* calls, at the last look */
  int64_t last_call;   /* when that last changed */
  int64_t last_change; /* when a call last ended, or a thread began to wait */
  uint64_t ended, awaited;

  struct deadline call, replay;
  struct request oldest; /* a copy, as messages are made without the lock */
  char replay_name[64];
};

/* Ends the deadline if it is for something else, and says whether it has yet to start. */
static bool move_deadline(struct deadline *deadline, uint64_t key) {
  if (deadline->is_running && deadline->key != key) {
    supervision_end(&deadline->supervision, C10D_OK);
    deadline->is_running = false;
  }
  deadline->key = key;
  return key != 0 && !deadline->is_running;
}

/* `peer` is only for the message: it may have done its part, and left in order. */
static void keep_deadline(struct deadline *deadline, int peer) {
  if (!deadline->is_running || health_has_failed(deadline->supervision.health))
    return;
  deadline->supervision.wait.background = true;
  c10d_status status = wait_check(&deadline->supervision.wait, NO_RANK);
  if (status != C10D_OK) {
    deadline->supervision.wait.awaited = peer;
    supervision_end(&deadline->supervision, status);
    deadline->is_running = false;
  }
}

static const char *advice_for(const struct gpu_queue *queue, const struct gpu_call *call) {
  if (call->state == LAUNCHING)
    return "; the call is not yet enqueued, as happens while a batch is left open";
  if (queue->backend->timeline.has_followed_another)
    return "; this group's calls also wait for their thread's earlier calls in other groups on the "
           "GPU, unless it is `unordered` or NCCL_LAUNCH_ORDER_IMPLICIT=1";
  return "";
}

/* Until a call's signature check has ended, that keeps the deadline. */
static void watch_calls(struct watchdog *self) {
  struct gpu_queue *queue = self->queue;
  pthread_mutex_lock(&queue->lock);
  gpu_queue_advance(queue);
  const struct gpu_call *oldest =
      queue->last_ended != queue->last_seen ? queue->last_ended->next : NULL;
  if (move_deadline(&self->call, oldest ? oldest->serial : 0) &&
      signature_check_has_ended(oldest)) {
    self->oldest = oldest->request;
    gpu_supervise(&self->oldest, &self->call.supervision);
    self->call.is_running = true;
  }
  if (oldest)
    self->call.supervision.advice = advice_for(queue, oldest);
  pthread_mutex_unlock(&queue->lock);
  keep_deadline(&self->call, NO_RANK);
}

/* The deadline starts again at each collective that a replay reaches. */
static void watch_replays(struct watchdog *self) {
  struct replay_progress seen = replays_read(&self->queue->backend->replays);
  struct supervision *supervision = &self->replay.supervision;
  if (move_deadline(&self->replay,
                    seen.begun > seen.ended ? 1 + seen.ended + seen.collectives : 0)) {
    group_supervise(self->queue->group, supervision, 0);
    supervision->activity = self->replay_name;
    supervision->is_replay = true;
    self->replay.is_running = true;
  }
  if (!self->replay.is_running)
    return;
  supervision->wait.timeout_ms = seen.timeout_ms;
  if (seen.sequence)
    snprintf(self->replay_name, sizeof self->replay_name, "a graph's replay of call %" PRIu64,
             seen.sequence);
  else
    snprintf(self->replay_name, sizeof self->replay_name,
             "a graph's replay of a send or a receive");
  bool is_own = seen.peer == self->queue->group->mesh.rank;
  keep_deadline(&self->replay, is_own ? NO_RANK : (int)seen.peer);
}

/* No call wakes this thread, so it must look for them: each millisecond while they come, and less
 * often as a pause goes on. Another rank that waits for their checks loses at most that. */
static int64_t next_look(struct watchdog *self) {
  const struct gpu_queue *queue = self->queue;
  int64_t now = clock_now();
  uint64_t made = queue->made, ended = queue->ended, awaited = queue->awaited;
  if (made != self->made)
    self->last_call = now;
  if (ended != self->ended || awaited != self->awaited)
    self->last_change = now;
  self->made = made, self->ended = ended, self->awaited = awaited;
  if (ended < awaited)
    return now + polling_nap(now - self->last_change);
  int64_t nap = MILLISECOND + (now - self->last_call) / 100;
  return now + (nap < CHECK_DELAY_MS * MILLISECOND ? nap : CHECK_DELAY_MS * MILLISECOND);
}

static void *watch(void *argument) {
  struct gpu_queue *queue = argument;
  struct watchdog self = {.queue = queue, .last_call = clock_now()};
  for (unsigned bell = queue->bell; !queue->closing; bell = queue->bell) {
    watch_calls(&self);
    watch_replays(&self);
    gpu_queue_restock(queue);
    futex_wait(&queue->bell, bell, next_look(&self));
  }
  move_deadline(&self.call, 0);
  move_deadline(&self.replay, 0);
  return NULL;
}

c10d_status gpu_watchdog_start(struct gpu_queue *queue) {
  return thread_start(&queue->watchdog, "c10d-watchdog", watch, queue);
}

void gpu_watchdog_stop(struct gpu_queue *queue) {
  queue->closing = true;
  gpu_queue_ring_bell(queue);
  pthread_join(queue->watchdog, NULL);
}
