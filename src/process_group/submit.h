/* The way from a public collective to its backend: its number, its record and its supervision.
 *
 *   struct request request;
 *   TRY(request_start(&request, group, options, __func__));
 *   return submit(&request, describe_the_call(&request, ...)); */
#pragma once

#include "process_group/group.h"

struct request;

/* A call that is more than one entry of a backend's table. */
typedef c10d_status procedure(struct request *request);

/* Puts a call's work on call->stream. */
typedef c10d_status gpu_enqueuer(struct backend *backend, const struct call *call,
                                 const void *arguments);

/* A procedure for CUDA tensors. Both take the request's arguments, with the GPU entered. */
struct gpu_procedure {
  c10d_status (*check_addresses)(const void *arguments); /* NULL if that has been done */
  gpu_enqueuer *enqueue;
};

struct request {
  struct call call;
  c10d_group *group;
  const char *function;
  const c10d_call *options;                   /* good until submit returns */
  const struct gpu_procedure *perform_on_gpu; /* read only where `perform` is set */

  /* These start as zero. */
  int64_t timeout_ms;
  procedure *perform; /* NULL for the backend's entry */
  /* Whether a procedure's tensors overlap this one. One that can have a work must say. */
  bool (*overlaps)(const struct request *request, const c10d_tensor *tensor);
  void *arguments;                  /* from request_space, or NULL */
  void (*release)(void *arguments); /* ends a queued call, even one that could not run; or NULL */
  c10d_device device;
  bool spares_group; /* set by a procedure whose failure leaves the ranks in step */
};

/* Fails if the group is unusable. */
ALWAYS_INLINE c10d_status request_start(struct request *request, c10d_group *group,
                                        const c10d_call *options, const char *function) {
  call_options_clear_work(options);
  TRY(group_admit(group, function));
  request->group = group;
  request->function = function;
  request->options = options;
  memset((char *)request + offsetof(struct request, timeout_ms), 0,
         sizeof *request - offsetof(struct request, timeout_ms));
  return C10D_OK;
}

/* Sets `arguments` to room for what the call must copy, such as its lists. Call it once. */
c10d_status request_space(struct request *request, size_t bytes);

static inline void request_take_number(c10d_group *group, struct request *request) {
  struct signature *signature = &request->call.signature;
  signature->sequence = ++group->sequence;
  signature->history = group->history;
  group->history = signature_digest(signature);
}

/* Ends a call that failed or stalled. */
c10d_status request_settle(struct request *request, c10d_status status);

/* Runs a request that has its number, when all earlier ones have ended. */
ALWAYS_INLINE c10d_status request_run(c10d_group *group, struct request *request) {
  struct backend *backend = group->backends[C10D_DEVICE_CPU];
  struct call *call = &request->call;
  struct supervision *supervision = &group->supervision;
  supervision->signature = &call->signature;
  supervision->call = call;
  call->wait = &supervision->wait;
  _Atomic uint64_t *record =
      recorder_start(&group->health.recorder, &call->signature, clock_ticks());
  c10d_status status =
      UNLIKELY(request->perform) ? request->perform(request) : backend_run(backend, call);
  if (UNLIKELY(status != C10D_OK || supervision->stalled))
    return request_settle(request, status);
  recorder_end_slot(record, C10D_OK, clock_ticks());
  return C10D_OK;
}

/* The same, with the request's own timeout. `background` says that this is a thread of the
 * library's. */
c10d_status request_run_in_turn(struct request *request, bool background);

/* The blocking half of submit, for a request that is complete. */
c10d_status request_run_now(struct request *request);

/* The other half, which takes no number if it fails. */
c10d_status request_enqueue(struct request *request, c10d_work **out);

/* These wait for queued calls: up to a turn of the worker's, or up to the last whose tensors
 * overlap this one. Any thread may call them. They ask the `interrupt` callback, and give the
 * group's error. */
c10d_status group_await_turn(c10d_group *group, unsigned turn);
c10d_status group_await_overlapping(c10d_group *group, const c10d_tensor *tensor);

/* A request's `overlaps`, where its call has its tensors. */
bool request_call_overlaps(const struct request *request, const c10d_tensor *tensor);

/* Returns `verdict`, a failure, with the function's name in its message. The call takes its number
 * all the same, so that it is never paired with the next one. */
__attribute__((cold)) c10d_status request_refuse(const struct request *refused,
                                                 c10d_status verdict);

/* The same for a call that has no request yet. With no group it takes no number. */
c10d_status refuse_before_request(c10d_group *group, const c10d_call *options, const char *function,
                                  c10d_status verdict);

/* The rest of submit: refusals, options, GPUs, and calls that have others before them. */
c10d_status submit_in_full(struct request *request, c10d_status verdict);

/* Takes the group's next number for the call, and runs or queues it. `verdict` is what came of
 * describing it. */
ALWAYS_INLINE c10d_status submit(struct request *request, c10d_status verdict) {
  c10d_group *group = request->group;
  if (UNLIKELY(verdict != C10D_OK || request->options || !device_equal(request->device, C10D_CPU) ||
               executor_is_busy(group->worker)))
    return submit_in_full(request, verdict);
  request->call.stream = NULL;
  request_take_number(group, request);
  return request_run(group, request);
}
