/* A group's sends and receives under way: an executor that drives its endpoint, keeps their
 * deadlines, and supervises them. Any thread may make requests. */
#pragma once

#include "exec/work.h"
#include "p2p/endpoint.h"
#include "process_group/exchange.h"
#include "process_group/health/supervision.h"

/* The library's own tags lie above the users'. Those from 2^63 up make groups from lists. */
#define TAG_NOTE_OF_SEND (UINT64_C(1) << 32)
#define TAG_NOTE_OF_RECEIVE (TAG_NOTE_OF_SEND + 1)
#define TAG_STAGED (UINT64_C(1) << 33) /* plus a chunk's bytes */

#define ANY_MESSAGE "a send or a receive" /* in errors */

/* One call's messages. Whoever makes it sets what it needs of the first part, and zeroes the rest.
 */
struct message_request {
  struct message *list;
  size_t count;
  int64_t timeout_ms; /* where the message is optional, it ends only the request */
  int *sender;        /* these two get what the first message matched */
  c10d_message *got;
  struct signature record;   /* for the flight recorder; the library's own requests have none */
  const struct until *after; /* the timeout counts from when this is reached */

  struct task task; /* once it has started, its node is among the posted */
  struct list_node optional_node;
  struct messages *messages;
  c10d_work *work;   /* NULL for a blocking call, */
  atomic_uint state; /* which has these two instead */
  c10d_status status;
  size_t undelivered, first_pending;
  int64_t started; /* set by the next look at the clock, so that a quick call never reads it */
  bool warned;
};

static inline struct message_request *request_of(struct list_node *node) {
  return node ? CONTAINER_OF(node, struct message_request, task.node) : NULL;
}

static inline bool request_is_optional(const struct message_request *request) {
  return request->count > 0 && request->list->is_optional;
}

struct messages {
  struct executor *executor;
  _Atomic int64_t listen_until; /* when the group is being destroyed, and otherwise NEVER */
  atomic_bool is_asleep;        /* the driver */

  /* The driver's. */
  struct supervision supervision;
  struct endpoint *endpoint;
  struct list posted;
  struct list optional;   /* probes among them, which are no more than the threads */
  c10d_status failure;    /* met while a request started */
  struct backoff backoff; /* kept, so that a wait that is made in slices spins only once */
  int turns_left;         /* until it looks at the clock */
  bool has_progressed;    /* since the last look */
  int64_t last_progress, last_supervision;
  int64_t next_due;    /* no deadline or warning comes before this */
  int64_t next_expiry; /* of the optional ones */
  char activity[80];
};

/* Close it even if this fails. Its supervision must be started before the first request. */
c10d_status messages_open(struct messages *self);

/* No request may be pending. In the second, peers get what was sent to them, until the deadline. */
void messages_stop(struct messages *self);
void messages_close(struct messages *self, int64_t deadline);

/* From now on, receives that nothing matches for a second are cancelled. */
void messages_wind_down(struct messages *self);

/* For a blocking call with at most one send and one receive, which names its peer, tag and count.
 * Returns how many of its transfers are left for a request, from the first on. */
size_t messages_try_short_way(struct messages *self, const struct exchange *exchange);

/* Blocks until the request has ended. */
c10d_status messages_run(struct messages *self, struct message_request *request);

/* A request with a work, and with room in its list. It must then be started, which gives a hold on
 * the work, and may end it at once. */
c10d_status messages_prepare(struct messages *self, size_t count, int64_t timeout_ms,
                             struct message_request **out);
c10d_work *messages_start(struct message_request *request);

/* ---- message_deadlines.c, for the driver. ---- */

/* Keeps the requests' deadlines, and warns of long waits. *expired gets an optional request whose
 * time is up, or NULL. */
c10d_status messages_check_time(struct messages *self, int64_t now,
                                struct message_request **expired);

/* It counts from now. */
void messages_set_timeout(struct message_request *request, int64_t timeout_ms);

/* Asks after the group, and after the ranks that requests wait for. */
c10d_status messages_supervise(struct messages *self, const struct until *until, int64_t now);
