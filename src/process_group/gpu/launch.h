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
