/* The inside of a c10d_work: the outcome of one call, shared by its runner and the caller. */
#pragma once

#include "base/worker.h"

#include <c10d/tensor.h>
#include <c10d/work.h>

#include <stdatomic.h>

struct errand;
struct gpu_call;

struct c10d_work {
  atomic_uint state;
  atomic_int holders;
  unsigned generation;       /* fork_generation in the process that made it */
  c10d_device device;        /* of the call's tensors */
  struct gpu_call *gpu_call; /* until a CUDA call has ended */

  /* How a thread that waits for the call can run it instead. It has at most one of these. */
  struct task *task;             /* lies in the work's own allocation */
  struct errand *_Atomic errand; /* until it ends or is adopted */
  atomic_bool unannounced;       /* the library's thread has not been woken for it */

  struct saved_error outcome;
};

/* It starts with two holders: the caller, and whoever will complete it. */
c10d_status work_create(c10d_work **out);

/* The same, at the start of a larger allocation from malloc. */
void work_init(c10d_work *work);

/* For an owner that keeps a work from call to call, as its one holder: makes *kept as new, or
 * replaces it if it is NULL or the caller still has it. work_share adds the usual two holders. */
c10d_status work_renew(c10d_work **kept);
void work_share(c10d_work *work);

/* Whether this thread has been waiting for each work as soon as it had it, so that waking another
 * thread for the next would be wasted. Ask once for each call, and follow with work_hand_out. */
bool work_wait_is_expected(void);
void work_hand_out(c10d_work *work, c10d_work **out);

/* Sets the outcome, with this thread's last error, and lets go of the work. */
void work_complete(c10d_work *work, c10d_status status);

/* Once this is true, `outcome` can be read. */
bool work_has_ended(const c10d_work *work);

/* For a work that the caller never got. */
void work_discard(c10d_work *work);

/* In these three the options may be NULL. */
c10d_status call_options_check(const c10d_call *options);

static inline c10d_work **call_options_work(const c10d_call *options) {
  return options ? options->work : NULL;
}

/* The first step of each call, so that any failure leaves no work. */
static inline void call_options_clear_work(const c10d_call *options) {
  if (call_options_work(options))
    *options->work = NULL;
}
