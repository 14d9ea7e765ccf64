/* Puts a CUDA call on its stream: at once, or at the end of this thread's batch. All within one
 * gpu_queue_enter, a call is prepared, given its request and enqueuer, and made. */
#pragma once

#include "process_group/gpu/queue.h"

/* Sets the call's place on the timeline, or refuses it. */
c10d_status gpu_call_prepare(struct gpu_queue *queue, const c10d_call *options,
                             struct gpu_call **out);

/* Success hands out the work, if the options ask for one; a failure fails the group. */
c10d_status gpu_call_make(struct gpu_queue *queue, struct gpu_call *call, const c10d_call *options);

/* Launches what this thread's open batch holds. Anything that waits for a CUDA call does this
 * first. */
void gpu_batch_flush(void);

void gpu_batch_add(struct gpu_queue *queue, struct gpu_call *call);

/* A failure fails the group. The caller then sets the call's state to *state, and so lets it end.
 */
c10d_status gpu_call_launch(const struct gpu_call *call, enum launch_state *state);

/* Returns the group's error once its calls have ended, as the caller may then free their tensors.
 */
c10d_status gpu_await_failed_calls(struct gpu_queue *queue);

/* Makes *kept as new, or replaces it if it is NULL or the program still has it. */
c10d_status gpu_work_renew(struct gpu_work **kept);
