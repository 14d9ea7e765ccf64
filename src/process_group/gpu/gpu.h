/* What the rest of the process group needs for CUDA tensors. In a CPU-only build no group is ever
 * bound. */
#pragma once

#include "kernels/list.h"
#include "process_group/exchange.h"
#include "process_group/submit.h"

/* The rest of submit, for a valid collective on CUDA tensors. */
c10d_status gpu_submit(struct request *request);

/* Binds the group if it is not bound. That is a call of its own, with its own number. `settings`
 * may be NULL. */
c10d_status gpu_bind(c10d_group *group, c10d_device device, const struct gpu_settings *settings,
                     int64_t timeout_ms, const char *function);

/* The local calls of foreach.h, for a checked list of CUDA tensors. */
c10d_status gpu_scale_list(const struct tensor_list *list, const struct scaling *scaling,
                           void *stream);
c10d_status gpu_run_norm_task(const struct norm_task *task, void *stream);

/* A sharded norm or clip, whose arguments are its task. */
extern const struct gpu_procedure gpu_sharded_procedure;

/* Whether this thread is within c10d_batch_begin. */
bool gpu_batch_is_open(void);

/* ---- The rest need a bound group. ---- */

/* The transfers are valid, and are given as on the group's GPU. */
c10d_status gpu_exchange(c10d_group *group, const struct exchange *exchange,
                         const c10d_call *options, const char *function);

/* Waits until the CUDA calls made so far, and the replays that have begun, have ended, well or not.
 * False at the deadline. */
bool gpu_drain(c10d_group *group, int64_t deadline);

/* Whether all have been seen to end. */
bool gpu_is_idle(c10d_group *group);

/* Splitting a bound group binds its children. The first half is collective in the parent, and gives
 * what the second takes over. The second is collective in the child; if `status` is a failure it
 * only cleans up, and returns that. */
c10d_status gpu_split_begin(const struct request *request, int color, int new_rank,
                            struct gpu_inheritance *out);
c10d_status gpu_split_end(const c10d_group *parent, c10d_group *child,
                          const struct gpu_inheritance *inheritance, c10d_status status);

/* The two halves of c10d_group_alloc: this rank's own, and the collective one, once all have
 * theirs. */
c10d_status gpu_allocate(c10d_group *group, size_t bytes, void **out);
c10d_status gpu_share_allocation(const struct request *request, const void *data);

/* The tensor is valid, and not empty. */
c10d_status gpu_register(c10d_group *group, const c10d_tensor *tensor);

/* Undoes gpu_allocate or gpu_register. */
c10d_status gpu_release(c10d_group *group, const void *data, bool is_allocated);

/* Frees all that binding made. The executors must still be running. */
void gpu_unbind(c10d_group *group);
