/* What only a GPU adds to the calls on lists: streams, graphs and addresses. */
#include "ranks/gpu/tools.h"

#include <math.h>

/* A step of training. Each rank has the gradients 3 and 4, and gets their weighted sums. */
struct training {
  c10d_tensor weight, inputs[2], gradients[2], sharded_norm, local_norm;
};

static void enqueue_step(const struct rank *self, const struct training *step, CUstream stream) {
  c10d_call call = {.stream = stream};
  EXPECT_OK(c10d_allreduce_many(self->group, step->gradients, step->inputs, 2,
                                C10D_PREMUL_SUM(step->weight), &call));
  EXPECT_OK(c10d_sharded_clip(self->group, step->sharded_norm, step->gradients, 2, C10D_NORM_MAX, 4,
                              &call));
  EXPECT_OK(c10d_foreach_mul(step->gradients, 2, C10D_FACTOR(step->weight), stream));
  EXPECT_OK(c10d_foreach_clip(step->local_norm, step->gradients, 2, C10D_NORM_2, 20, stream));
}

static void expect_near(c10d_tensor tensor, float expected) {
  float got = peek_float(tensor);
  EXPECT_THAT(fabsf(got / expected - 1) < 1e-5F, "%g is not %g", got, expected);
}

static void expect_step(const struct rank *self, const struct training *step, float weight) {
  expect_near(step->sharded_norm, 4 * weight * (float)self->size);
  expect_near(step->local_norm, 5 * weight);
  expect_near(step->gradients[0], 3 * fminf(weight, 4));
  expect_near(step->gradients[1], 4 * fminf(weight, 4));
}

static struct training start_training(const struct rank *self) {
  enter_gpu(self);
  return (struct training){put_float(self, 1),
                           {put_float(self, 3), put_float(self, 4)},
                           {put_float(self, 0), put_float(self, 0)},
                           put_float(self, 0),
                           put_float(self, 0)};
}

static void end_training(const struct rank *self, const struct training *step, CUstream stream) {
  EXPECT_OK(c10d_group_sync(self->group));
  EXPECT_OK(CUDA(cuStreamDestroy, stream));
  for (int i = 0; i < 2; i++) {
    drop_tensor(step->inputs[i]);
    drop_tensor(step->gradients[i]);
  }
  drop_tensor(step->weight);
  drop_tensor(step->sharded_norm);
  drop_tensor(step->local_norm);
  gpu_leave();
}

CASE(gpu_graph_of_a_step_clips_anew) {
  struct training step = start_training(self);
  CUstream stream = new_stream();
  enqueue_step(self, &step, stream);
  begin_capture(stream);
  enqueue_step(self, &step, stream);
  CUgraphExec graph = end_capture(stream);
  for (int weight = 2; weight <= 8; weight *= 4) {
    EXPECT_OK(c10d_tensor_copy(
        step.weight, c10d_tensor_wrap(&(float){(float)weight}, 1, C10D_FLOAT32, C10D_CPU)));
    replay(graph, stream);
    expect_step(self, &step, (float)weight);
  }
  EXPECT_CUDA(extra.cuGraphExecDestroy(graph));
  end_training(self, &step, stream);
}

/* A host that waited would hang at the gate. A call on another stream passes the held ones. */
CASE(gpu_lists_follow_their_own_streams) {
  struct training step = start_training(self);
  CUstream stream = new_stream(), other = new_stream();
  c10d_tensor three = put_float(self, 3), norm = put_float(self, 0);
  enqueue_step(self, &step, stream);
  EXPECT_OK(CUDA(cuStreamSynchronize, stream));
  close_gate(stream);
  enqueue_copy(step.weight, three, stream);
  enqueue_step(self, &step, stream);
  EXPECT_OK(c10d_foreach_norm(norm, step.inputs, 2, C10D_NORM_2, other));
  EXPECT_OK(CUDA(cuStreamSynchronize, other));
  EXPECT(peek_float(norm) == 5);
  expect_step(self, &step, 1);
  open_gate();
  EXPECT_OK(CUDA(cuStreamSynchronize, stream));
  expect_step(self, &step, 3);
  EXPECT_OK(CUDA(cuStreamDestroy, other));
  drop_tensor(three);
  drop_tensor(norm);
  end_training(self, &step, stream);
}

CASE(gpu_lists_refuse_wrong_addresses) {
  c10d_tensor good = put_float(self, 2), norm = put_float(self, 0);
  c10d_tensor host = c10d_tensor_wrap(&(float){1}, 1, C10D_FLOAT32, self->device);
  c10d_tensor list[] = {good, host};
  c10d_status wrong = C10D_E_ARGUMENT;
  EXPECT_ERROR(c10d_foreach_mul(list, 2, C10D_FACTOR(2), NULL), wrong, "tensor 1: it is given");
  EXPECT_ERROR(c10d_foreach_mul(list, 1, C10D_FACTOR(host), NULL), wrong, "the factor is given");
  EXPECT_ERROR(c10d_foreach_div(list, 1, C10D_FACTOR(good), NULL), wrong, "lies inside tensor 0");
  EXPECT_ERROR(c10d_foreach_clip(host, list, 1, C10D_NORM_2, 1, NULL), wrong, "`norm` is given");
  for (int bound = 0; bound < 2; bound++) {
    EXPECT_ERROR(c10d_sharded_clip(self->group, norm, list, 2, C10D_NORM_2, 1, NULL), wrong,
                 "tensor 1: it is given");
    EXPECT_OK(c10d_sharded_norm(self->group, norm, list, 1, C10D_NORM_MAX, NULL));
  }
  EXPECT(take_float(self, good) == 2 && take_float(self, norm) == 2);
}

/* ---- On the simulator only. ---- */
CASE(gpu_a_long_list_takes_few_launches_and_no_wait) {
  enum { COUNT = 1000 };
  static float ones[COUNT];
  static c10d_tensor list[COUNT];
  for (size_t i = 0; i < COUNT; i++)
    ones[i] = 1;
  c10d_tensor whole = put_tensor(self, ones, COUNT, C10D_FLOAT32), norm = put_float(self, 0);
  for (size_t i = 0; i < COUNT; i++)
    list[i] = slice_tensor(whole, i, 1);
  EXPECT_OK(c10d_group_bind(self->group, self->device));
  uint64_t launches = passes("launch"), waits = passes("host wait");
  EXPECT_OK(c10d_foreach_mul(list, COUNT, C10D_FACTOR(8), NULL));
  EXPECT(passes("launch") == launches + 4);
  EXPECT_OK(c10d_foreach_clip(norm, list, COUNT, C10D_NORM_MAX, 4, NULL));
  EXPECT(passes("launch") == launches + 14);
  EXPECT_OK(c10d_sharded_clip(self->group, norm, list, COUNT, C10D_NORM_MAX, 2, NULL));
  EXPECT(passes("launch") == launches + 24 && passes("host wait") == waits);
  take_tensor(self, whole, ones);
  for (size_t i = 0; i < COUNT; i++)
    EXPECT(fabsf(ones[i] - 2) < 1e-5F);
  drop_tensor(norm);
}

/* A local call may be the process's first use of the kernels, even within a capture. */
CASE(gpu_first_list_call_can_be_captured) {
  enter_gpu(self);
  CUstream stream = new_stream();
  c10d_tensor tensor = put_float(self, -2), norm = put_float(self, 0);
  begin_capture(stream);
  EXPECT_OK(c10d_foreach_norm(norm, &tensor, 1, C10D_NORM_2, stream));
  CUgraphExec graph = end_capture(stream);
  replay(graph, stream);
  EXPECT(take_float(self, norm) == 2);
  EXPECT_CUDA(extra.cuGraphExecDestroy(graph));
  EXPECT_OK(CUDA(cuStreamDestroy, stream));
  drop_tensor(tensor);
  gpu_leave();
}
