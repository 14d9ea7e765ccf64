/* When pending messages have waited too long, or in vain. */
#include "process_group/messages.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>

#define LOOK_INTERVAL (50 * MILLISECOND)

/* How long other threads get to receive from a sender that is blocked. */
#define BLOCKED_GRACE (2 * SECOND)

static void describe_message(struct messages *self, const struct message *message) {
  char peer[24] = "any rank";
  if (message->peer != NO_RANK)
    snprintf(peer, sizeof peer, "rank %d", message->peer);
  if (message->tag == ANY_TAG)
    snprintf(self->activity, sizeof self->activity, "a receive from %s", peer);
  else if (message->tag > INT64_MAX)
    snprintf(self->activity, sizeof self->activity,
             "the wait for all members to pass the same list, in the same order,");
  else if (message->tag > INT_MAX)
    snprintf(self->activity, sizeof self->activity, "a transfer of a CUDA tensor with %s", peer);
  else
    snprintf(self->activity, sizeof self->activity, "a %s %s with tag %" PRIu64,
             message->sending ? "send to" : "receive from", peer, message->tag);
  self->supervision.activity = self->activity;
}

static const struct message *first_pending(struct message_request *request) {
  while (!request->list[request->first_pending].owner)
    request->first_pending++;
  return &request->list[request->first_pending];
}

/* Makes the supervision's messages speak of this one. */
static void focus_on(struct messages *self, const struct message *message) {
  bool has_peer = message->peer != self->supervision.health->mesh->rank && !message->is_optional;
  describe_message(self, message);
  self->supervision.wait.awaited = has_peer ? message->peer : NO_RANK;
}

static c10d_status check_blocked(struct messages *self, const struct message_request *request,
                                 bool from_any_counts) {
  for (const struct message *message = request->list; message < request->list + request->count;
       message++) {
    bool counts = message_is_unmatched(message) && (message->peer != NO_RANK || from_any_counts);
    int peer = counts ? endpoint_find_blocked(self->endpoint, message->peer) : NO_RANK;
    if (peer == NO_RANK)
      continue;
    focus_on(self, message);
    return FAIL(C10D_E_MEMORY,
                "%d messages from rank %d wait for their receives, which is the limit; its later "
                "ones cannot arrive until some of those are received",
                MOST_RENDEZVOUS, peer);
  }
  return C10D_OK;
}

static int64_t deadline_of(const struct message_request *request) {
  return deadline_after(request->started, request->timeout_ms);
}

static int64_t stalled_since(const struct messages *self, const struct message_request *request) {
  return request->started > self->last_progress ? request->started : self->last_progress;
}

static bool may_be_posted_ahead(const struct messages *self,
                                const struct message_request *request) {
  return request->work && request->timeout_ms == C10D_FOREVER &&
         self->supervision.health->settings->timeout_ms != C10D_FOREVER;
}

static int64_t warning_time(const struct messages *self, const struct message_request *request) {
  if (request->warned || may_be_posted_ahead(self, request))
    return NEVER;
  return deadline_after(stalled_since(self, request), warning_delay_ms(request->timeout_ms));
}

static void note_due(struct messages *self, const struct message_request *request) {
  int64_t times[] = {deadline_of(request), warning_time(self, request),
                     request->after ? request->started + LOOK_INTERVAL : NEVER};
  for (size_t i = 0; i < LENGTH(times); i++)
    self->next_due = times[i] < self->next_due ? times[i] : self->next_due;
}

static void stamp_new_requests(struct messages *self, int64_t now) {
  for (struct message_request *newest = request_of(self->posted.last); newest && !newest->started;
       newest = request_of(newest->task.node.previous)) {
    newest->started = now;
    if (!request_is_optional(newest))
      note_due(self, newest);
  }
}

void messages_set_timeout(struct message_request *request, int64_t timeout_ms) {
  int64_t now = clock_now();
  stamp_new_requests(request->messages, now); /* or this one would hide those before it */
  request->timeout_ms = timeout_ms;
  request->started = now;
  note_due(request->messages, request);
}

/* One warning serves for all that are pending. */
static void warn(struct messages *self, struct message_request *request, int64_t now) {
  focus_on(self, first_pending(request));
  supervision_warn(&self->supervision, (now - stalled_since(self, request)) / MILLISECOND);
  for (struct list_node *node = self->posted.first; node; node = node->next)
    request_of(node)->warned = true;
}

static c10d_status time_out(struct messages *self, struct message_request *request) {
  focus_on(self, first_pending(request));
  self->supervision.wait.timeout_ms = request->timeout_ms;
  TRY(check_blocked(self, request, true));
  return FAIL(C10D_E_TIMEOUT, "timed out");
}

static c10d_status check_each(struct messages *self, int64_t now) {
  self->next_due = NEVER;
  for (struct list_node *node = self->posted.first; node; node = node->next) {
    struct message_request *request = request_of(node);
    if (request_is_optional(request))
      continue;
    if (request->after) {
      request->started = now;
      request->after = until_is_reached(request->after) ? NULL : request->after;
    }
    if (now >= deadline_of(request))
      return time_out(self, request);
    if (now >= warning_time(self, request))
      warn(self, request, now);
    note_due(self, request);
  }
  return C10D_OK;
}

static struct message_request *find_expired(struct messages *self, int64_t now) {
  self->next_expiry = NEVER;
  for (struct list_node *node = self->optional.first; node; node = node->next) {
    struct message_request *request = CONTAINER_OF(node, struct message_request, optional_node);
    if (now >= deadline_of(request))
      return request;
    if (deadline_of(request) < self->next_expiry)
      self->next_expiry = deadline_of(request);
  }
  return NULL;
}

c10d_status messages_check_time(struct messages *self, int64_t now,
                                struct message_request **expired) {
  if (self->has_progressed)
    self->last_progress = now;
  self->has_progressed = false;
  stamp_new_requests(self, now);
  *expired = find_expired(self, now);
  return now < self->next_due ? C10D_OK : check_each(self, now);
}

/* Whether a thread waits for this very request, or for all, and so will not receive what blocks it.
 */
static bool is_awaited(const struct messages *self, const struct message_request *request,
                       const struct until *until) {
  if (!until->counter)
    return self->executor->has_sleepers;
  return until->deadline != 0 &&
         until->counter == (request->work ? &request->work->state : &request->state);
}

static c10d_status check_awaited(struct messages *self, const struct until *until, int64_t now) {
  if (now - self->last_progress < BLOCKED_GRACE ||
      endpoint_find_blocked(self->endpoint, NO_RANK) == NO_RANK)
    return C10D_OK;
  for (struct list_node *node = self->posted.first; node; node = node->next) {
    const struct message_request *request = request_of(node);
    if (!request_is_optional(request) && is_awaited(self, request, until) &&
        now - request->started >= BLOCKED_GRACE)
      TRY(check_blocked(self, request, false));
  }
  return C10D_OK;
}

/* Only for a message, so it may take its time. */
static void focus_on_peer(struct messages *self, int peer) {
  for (struct list_node *node = self->posted.last; node; node = node->previous)
    for (size_t i = 0; i < request_of(node)->count; i++)
      if (request_of(node)->list[i].owner && request_of(node)->list[i].peer == peer)
        focus_on(self, &request_of(node)->list[i]);
}

c10d_status messages_supervise(struct messages *self, const struct until *until, int64_t now) {
  struct wait *wait = &self->supervision.wait;
  int departed = endpoint_find_departed(self->endpoint);
  self->last_supervision = now;
  if (departed != NO_RANK) {
    focus_on_peer(self, departed);
    return wait_lost(wait, departed);
  }
  focus_on(self, first_pending(request_of(self->posted.first)));
  TRY(check_awaited(self, until, now));
  wait->timeout_ms = INT64_MAX; /* the requests have their own, and their own warnings */
  self->supervision.warned = true;
  return wait_check(wait, wait->awaited);
}
