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

/* One call's messages. Whoever makes it sets the first five, and zeroes the rest. */
struct message_request {
  struct message *list;
  size_t count;
  int64_t timeout_ms;
  int *sender;             /* gets the first message's peer; may be NULL */
  struct signature record; /* for the flight recorder; the library's own requests have none */

  struct task task; /* once it has started, its node is among the posted */
  struct messages *messages;
  c10d_work *work;   /* NULL for a blocking call, */
  atomic_uint state; /* which has these two instead */
  c10d_status status;
  size_t undelivered;
  int64_t started;
  bool warned;
};

struct messages {
  struct executor *executor;
  _Atomic int64_t listen_until; /* when the group is being destroyed, and otherwise NEVER */

  /* The driver's. */
  struct supervision supervision;
  struct endpoint *endpoint;
  struct list posted;
  c10d_status failure; /* met while a request started */
  char activity[80];
};

/* Close it even if this fails. Its supervision must be started before the first request. */
c10d_status messages_open(struct messages *messages);

/* Peers get what was sent to them, until the deadline. No request may be pending. */
void messages_close(struct messages *messages, int64_t deadline);

/* From now on, receives that nothing matches for a second are cancelled. */
void messages_wind_down(struct messages *messages);

/* What the flight recorder shows for this public call. */
struct signature exchange_record(const struct exchange *exchange);

/* Blocks until the request has ended. */
c10d_status messages_run(struct messages *messages, struct message_request *request);

/* A request with a work, and with room in its list. It must then be started, which gives a hold on
 * the work, and may end it at once. */
c10d_status messages_prepare(struct messages *messages, size_t count, int64_t timeout_ms,
                             struct message_request **out);
c10d_work *messages_start(struct message_request *request);
