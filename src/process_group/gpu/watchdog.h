/* A bound group's thread. Whatever the program is doing, even waiting in CUDA, it starts the checks
 * of new calls, ends calls, keeps their deadlines and those of graphs' replays, and stops the GPU's
 * work when the group fails. */
#pragma once

#include "process_group/gpu/queue.h"

c10d_status gpu_watchdog_start(struct gpu_queue *queue);
void gpu_watchdog_stop(struct gpu_queue *queue);
