/* The steps that a procedure takes between the hosts, within its running call. All are collective.
 */
#pragma once

#include "process_group/submit.h"

/* Of bytes in host memory. The root is the call's. */
c10d_status request_broadcast(const struct request *request, void *data, size_t bytes);
c10d_status request_allgather(const struct request *request, void *out, const void *in,
                              struct partition parts);

/* The same, with `bytes` from every rank. */
c10d_status request_allgather_even(const struct request *request, void *out, const void *in,
                                   size_t bytes);

/* A `perform` that runs the request's `perform_on_gpu` on the CPU's backend. */
c10d_status request_enqueue_on_cpu(struct request *request);

/* A barrier that compares the call's whole signature. */
c10d_status request_barrier(const struct request *request);

/* For a step that may fail on some ranks only. If any rank's `status` is a failure, all get the
 * lowest such rank's, with its message, and the request spares the group. */
c10d_status request_agree(struct request *request, c10d_status status);

/* The same for a step that takes time. *unfinished goes in as this rank's, and comes out true if
 * any rank's is. */
c10d_status request_agree_so_far(struct request *request, c10d_status status, bool *unfinished);
