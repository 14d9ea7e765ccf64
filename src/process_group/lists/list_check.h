/* The checks on the arguments of foreach.h. What they fill in borrows the caller's array. */
#pragma once

#include "kernels/list.h"

/* For a list that the call changes. An empty one is on the CPU. */
c10d_status check_scaled_list(const c10d_tensor *tensors, size_t count, struct tensor_list *out);

/* The task has the caller's arguments, and gets the rest of its list. */
c10d_status check_norm_task(struct norm_task *task);

/* That a one-element tensor lies in none of the list's. */
c10d_status check_outside_list(const struct tensor_list *list, const c10d_tensor *element,
                               const char *role);
