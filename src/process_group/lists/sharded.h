/* What a sharded norm or clip does on either device. Its request's `arguments` are a norm_task. */
#pragma once

#include "collectives/backend.h"
#include "kernels/list.h"

/* Checks the task and makes the call. */
c10d_status submit_norm_task(c10d_group *group, struct norm_task task, const c10d_call *options,
                             const char *function);
