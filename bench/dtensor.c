/* Times the sharded phases of a list of 148 small tensors, whose rows mostly do not divide evenly,
 * against a call for each tensor, and against c10d_allreduce_many.
 *
 *   c10d run -n 2 dtensor_bench */
#include "ratio.h"

#include <string.h>

enum { TENSORS = 148 };

struct trial {
  c10d_group *group;
  const c10d_dtensor *outs, *ins;
  c10d_tensor locals[TENSORS];
};

static void as_list(const void *context) {
  const struct trial *trial = context;
  check(c10d_dtensor_redistribute_many(trial->outs, trial->ins, TENSORS, NULL));
}

static void one_by_one(const void *context) {
  const struct trial *trial = context;
  for (size_t i = 0; i < TENSORS; i++)
    check(c10d_dtensor_redistribute(&trial->outs[i], &trial->ins[i], NULL));
}

static void by_allreduce(const void *context) {
  const struct trial *trial = context;
  check(c10d_allreduce_many(trial->group, trial->locals, trial->locals, TENSORS, C10D_SUM, NULL));
}

static void report(const char *phase, const struct trial *trial) {
  double to_single = median_ratio(trial->group, as_list, one_by_one, trial, 5);
  double to_allreduce = median_ratio(trial->group, as_list, by_allreduce, trial, 5);
  if (c10d_group_rank(trial->group) == 0)
    printf("%s: %.2f of the time of single calls, %.2f of allreduce_many's\n", phase, to_single,
           to_allreduce);
}

int main(void) {
  static c10d_dtensor partials[TENSORS], shards[TENSORS], wholes[TENSORS];
  static struct trial trial;
  check(c10d_group_create(NULL, &trial.group));
  for (size_t i = 0; i < TENSORS; i++) {
    check(c10d_dtensor_alloc(trial.group, (c10d_shape){2, {24 + i % 16, 32}}, C10D_FLOAT32,
                             C10D_CPU, c10d_placement_partial(C10D_SUM), &partials[i]));
    check(c10d_dtensor_view(&partials[i], c10d_placement_shard(0), &shards[i]));
    check(c10d_dtensor_view(&partials[i], c10d_placement_replicate(), &wholes[i]));
    trial.locals[i] = partials[i].local;
    memset(trial.locals[i].data, 0, trial.locals[i].count * sizeof(float));
  }
  trial.outs = shards;
  trial.ins = partials;
  report("Partial to Shard", &trial);
  trial.outs = wholes;
  trial.ins = shards;
  report("Shard to Replicate", &trial);
  for (size_t i = 0; i < TENSORS; i++)
    check(c10d_tensor_free(trial.locals[i]));
  check(c10d_group_destroy(trial.group));
  return 0;
}
