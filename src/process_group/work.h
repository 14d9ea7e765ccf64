/* The inside of a c10d_work: the outcome of one call, shared by its runner and the caller. */
#pragma once

#include "base/error.h"

#include <c10d/tensor.h>
#include <c10d/work.h>

#include <stdatomic.h>

struct c10d_work {
  atomic_uint state;
  atomic_int holders;
  unsigned generation; /* fork_generation in the process that made it */
  c10d_device device;  /* of the call's tensors */
  void *gpu_end;       /* a CUDA call's event, until the call has ended */
  struct saved_error outcome;
};

/* It starts with two holders: the caller, and whoever will complete it. */
c10d_status work_create(c10d_work **out);

/* Sets the outcome, with this thread's last error, and lets go of the work. */
void work_complete(c10d_work *work, c10d_status status);

/* Once this is true, `outcome` can be read. */
bool work_has_ended(const c10d_work *work);

/* For a work that the caller never got. */
void work_discard(c10d_work *work);

/* Clears *options->work, and checks the options, which may be NULL. */
c10d_status call_options_check(const c10d_call *options);

static inline c10d_work **call_options_work(const c10d_call *options) {
  return options ? options->work : NULL;
}
