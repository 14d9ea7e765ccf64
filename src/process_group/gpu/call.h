/* One CUDA call, from when it is made until it has ended. These are kept for reuse, with their
 * event, work and lists, so that making a call allocates nothing. */
#pragma once

#include "backends/gpu/gpu_backend.h"
#include "process_group/gpu/gpu.h"

enum launch_state {
  LAUNCHING, /* the caller has it */
  ON_GPU,    /* its end event is recorded */
  OFF_GPU,   /* it was captured, or failed */
};

/* The arguments of sends and receives, copied. */
struct gpu_exchange {
  struct exchange exchange;
  struct transfer *transfers; /* room for the backend's list */
  struct note_pair {
    c10d_transfer own, theirs; /* without their addresses */
  } * notes;
};

struct gpu_work {
  c10d_work work;
  struct gpu_call *call; /* until it has ended */
  int gpu;
};

struct gpu_call {
  struct gpu_call *_Atomic next; /* the group's next call, once that is made */
  uint64_t serial;

  /* Nothing writes these once the call is published. Sends and receives have a sequence of 0, and a
   * struct gpu_exchange as their arguments. */
  struct request request; /* its timeout is never 0 */
  gpu_enqueuer *enqueue;
  struct stretch stretch;

  _Atomic enum launch_state state;
  bool has_work; /* the caller got `work` */

  /* Its signature check: a collective's, */
  struct task check;
  atomic_bool is_being_checked;
  bool is_matched;  /* in an earlier call's batch */
  c10d_work *notes; /* or that of sends and receives */

  struct gpu_call *next_spare, *next_in_batch;

  /* What reuse keeps. */
  CUevent end;
  struct gpu_work *work;
  struct space space; /* holds the request's arguments */
};

static inline const struct signature *gpu_call_signature(const struct gpu_call *call) {
  return &call->request.call.signature;
}

static inline bool gpu_call_is_collective(const struct gpu_call *call) {
  return gpu_call_signature(call)->sequence != 0;
}
