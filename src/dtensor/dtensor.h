/* The one validation of distributed tensors, and what follows from a valid one. */
#pragma once

#include "dtensor/placement.h"
#include "dtensor/shape.h"

/* An operation's tensors: each of its arguments is one, or each is a list. */
struct operands {
  struct operand {
    const char *name;
    const c10d_dtensor *tensors;
  } arguments[2]; /* the second may have no name, and is then left out */
  bool are_lists;
  size_t length; /* of each list */
};

/* Checks them, each alone and all together, and finds their group. *group is set even on failure if
 * it is clear which is meant, so that a refused collective can take its number; else it is NULL. */
c10d_status operands_check(const struct operands *operands, c10d_group **group);

/* A checked operand, in `group`, with its placement settled. */
c10d_dtensor dtensor_settled(const c10d_dtensor *tensor, c10d_group *group);

/* The rest take settled tensors only. */

/* Whether they have one shape, dtype and device. */
c10d_status dtensors_check_alike(const c10d_dtensor *a, const char *a_name, const c10d_dtensor *b,
                                 const char *b_name);

/* Of a sharded one. */
static inline struct cut dtensor_cut(const c10d_dtensor *tensor) {
  return cut_of(&tensor->shape, tensor->placement.dim, c10d_group_size(tensor->group));
}

c10d_shape dtensor_local_shape(const c10d_dtensor *tensor, int rank);

/* Whether `local` is a tensor with the elements that the placement gives this rank. */
c10d_status dtensor_check_local(const c10d_dtensor *tensor);
