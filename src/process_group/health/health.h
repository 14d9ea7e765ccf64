/* A group's first error, and how it reaches every rank.
 *
 * Each rank holds a lifeline to its two neighbours in rank order. One that ends with no goodbye and
 * no failure means that the neighbour died. Whoever first meets an error tells all ranks, and each
 * passes it on along its lifelines before its own program can see it and exit. So no rank is blamed
 * for leaving on account of another. */
#pragma once

#include "collectives/call.h"
#include "process_group/health/notice.h"
#include "process_group/health/relatives.h"

struct health {
  _Atomic c10d_status status; /* C10D_OK, or that of `error`, which then never changes */
  struct saved_error error;
  struct mesh *mesh;
  const struct settings *settings;
  struct moment started;
  struct recorder recorder; /* of the numbered calls */
  struct recorder messages; /* of sends and receives */

  /* Under the service lock. */
  struct list lines;                    /* lifelines, and connections that bring a notice */
  const struct call *troubled;          /* the running call, once it has stalled or failed */
  const uint64_t *replayed_collectives; /* as its GPU counts them in graphs' replays; may be NULL */
  struct relative relative;
  enum set_up set_up;
  uint64_t calls_seen; /* when an ancestor's shrink last looked */
  int64_t stuck_at;
  int refuser; /* a rank that left after refusing call `refused`, if that is not 0 */
  struct signature refused;
  uint8_t *unanswered; /* by rank: its latest impatient polls that came too late to answer */
  struct vote vote;
  bool *in_view; /* by rank, once it has a vote */
  uint64_t heard_decision, heard_size;
  bool
      *absentees; /* by rank: it may be alive, and not know that the others have gone on; or NULL */
};

static inline struct health *health_of_relative(struct relative *relative) {
  return CONTAINER_OF(relative, struct health, relative);
}

/* Starts answering other ranks, and ties the lifelines. Collective. The group descends from
 * `parent`, which may be NULL, or else from its nearest ancestor that is not being shrunk. */
c10d_status health_start(struct health *health, struct health *parent, struct wait *wait);

/* Tells the neighbours that this rank's end is no death, and stops hearing them. Needs the service
 * lock. */
void health_say_goodbye(struct health *health);

/* Says goodbye. */
void health_stop(struct health *health);

/* This rank's answer to a question from `asker`. Needs the service lock. */
struct notice health_answer(const struct health *health, int asker, const struct notice *question);

static inline bool health_has_failed(const struct health *health) {
  return atomic_load_explicit(&health->status, memory_order_acquire) != C10D_OK;
}

/* C10D_OK, or the first error with its message. */
static inline c10d_status health_check(const struct health *health) {
  return health_has_failed(health) ? error_restore(&health->error) : C10D_OK;
}

/* Fails the group on all ranks with this thread's last error, unless it has failed already. Returns
 * the first error. */
c10d_status health_fail(struct health *health, c10d_status status);

/* For a failed group that is being shrunk: the groups made from it fail with its error, so that
 * their ranks come to the shrink. Needs the service lock. */
void health_fail_descendants(const struct health *health);

void health_set_up(struct health *health, enum set_up stage);

/* Makes room for `absentees`. False if there is none. */
bool health_expect_absentees(struct health *health);

/* Gives a failure that may be on its way a moment to arrive. */
void health_await_failure(const struct health *health);

/* Takes on the failure of the rank that sent this notice, if it has one. */
void health_hear(struct health *health, const struct notice *notice);
