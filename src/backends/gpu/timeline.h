/* The order of a group's work on its GPU. Each call starts after the one before, whatever their
 * streams, so they can share scratch. A graph cannot wait for anything outside its capture, so a
 * capture's calls are ordered only among themselves. The GPU must be entered.
 *
 * Two groups' kernels may not fit on a GPU at once, and deadlock if ranks start them in different
 * orders. So where timelines share their order, a call also starts after those that its thread has
 * made on the others. Different threads' calls have no order that all ranks would agree on. */
#pragma once

#include "base/list.h"
#include "device/driver.h"

#include <pthread.h>
#include <stdatomic.h>

/* One call's place on the timeline. */
struct stretch {
  CUstream callers;
  uint64_t stream_id; /* 1 + CUDA's; 0 in a capture, which forbids asking */
  uint64_t capture;   /* 0 unless that stream is being captured */
  pthread_t thread;   /* that made the call */
  CUstream stream;    /* where the call's work goes */
};

struct latest_call {
  struct stretch stretch;
  CUevent end;     /* NULL before the first call */
  uint64_t serial; /* among the calls of all timelines that share their order */
};

struct timeline {
  struct gpu_context context;
  struct latest_call latest[2]; /* outside a capture, and inside one */
  CUevent captured_end;

  bool shares_order;
  atomic_bool has_followed_another; /* group's call, on another stream */
  struct list_node node;

  /* Where work is launched by another thread, whose per-thread stream is not the caller's. */
  bool needs_stand_in;
  CUstream stand_in;
  CUevent baton; /* passes between the two */
};

/* Close it even if this fails. */
c10d_status timeline_open(struct timeline *timeline, struct gpu_context context);
void timeline_close(struct timeline *timeline);

/* The second must come before the end events are destroyed. */
void timeline_share_order(struct timeline *timeline);
void timeline_withdraw(struct timeline *timeline);

/* Enqueues nothing. C10D_E_ARGUMENT for a stream of another context, unless it is being captured.
 */
c10d_status timeline_place(const struct timeline *timeline, CUstream callers, struct stretch *out);

/* A call's work goes between these two. Outside a capture, the second records `end`, which must
 * last as long as the timeline. */
c10d_status timeline_begin(struct timeline *timeline, const struct stretch *stretch);
c10d_status timeline_end(struct timeline *timeline, const struct stretch *stretch, CUevent end);
