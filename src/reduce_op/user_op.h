/* The ops that users have defined. A definition is never changed or freed, so ops can point to it,
 * and any thread can read the list without a lock. */
#pragma once

#include "base/text.h"
#include "reduce_op/reduce_op.h"

struct user_op {
  const struct user_op *earlier;
  c10d_user_op definition;
  uint32_t hash; /* of what the ranks must agree on */
  char name[C10D_USER_OP_MAX_NAME + 1];
};

/* NULL for any other op, valid or not. */
const struct user_op *user_op_of(const struct reduce_op *op);

/* The latest of that name. C10D_E_FORMAT if there is none. */
c10d_status user_op_find(struct span name, c10d_reduce_op *out);

/* NULL if this process has no such op. */
const char *user_op_name_of(uint32_t hash);
