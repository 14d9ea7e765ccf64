/* A call's options, which may be NULL. */
#pragma once

#include "base/error.h"

#include <c10d/work.h>

static inline bool call_options_are_valid(const c10d_call *options) {
  const uint64_t *reserved = options->reserved;
  return !(reserved[0] | reserved[1] | reserved[2] | reserved[3] | reserved[4]) &&
         options->timeout_ms >= 0;
}

static inline c10d_status call_options_check(const c10d_call *options) {
  if (!options || call_options_are_valid(options))
    return C10D_OK;
  if (options->timeout_ms < 0)
    return FAIL(C10D_E_ARGUMENT, "the call's timeout_ms is negative; use 0 or C10D_FOREVER");
  return FAIL(C10D_E_ARGUMENT, "the c10d_call's reserved members are not zero; start from {0}");
}

static inline c10d_work **call_options_work(const c10d_call *options) {
  return options ? options->work : NULL;
}

/* The first step of each call, so that any failure leaves no work. */
static inline void call_options_clear_work(const c10d_call *options) {
  if (options && options->work)
    *options->work = NULL;
}
