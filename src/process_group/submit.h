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

/* The same for CUDA tensors. Both take the request's arguments, with the GPU entered. */
struct gpu_procedure {
  c10d_status (*check_addresses)(const void *arguments); /* NULL if that has been done */
  c10d_status (*enqueue)(struct backend *backend, const struct call *call, const void *arguments);
};

struct request {
  struct call call;
  c10d_group *group;
  const char *function;
  const c10d_call *options; /* good until submit returns */
  int64_t timeout_ms;
  c10d_device device;
  procedure *perform;                         /* NULL for the backend's entry */
  const struct gpu_procedure *perform_on_gpu; /* read only where `perform` is set */
  void *arguments;                            /* from request_space, or NULL */
  bool spares_group; /* set by a procedure whose failure leaves the ranks in step */
};

/* Fails if the group is unusable. */
static inline c10d_status request_start(struct request *request, c10d_group *group,
                                        const c10d_call *options, const char *function) {
  if (call_options_work(options))
    *options->work = NULL;
  TRY(group_admit(group, function));
  request->group = group;
  request->function = function;
  request->options = options;
  request->device = C10D_CPU;
  request->perform = NULL;
  request->arguments = NULL;
  request->spares_group = false;
  return C10D_OK;
}

/* Sets `arguments` to room for what the call must copy, such as its lists. Call it once. */
c10d_status request_space(struct request *request, size_t bytes);

/* Takes the group's next number for the call, and runs or queues it. `verdict` is what came of
 * describing it: a call that was refused takes its number too, so that it is never paired with the
 * next one. */
c10d_status submit(struct request *request, c10d_status verdict);

/* The same for a call that was refused before it had a request. With no group it takes no number.
 */
c10d_status submit_refusal(c10d_group *group, const c10d_call *options, const char *function,
                           c10d_status verdict);

/* The blocking half of submit, for a request that is complete. */
c10d_status request_run_now(struct request *request);

/* The same in two steps, for a request that the worker runs. */
void request_take_number(struct request *request);
c10d_status request_run_queued(struct request *request);

/* For procedures: a broadcast or an allgather of bytes in host memory, within the running call. */
c10d_status request_broadcast(const struct request *request, void *data, size_t bytes);
c10d_status request_allgather(const struct request *request, void *out, const void *in,
                              struct partition parts);

/* A barrier that compares the running call's whole signature. */
c10d_status request_meet(const struct request *request);
