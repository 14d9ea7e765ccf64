/* One collective call with generated data, and what one process works out that it must give. */
#pragma once

#include "ranks/support/sample.h"

enum step_kind {
  STEP_ALLREDUCE,
  STEP_REDUCE,
  STEP_REDUCE_SCATTER,
  STEP_BROADCAST,
  STEP_ALLGATHER,
  STEP_GATHER,
  STEP_SCATTER,
  STEP_ALLTOALL,
  STEP_KINDS
};

/* All ranks give the same recipe, except that `in_place` may differ. */
struct recipe {
  enum step_kind kind;
  c10d_dtype dtype;
  c10d_op_kind op;
  size_t count; /* of one part; uneven parts have up to twice as many, or none */
  int root;
  bool uneven, in_place;
  uint64_t seed;
};

struct step;

/* Makes the call. `call` may ask for a work, which the caller waits for before step_finish. */
struct step *step_start(const struct rank *self, struct recipe recipe, const c10d_call *call);

/* The same, for a call that may fail. */
struct step *step_try(const struct rank *self, struct recipe recipe, const c10d_call *call,
                      c10d_status *status);

/* step_finish, for a call that is known to have succeeded in a group that may have failed since. */
void step_finish_alone(struct step *step);

/* Frees the step unchecked. */
void step_abandon(struct step *step);

/* Checks the output, and that the input is unchanged. Frees the step. */
void step_finish(struct step *step);

/* A recipe whose op suits its dtype. */
struct recipe random_recipe(uint64_t *state, int size, size_t most_bytes);
