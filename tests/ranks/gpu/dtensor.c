/* What only a GPU adds to distributed tensors: graphs and addresses. */
#include "ranks/gpu/tools.h"

/* Each rank's column of a 2 x size tensor, which does not lie in one piece. */
CASE(gpu_graph_of_a_redistribution) {
  c10d_shape shape = {2, {2, (size_t)self->size}};
  c10d_dtensor column, whole;
  enter_gpu(self);
  EXPECT_OK(c10d_dtensor_wrap(self->group, put_tensor(self, (float[]){0, 0}, 2, C10D_FLOAT32),
                              shape, c10d_placement_shard(1), &column));
  EXPECT_OK(c10d_dtensor_alloc(self->group, shape, C10D_FLOAT32, self->device,
                               c10d_placement_replicate(), &whole));
  EXPECT_OK(c10d_dtensor_redistribute(&whole, &column, NULL));
  EXPECT_OK(c10d_group_sync(self->group));
  CUstream stream = new_stream();
  begin_capture(stream);
  EXPECT_OK(c10d_dtensor_add(&column, &column, &column, stream));
  EXPECT_OK(c10d_dtensor_redistribute(&whole, &column, &(c10d_call){.stream = stream}));
  CUgraphExec graph = end_capture(stream);
  for (int round = 1; round <= 2; round++) {
    float own[] = {(float)(round * self->rank), (float)(round * (self->size + self->rank))};
    EXPECT_OK(c10d_tensor_copy(column.local, c10d_tensor_wrap(own, 2, C10D_FLOAT32, C10D_CPU)));
    replay(graph, stream);
    for (int i = 0; i < 2 * self->size; i++)
      EXPECT(peek_float(slice_tensor(whole.local, (size_t)i, 1)) == (float)(2 * round * i));
  }
  EXPECT_CUDA(extra.cuGraphExecDestroy(graph));
  EXPECT_OK(CUDA(cuStreamDestroy, stream));
  drop_tensor(column.local);
  drop_tensor(whole.local);
  gpu_leave();
}

static void refuse_misplaced_memory(const struct rank *self) {
  c10d_dtensor good, bad;
  EXPECT_OK(c10d_dtensor_wrap(self->group, put_float(self, 1), (c10d_shape){0},
                              c10d_placement_replicate(), &good));
  bad = good;
  bad.local.data = &(float){1};
  EXPECT_ERROR(c10d_dtensor_redistribute(&good, &bad, NULL), C10D_E_ARGUMENT, "host memory");
  EXPECT_ERROR(c10d_dtensor_add(&bad, &good, &good, NULL), C10D_E_ARGUMENT,
               "`out` is given as cuda");
  bad = good;
  bad.placement = c10d_placement_partial(C10D_PREMUL_SUM(good.local));
  EXPECT_ERROR(c10d_dtensor_redistribute(&good, &bad, NULL), C10D_E_ARGUMENT,
               "the CUDA factor lies inside the output");
  bad = c10d_dtensor_plain(c10d_tensor_wrap(&(float){1}, 1, C10D_FLOAT32, C10D_CPU), good.shape);
  c10d_dtensor both[] = {good, bad};
  EXPECT_ERROR(c10d_dtensor_redistribute_many(both, both, 2, NULL), C10D_E_TYPE,
               "pair 1: it is on cpu");
  EXPECT(take_float(self, good.local) == 1);
}

/* The first pair would write the factor before the second reads it. */
static void refuse_a_factor_inside_another_output(const struct rank *self) {
  c10d_dtensor outs[2], ins[2];
  for (int i = 0; i < 2; i++) {
    EXPECT_OK(c10d_dtensor_wrap(self->group, put_float(self, 2), (c10d_shape){0},
                                c10d_placement_replicate(), &outs[i]));
    ins[i] = outs[i];
    ins[i].local = put_float(self, 5);
  }
  for (int side = 0; side < 2; side++) {
    c10d_dtensor *partial = side ? &outs[1] : &ins[1];
    partial->placement = c10d_placement_partial(C10D_PREMUL_SUM(outs[0].local));
    EXPECT_ERROR(c10d_dtensor_redistribute_many(outs, ins, 2, NULL), C10D_E_ARGUMENT,
                 "factor of pair 1 lies inside the output of pair 0");
    partial->placement = c10d_placement_replicate();
  }
  for (int i = 0; i < 2; i++) {
    EXPECT(take_float(self, outs[i].local) == 2);
    drop_tensor(ins[i].local);
  }
}

CASE(gpu_dtensors_refuse_bad_addresses) {
  refuse_misplaced_memory(self);
  refuse_a_factor_inside_another_output(self);
}
