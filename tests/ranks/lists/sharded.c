/* Norms and clipping of a list that is spread over a group, on either device. */
#include "ranks/lists/mixture.h"

static double over_ranks(const struct rank *self, double value, c10d_reduce_op op) {
  c10d_tensor tensor = c10d_tensor_wrap(&value, 1, C10D_FLOAT64, C10D_CPU);
  EXPECT_OK(c10d_allreduce(self->group, tensor, tensor, op, NULL));
  return value;
}

/* Rank 1 holds nothing, and the array of a call with a work is gone before it runs. */
CASE(lists_clip_over_a_group) {
  c10d_tensor norm = put_double(self, 0);
  bool holds = self->rank != 1;
  FOR_EACH_NORM(kind) {
    struct mixture mixture = mix(self, C10D_BFLOAT16, true, (uint64_t)self->rank);
    double own = holds ? model_norm(&mixture, kind) : 0;
    double expected = sqrt(over_ranks(self, own * own, kind == C10D_NORM_2 ? C10D_SUM : C10D_MAX));
    size_t count = holds ? mixture.count : 0;
    EXPECT_OK(c10d_sharded_norm(self->group, norm, holds ? mixture.list : NULL, count, kind, NULL));
    double got = read_real(self, norm);
    EXPECT_CLOSE(got, expected);
    EXPECT(over_ranks(self, got, C10D_MAX) == got);
    c10d_work *work;
    EXPECT_OK(c10d_sharded_clip(self->group, norm, mixture.list, count, kind, 2,
                                &(c10d_call){.work = &work}));
    memset(mixture.list, 0, sizeof mixture.list);
    EXPECT_OK(c10d_work_wait(work));
    expect_norm(self, norm, got);
    model_multiply(&mixture, holds ? 2 / (got + 1e-6) : 1);
    expect_and_free(self, &mixture, "the clipped shard");
  }
  drop_tensor(norm);
}

/* For a group that is reproducible or staged. */
CASE(lists_sharded_norms_have_the_cpus_bits) {
  struct rank host = *self;
  host.device = C10D_CPU;
  const struct rank *sides[] = {&host, self};
  FOR_EACH_NORM(kind) {
    double norms[2];
    for (int side = 0; side < 2; side++) {
      struct mixture mixture = mix(sides[side], C10D_FLOAT8_E4M3, true, (uint64_t)self->rank);
      c10d_tensor norm = put_double(sides[side], 0);
      EXPECT_OK(c10d_sharded_norm(self->group, norm, mixture.list, mixture.count, kind, NULL));
      take_tensor(sides[side], norm, &norms[side]);
      expect_and_free(sides[side], &mixture, "a list that was only measured");
    }
    EXPECT(norms[0] == norms[1]);
  }
}

/* The argument says how the last rank differs. */
CASE(lists_calls_must_agree) {
  c10d_tensor norm = put_double(self, 0), tensor = put_double(self, 9);
  const char *way = self->rank == self->size - 1 ? self->argument : "";
  c10d_norm_kind kind = strcmp(way, "kind") == 0 ? C10D_NORM_MAX : C10D_NORM_2;
  double max_norm = strcmp(way, "max_norm") == 0 ? 0.25 : 0;
  c10d_status status = strcmp(way, "collective") == 0
                           ? c10d_sharded_norm(self->group, norm, &tensor, 1, kind, NULL)
                           : c10d_sharded_clip(self->group, norm, &tensor, 1, kind, max_norm, NULL);
  EXPECT_STATUS(status == C10D_OK && self->device.type == C10D_DEVICE_CUDA
                    ? c10d_group_sync(self->group)
                    : status,
                C10D_E_MISMATCH);
  EXPECT_MESSAGE("ranks differ in call");
  EXPECT_MESSAGE(self->argument[0] == 'k'   ? "the kind of norm is C10D_NORM_MAX"
                 : self->argument[0] == 'm' ? "max_norm is 0.25"
                                            : "the collective is sharded_norm");
  c10d_group_destroy(self->group);
  self->group = NULL;
  drop_tensor(norm);
  drop_tensor(tensor);
}
