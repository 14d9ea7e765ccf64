#include "process_group/messages.h"

#include "base/descriptor.h"

#include <stdlib.h>

enum { LAST_LISTEN_MS = 1000, NAP_MS = 50 };

/* A driver that never has to sleep looks at the clock after this many turns. */
enum { TURNS = 64, FEW_SPINS = 32 };

struct message_work {
  c10d_work work;
  struct message_request request;
  struct message list[];
};

static struct health *health_of(const struct messages *self) {
  return self->supervision.health;
}

/* ---- A request's life, on the driver's thread. ---- */

static void end_request(struct message_request *request, c10d_status status) {
  struct messages *self = request->messages;
  list_remove(&self->posted, &request->task.node);
  if (request_is_optional(request))
    list_remove(&self->optional, &request->optional_node);
  if (request->record.sequence)
    recorder_end(&health_of(self)->messages, request->record.sequence, status);
  const struct message *first = request->list;
  if (status == C10D_OK && request->sender)
    *request->sender = first->peer;
  if (status == C10D_OK && request->got)
    *request->got =
        (c10d_message){first->peer, (int)first->tag, first->tensor.count, first->tensor.dtype, {0}};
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
  request->messages->has_progressed = true;
  count_down(request);
}

static c10d_status post_each(struct messages *self, struct message_request *request, bool sending) {
  for (struct message *message = request->list; message < request->list + request->count;
       message++) {
    if (message->sending != sending)
      continue;
    message->owner = request;
    TRY(endpoint_post(self->endpoint, message));
  }
  return C10D_OK;
}

static c10d_status post_sends(struct messages *self, struct message_request *request) {
  TRY(health_check(health_of(self)));
  if (!self->endpoint)
    TRY(endpoint_create(health_of(self)->mesh, on_delivery, &self->endpoint));
  return post_each(self, request, true);
}

/* The sends come before all else, as peers may be waiting. */
static void start_request(struct task *task) {
  struct message_request *request = request_of(&task->node);
  struct messages *self = request->messages;
  struct recorder *recorder = &health_of(self)->messages;
  list_append(&self->posted, &task->node);
  if (request_is_optional(request))
    list_append(&self->optional, &request->optional_node);
  self->backoff = (struct backoff){0};
  request->undelivered = request->count + 1; /* one more, so that it outlives its posting */
  self->failure = post_sends(self, request);
  if (request->record.collective) {
    request->record.sequence = recorder->latest + 1;
    recorder_start(recorder, &request->record, clock_ticks());
  }
  self->turns_left = request->timeout_ms == 0 || self->turns_left <= 0 ? 0 : self->turns_left - 1;
  if (self->failure == C10D_OK)
    self->failure = post_each(self, request, false);
  if (self->failure == C10D_OK)
    count_down(request);
}

/* The endpoint is not touched again, so it does not matter that it still has their messages. */
static void end_posted(struct messages *self, c10d_status status) {
  while (self->posted.first)
    end_request(request_of(self->posted.first), status);
}

/* False unless all its messages are unmatched receives. */
static bool withdraw(struct message_request *request) {
  for (size_t i = 0; i < request->count; i++)
    if (!message_is_unmatched(&request->list[i]))
      return false;
  for (size_t i = 0; i < request->count; i++)
    endpoint_withdraw(request->messages->endpoint, &request->list[i]);
  return true;
}

/* ---- Driving. ---- */

/* While both ranks destroy the group, it is no failure that the other was first. */
static c10d_status stop_listening_if_due(struct messages *self, c10d_status status, int64_t now) {
  bool is_due = status == C10D_OK ? now >= self->listen_until
                                  : status == C10D_E_PEER && self->listen_until != NEVER &&
                                        !health_has_failed(health_of(self));
  if (!is_due || !endpoint_is_only_listening(self->endpoint))
    return status;
  end_posted(self, FAIL(C10D_E_ABORTED, "the group was destroyed before the message came"));
  return C10D_OK;
}

static c10d_status look_at_clock(struct messages *self, const struct until *until, int64_t now,
                                 bool is_idle) {
  struct message_request *expired;
  self->turns_left = TURNS;
  do {
    TRY(messages_check_time(self, now, &expired));
    if (expired && withdraw(expired))
      end_request(expired, C10D_E_TIMEOUT);
  } while (expired);
  if (!self->posted.first || (!is_idle && now - self->last_supervision < NAP_MS * MILLISECOND))
    return C10D_OK;
  if (!is_idle)
    endpoint_sleep(self->endpoint, 0); /* only that shows the end of a link in shared memory */
  return stop_listening_if_due(self, messages_supervise(self, until, now), now);
}

/* Whoever wants the driver's attention says so and then looks at `is_asleep`. */
static void nap(struct messages *self, const struct until *until) {
  int64_t due = self->next_expiry < self->next_due ? self->next_expiry : self->next_due;
  int most_ms = deadline_left_ms(until->deadline && until->deadline < due ? until->deadline : due);
  self->is_asleep = true;
  if (!self->executor->has_queue && executor_should_drive(self->executor, until))
    endpoint_sleep(self->endpoint, most_ms < NAP_MS ? most_ms : NAP_MS);
  self->is_asleep = false;
}

static void wake_driver(struct executor *executor) {
  struct messages *self = executor->owner;
  full_fence();
  if (self->is_asleep)
    doorbell_ring(health_of(self)->mesh->message_doorbell);
}

/* Starts a new request, or else goes over the links. */
static c10d_status take_turn(struct messages *self, bool *started, bool *progressed) {
  struct task *task = executor_take(self->executor);
  *started = task != NULL;
  if (task)
    task->run(task);
  if (task || !self->endpoint)
    return self->failure;
  TRY(health_check(health_of(self)));
  TRY(endpoint_progress(self->endpoint, progressed));
  self->has_progressed |= *progressed;
  return C10D_OK;
}

static c10d_status take_turns(struct messages *self, const struct until *until) {
  bool stays = until->deadline != 0;
  while (executor_should_drive(self->executor, until) ||
         (self->turns_left <= 0 && self->posted.first)) {
    bool started, progressed = false;
    TRY(take_turn(self, &started, &progressed));
    if (progressed)
      self->backoff = (struct backoff){0};
    if (started)
      continue;
    /* The progress thread came only to look, but sees a transfer through. */
    stays |= !until->counter && progressed && !endpoint_is_only_listening(self->endpoint);
    bool is_idle = stays && !progressed && !backoff_pause(&self->backoff, &self->supervision.wait);
    if (stays && !is_idle && --self->turns_left > 0)
      continue;
    int64_t now = clock_now();
    TRY(look_at_clock(self, until, now, is_idle));
    if (!stays || (until->counter && now >= until->deadline))
      break;
    if (is_idle)
      nap(self, until);
  }
  return C10D_OK;
}

static void drive(struct executor *executor, const struct until *until) {
  struct messages *self = executor->owner;
  struct supervision *supervision = &self->supervision;
  supervision->wait.background = !until->counter;
  supervision->is_bounded = until->deadline != NEVER;
  c10d_status status = self->failure != C10D_OK ? self->failure : take_turns(self, until);
  if (status == C10D_OK && (self->posted.first || !supervision->stalled))
    return;
  status = supervision_end(supervision, status);
  supervision->stalled = false;
  supervision->activity = ANY_MESSAGE;
  self->failure = C10D_OK;
  if (status != C10D_OK)
    endpoint_abandon(self->endpoint);
  end_posted(self, status);
}

/* ---- Changing a request under way, which needs the driver too. ---- */

struct amendment {
  struct task task;
  struct message_request *request;
  int64_t timeout_ms; /* 0 to cancel it */
  bool has_cancelled;
  atomic_uint state;
};

static void run_amendment(struct task *task) {
  struct amendment *self = (struct amendment *)task;
  struct message_request *request = self->request;
  struct executor *executor = request->work->executor;
  bool is_pending = !work_has_ended(request->work);
  if (is_pending && self->timeout_ms)
    messages_set_timeout(request, self->timeout_ms);
  self->has_cancelled = is_pending && !self->timeout_ms && withdraw(request);
  if (self->has_cancelled)
    end_request(request, FAIL(C10D_E_ABORTED, "the receive was cancelled"));
  self->state = WORK_DONE;
  executor_finish(executor);
}

static bool amend(c10d_work *work, int64_t timeout_ms) {
  struct amendment self = {.task.run = run_amendment,
                           .request = &((struct message_work *)work)->request,
                           .timeout_ms = timeout_ms};
  executor_help(work->executor, &self.task, &(struct until){&self.state, WORK_DONE, NEVER});
  return self.has_cancelled;
}

static c10d_status cancel(c10d_work *work, bool *cancelled) {
  *cancelled = amend(work, 0);
  return C10D_OK;
}

static void set_timeout(c10d_work *work, int64_t timeout_ms) {
  amend(work, timeout_ms);
}

/* ---- For the callers. ---- */

c10d_status messages_open(struct messages *self) {
  static const struct executor_type type = {"c10d-messages", drive, wake_driver};
  *self = (struct messages){.listen_until = NEVER, .next_due = NEVER};
  return executor_create(&type, self, &self->executor);
}

void messages_stop(struct messages *self) {
  executor_stop(self->executor);
}

void messages_close(struct messages *self, int64_t deadline) {
  endpoint_destroy(self->endpoint, deadline);
}

void messages_wind_down(struct messages *self) {
  self->listen_until = deadline_in(LAST_LISTEN_MS);
}

/* A message that took only a few looks gets no second reading of the clock. */
static void record_short_way(struct messages *self, const struct exchange *exchange,
                             uint64_t started, unsigned spins) {
  struct recorder *recorder = &health_of(self)->messages;
  struct signature record = {.sequence = recorder->latest + 1};
  exchange_record(exchange, &record);
  recorder_end_slot(recorder_start(recorder, &record, started), C10D_OK,
                    spins < FEW_SPINS ? started : clock_ticks());
}

size_t messages_try_short_way(struct messages *self, const struct exchange *exchange) {
  size_t left = exchange_count(exchange);
  unsigned spins = 0;
  if (!executor_try_enter(self->executor))
    return left;
  bool may_try = self->endpoint && !health_has_failed(health_of(self)) &&
                 (!self->posted.first ||
                  (--self->turns_left > 0 && endpoint_is_only_listening(self->endpoint)));
  if (may_try &&
      (exchange->send_count == 0 || endpoint_try_send(self->endpoint, exchange->sends))) {
    uint64_t started = clock_ticks();
    left = exchange->receive_count &&
           !endpoint_try_receive(self->endpoint, exchange->receives,
                                 self->supervision.wait.may_spin ? BACKOFF_SPINS : 0, &spins);
    if (left == 0)
      record_short_way(self, exchange, started, spins);
    self->has_progressed |= left == 0;
  }
  executor_leave(self->executor);
  return left;
}

c10d_status messages_run(struct messages *self, struct message_request *request) {
  request->task.run = start_request;
  request->messages = self;
  executor_help(self->executor, &request->task, &(struct until){&request->state, WORK_DONE, NEVER});
  return request->status == C10D_OK ? C10D_OK : health_check(health_of(self));
}

c10d_status messages_prepare(struct messages *self, size_t count, int64_t timeout_ms,
                             struct message_request **out) {
  static const struct work_type type = {.cancel = cancel, .set_timeout = set_timeout};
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
  executor_help(work->executor, &request->task, &(struct until){&work->state, WORK_DONE, 0});
  return work;
}
