#include "process_group/messages.h"

#include "base/descriptor.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

enum { LAST_LISTEN_MS = 1000 };

static struct message_request *request_of(struct list_node *node) {
  return node ? CONTAINER_OF(node, struct message_request, task.node) : NULL;
}

static struct health *health_of(const struct messages *self) {
  return self->supervision.health;
}

struct signature exchange_record(const struct exchange *exchange) {
  size_t count = exchange_count(exchange);
  struct signature record = {.count = count, .collective = COLLECTIVE_EXCHANGE};
  if (count == 0)
    return record;
  const c10d_transfer *first = exchange_at(exchange, 0);
  record.device_type = (uint8_t)first->tensor.device.type;
  if (count > 1)
    return record;
  record.collective = exchange_sends_at(exchange, 0) ? COLLECTIVE_SEND : COLLECTIVE_RECV;
  record.count = first->tensor.count;
  record.dtype = (uint8_t)first->tensor.dtype;
  record.peer = first->peer;
  record.tag = (uint32_t)first->tag;
  return record;
}

/* ---- A request's life, on the driver's thread. ---- */

static void end_request(struct message_request *request, c10d_status status) {
  struct messages *self = request->messages;
  list_remove(&self->posted, &request->task.node);
  if (request->record.sequence)
    recorder_end(&health_of(self)->messages, request->record.sequence, status);
  if (status == C10D_OK && request->sender)
    *request->sender = request->list[0].peer;
  request->status = status;
  if (request->work)
    work_complete(request->work, status);
  else
    atomic_store_explicit(&request->state, WORK_DONE, memory_order_release);
  executor_finish(self->executor);
}

static void count_down(struct message_request *request) {
  if (--request->undelivered == 0)
    end_request(request, C10D_OK);
}

static void on_delivery(struct message *message) {
  struct message_request *request = message->owner;
  message->owner = NULL;
  count_down(request);
}

static c10d_status post(struct messages *self, struct message_request *request) {
  TRY(health_check(health_of(self)));
  if (!self->endpoint)
    TRY(endpoint_create(health_of(self)->mesh, on_delivery, &self->endpoint));
  for (size_t i = 0; i < request->count; i++) {
    request->list[i].owner = request;
    TRY(endpoint_post(self->endpoint, &request->list[i]));
  }
  count_down(request);
  return C10D_OK;
}

static void start_request(struct task *task) {
  struct message_request *request = request_of(&task->node);
  struct messages *self = request->messages;
  struct recorder *recorder = &health_of(self)->messages;
  if (request->record.collective) {
    request->record.sequence = recorder->latest + 1;
    recorder_start(recorder, &request->record);
  }
  list_append(&self->posted, &task->node);
  request->undelivered = request->count + 1; /* one more, so that it outlives its posting */
  self->failure = post(self, request);
}

/* The endpoint is not touched again, so it does not matter that it still has their messages. */
static void end_posted(struct messages *self, c10d_status status) {
  while (self->posted.first)
    end_request(request_of(self->posted.first), status);
}

/* ---- Driving. ---- */

static void describe_message(struct messages *self, const struct message *message) {
  char peer[24] = "any rank";
  if (message->peer != NO_RANK)
    snprintf(peer, sizeof peer, "rank %d", message->peer);
  if (message->tag > INT64_MAX)
    snprintf(self->activity, sizeof self->activity,
             "the wait for all members to pass the same list, in the same order,");
  else if (message->tag > INT_MAX)
    snprintf(self->activity, sizeof self->activity, "a transfer of a CUDA tensor with %s", peer);
  else
    snprintf(self->activity, sizeof self->activity, "a %s %s with tag %" PRIu64,
             message->sending ? "send to" : "receive from", peer, message->tag);
  self->supervision.activity = self->activity;
}

/* Waits on behalf of the request whose deadline is nearest. */
static c10d_status nap(struct messages *self) {
  struct wait *wait = &self->supervision.wait;
  struct message_request *urgent = NULL;
  int64_t now = clock_now();
  for (struct list_node *node = self->posted.first; node; node = node->next) {
    struct message_request *request = request_of(node);
    request->started = request->started ? request->started : now;
    if (!urgent || deadline_after(request->started, request->timeout_ms) <
                       deadline_after(urgent->started, urgent->timeout_ms))
      urgent = request;
  }
  if (!urgent)
    return C10D_OK;
  const struct message *message = urgent->list;
  while (!message->owner)
    message++;
  describe_message(self, message);
  wait->started = urgent->started;
  wait->timeout_ms = urgent->timeout_ms;
  self->supervision.warned = urgent->warned; /* an request may see many drives */
  TRY(wait_check(wait, message->peer == health_of(self)->mesh->rank ? NO_RANK : message->peer));
  urgent->warned = self->supervision.warned;
  return endpoint_sleep(self->endpoint, wait);
}

static c10d_status idle(struct messages *self) {
  bool only_listening = endpoint_is_only_listening(self->endpoint);
  if (!only_listening || clock_now() < self->listen_until) {
    c10d_status status = nap(self);
    /* While both ranks destroy the group, it is no failure that the other was first. */
    if (status != C10D_E_PEER || !only_listening || self->listen_until == NEVER ||
        health_has_failed(health_of(self)))
      return status;
  }
  end_posted(self, FAIL(C10D_E_ABORTED, "the group was destroyed before the message came"));
  return C10D_OK;
}

static c10d_status take_turns(struct messages *self, const struct until *until) {
  struct wait *wait = &self->supervision.wait;
  for (struct backoff backoff = {0};
       self->failure == C10D_OK && executor_should_drive(self->executor, until);) {
    struct task *task = executor_take(self->executor);
    bool progressed = task != NULL;
    if (task) {
      task->run(task);
    } else {
      TRY(health_check(health_of(self)));
      TRY(endpoint_progress(self->endpoint, wait, &progressed));
    }
    if (progressed)
      backoff = (struct backoff){0};
    else if (!backoff_pause(&backoff, wait))
      TRY(idle(self));
  }
  return self->failure;
}

static void drive(struct executor *executor, const struct until *until) {
  struct messages *self = executor->owner;
  self->supervision.wait.background = !until->counter;
  c10d_status status = supervision_end(&self->supervision, take_turns(self, until));
  self->supervision.stalled = false;
  self->failure = C10D_OK;
  if (status != C10D_OK)
    end_posted(self, status);
}

static void wake_driver(struct executor *executor) {
  doorbell_ring(health_of(executor->owner)->mesh->message_doorbell);
}

/* ---- For the callers. ---- */

c10d_status messages_open(struct messages *self) {
  static const struct executor_type type = {"c10d-messages", drive, wake_driver};
  *self = (struct messages){.listen_until = NEVER};
  return executor_create(&type, self, &self->executor);
}

void messages_close(struct messages *self, int64_t deadline) {
  executor_stop(self->executor);
  endpoint_destroy(self->endpoint, deadline);
}

void messages_wind_down(struct messages *self) {
  self->listen_until = deadline_in(LAST_LISTEN_MS);
}

c10d_status messages_run(struct messages *self, struct message_request *request) {
  request->task.run = start_request;
  request->messages = self;
  executor_help(self->executor, &request->task, &(struct until){&request->state, WORK_DONE, NEVER});
  return request->status == C10D_OK ? C10D_OK : health_check(health_of(self));
}

struct message_work {
  c10d_work work;
  struct message_request request;
  struct message list[];
};

c10d_status messages_prepare(struct messages *self, size_t count, int64_t timeout_ms,
                             struct message_request **out) {
  static const struct work_type type = {0};
  TRY(executor_start_thread(self->executor));
  struct message_work *made = malloc(sizeof *made + count * sizeof *made->list);
  if (!made)
    return FAIL_MEMORY("the list of transfers");
  work_init(&made->work, &type, self->executor);
  made->request = (struct message_request){made->list,       count,
                                           timeout_ms,       .task.run = start_request,
                                           .messages = self, .work = &made->work};
  *out = &made->request;
  return C10D_OK;
}

c10d_work *messages_start(struct message_request *request) {
  c10d_work *work = work_hold(request->work);
  executor_add(request->messages->executor, &request->task);
  return work;
}
