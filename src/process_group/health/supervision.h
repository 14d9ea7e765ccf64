/* Looks after one running call. While the call is stalled, it asks the rank that it waits for what
 * that rank is doing. This finds ranks that have left, and ranks that wait in different places
 * because their calls differ. When the call fails, it works out why and fails the group. */
#pragma once

#include "process_group/health/health.h"

struct supervision {
  struct wait wait;
  struct health *health;
  const struct signature *signature; /* NULL unless it is one of the group's numbered calls */
  const struct call *call;           /* where the signature is a running call's */
  const char *activity;              /* what messages call it otherwise */
  const char *advice;                /* follows the message of a timeout */
  bool is_replay; /* of a graph, in which the ranks' GPUs can be late, whatever their hosts do */

  bool is_bounded; /* the waiting thread leaves at a deadline, and needs no `interrupt` callback */

  bool stalled, warned;

  /* Untouched until the call stalls. */
  bool probing;
  int gone;          /* a rank found gone, or NO_RANK */
  int others_asked;  /* how many other ranks it has asked while the awaited one was late */
  bool asks_another; /* the next question goes to one of those */
  int64_t next_probe;
  struct probe probe;
};

c10d_status supervise(struct wait *wait);

static inline void supervision_start(struct supervision *self, struct health *health,
                                     int64_t timeout_ms, bool may_spin) {
  self->wait = (struct wait){timeout_ms, may_spin, supervise, 0, NO_RANK, false};
  self->health = health;
  self->signature = NULL;
  self->call = NULL;
  self->activity = "set-up";
  self->advice = "";
  self->is_replay = self->is_bounded = self->stalled = self->warned = false;
}

/* Logs whom the call is waiting for. A stalled call does so itself, unless `warned` is set. */
void supervision_warn(const struct supervision *self, int64_t waited_ms);

c10d_status supervision_settle(struct supervision *self, c10d_status status);

/* Takes the call's status. Any but C10D_OK fails the group, whose first error is returned. */
static inline c10d_status supervision_end(struct supervision *self, c10d_status status) {
  return status == C10D_OK && !self->stalled ? C10D_OK : supervision_settle(self, status);
}
