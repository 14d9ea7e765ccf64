/* The inside of a c10d_work: the outcome of one call, shared by its runner and the caller. */
#pragma once

#include "exec/executor.h"

#include <c10d/work.h>

/* What depends on the kind of call. They may be called after it has ended. NULL: it has none. */
struct work_type {
  void (*hurry)(c10d_work *work); /* a thread wants its end, and there is no executor to help */
  c10d_status (*wait_stream)(c10d_work *work, void *stream);
  c10d_status (*cancel)(c10d_work *work, bool *cancelled);
  void (*set_timeout)(c10d_work *work, int64_t timeout_ms);
};

enum { WORK_RUNNING, WORK_AWAITED, WORK_DONE };

/* The start of an allocation from malloc, which its last holder frees. */
struct c10d_work {
  atomic_uint state;
  atomic_int holders;
  const struct work_type *type;
  struct executor *executor;
  unsigned generation;    /* fork_generation in the process that made it */
  atomic_bool owes_hurry; /* to its executor, if the wait that is expected does not come */
  bool is_short;          /* it takes little time, unless it has to wait for a peer */
  struct saved_error outcome;
};

/* It starts with one holder: whoever will complete it. The executor may be NULL. */
void work_init(c10d_work *work, const struct work_type *type, struct executor *executor);

static inline c10d_work *work_hold(c10d_work *work) {
  work->holders++;
  return work;
}

/* Passes a hold on to the caller. If the call needs the progress thread, that is woken, unless this
 * thread has been waiting for each work as soon as it had it. */
void work_hand_out(c10d_work *work, bool needs_thread, c10d_work **out);

/* Sets the outcome, with this thread's last error, and lets go of the work. */
void work_complete(c10d_work *work, c10d_status status);

/* Once this is true, `outcome` can be read. */
static inline bool work_has_ended(const c10d_work *work) {
  return work->state == WORK_DONE;
}
