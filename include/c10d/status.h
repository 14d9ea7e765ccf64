/* Errors and warnings. The library never exits, aborts or raises a signal. */
#ifndef C10D_STATUS_H
#define C10D_STATUS_H

#include <c10d/export.h>

/* Later releases may add codes. */
typedef enum c10d_status {
  C10D_OK = 0,
  C10D_E_ARGUMENT = 1,    /* null pointer, bad rank, unequal lengths, partial overlap */
  C10D_E_TYPE = 2,        /* op, factor, dtype and device do not go together */
  C10D_E_FORMAT = 3,      /* bytes or text that do not decode */
  C10D_E_UNSUPPORTED = 4, /* valid, but not in this build or on this machine */
  C10D_E_MEMORY = 5,
  C10D_E_SYSTEM = 6,     /* a system call failed */
  C10D_E_DEVICE = 7,     /* CUDA or NCCL failed */
  C10D_E_RENDEZVOUS = 8, /* the ranks could not find each other */
  C10D_E_MISMATCH = 9,   /* ranks made different calls */
  C10D_E_TIMEOUT = 10,
  C10D_E_PEER = 11, /* another rank died, left or failed */
  C10D_E_ABORTED = 12,
} c10d_status;

C10D_STATIC_ASSERT(sizeof(c10d_status) == 4 && C10D_E_ABORTED == 12);

/* As a time in milliseconds: no limit. */
#define C10D_FOREVER INT64_MAX

/* The enumerator's name, such as "C10D_E_TYPE". Never NULL.
 * Local; does not block; cannot fail. */
C10D_API const char *c10d_status_name(c10d_status status);

/* This thread's last failure: what went wrong, on which rank, and what to do. Never NULL. A later
 * call may replace the text even if it succeeds. Calls that cannot fail keep it, and so do a
 * successful c10d_tensor_free and c10d_group_destroy: a program may abort and clean up first.
 * Local; does not block; cannot fail. */
C10D_API const char *c10d_last_error(void);

/* Receives each warning as one line without a line end. It may run on any thread, one at a time,
 * and must not call into c10d. */
typedef void c10d_log_callback(const char *message, void *context);

/* Sends the process's warnings to `callback`. NULL restores the default, which prints them on
 * stderr.
 * Local; blocks only while the old callback runs; cannot fail. */
C10D_API void c10d_log_set_callback(c10d_log_callback *callback, void *context);

#endif
