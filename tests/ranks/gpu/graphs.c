/* Calls that are captured in CUDA graphs. */
#include "ranks/gpu/tools.h"

#include <signal.h>

struct scene {
  c10d_tensor factor, in, native, composite, received;
};

/* One of NCCL's reductions, a composite, and a ring of sends. */
static void make_calls(const struct rank *self, const struct scene *scene, CUstream stream) {
  c10d_call call = {.stream = stream};
  c10d_reduce_op op = C10D_PREMUL_SUM(scene->factor);
  c10d_tensor complex_in = {scene->in.data, 1, C10D_COMPLEX64, self->device};
  c10d_tensor complex_out = {scene->composite.data, 1, C10D_COMPLEX64, self->device};
  c10d_transfer send = {scene->native, (self->rank + 1) % self->size, 0};
  c10d_transfer receive = {scene->received, (self->rank + self->size - 1) % self->size, 0};
  EXPECT_OK(c10d_allreduce(self->group, scene->native, scene->in, op, &call));
  EXPECT_OK(c10d_allreduce(self->group, complex_out, complex_in, op, &call));
  EXPECT_OK(c10d_exchange(self->group, &send, 1, &receive, 1, &call));
}

/* The first calls are still pending while the capture runs, so the watchdog is busy beside it. */
static void check_replays(const struct rank *self, CUstream stream) {
  const float twos[] = {2, 2};
  c10d_tensor all[4];
  for (int i = 0; i < 4; i++)
    all[i] = put_tensor(self, twos, 2, C10D_FLOAT32);
  struct scene scene = {put_float(self, 1), all[0], all[1], all[2], all[3]};
  make_calls(self, &scene, stream);
  begin_capture(stream);
  make_calls(self, &scene, stream);
  sleep_ms(60);
  CUgraphExec graph = end_capture(stream);
  EXPECT_OK(c10d_group_sync(self->group));
  for (int factor = 3; factor <= 4; factor++) {
    EXPECT_OK(c10d_tensor_copy(
        scene.factor, c10d_tensor_wrap(&(float){(float)factor}, 1, C10D_FLOAT32, C10D_CPU)));
    replay(graph, stream);
    for (int i = 1; i < 4; i++)
      EXPECT(peek_float(all[i]) == (float)(2 * factor * self->size));
  }
  EXPECT_CUDA(extra.cuGraphExecDestroy(graph));
  make_calls(self, &scene, stream);
  EXPECT(take_float(self, scene.factor) == 4);
  for (int i = 0; i < 4; i++)
    drop_tensor(all[i]);
}

CASE(gpu_graph_replays_see_a_new_factor) {
  enter_gpu(self);
  CUstream stream = new_stream();
  check_replays(self, stream);
  check_replays(self, CU_STREAM_PER_THREAD);
  EXPECT_OK(CUDA(cuStreamDestroy, stream));
  gpu_leave();
}

/* A refusal leaves the capture good. */
static void expect_refused_in_capture(const struct rank *self, c10d_work **work, c10d_status status,
                                      const char *text) {
  c10d_tensor tensor = put_float(self, 1);
  CUstream stream = new_stream();
  begin_capture(stream);
  EXPECT_ERROR(c10d_allreduce(self->group, tensor, tensor, C10D_SUM,
                              &(c10d_call){.stream = stream, .work = work}),
               status, text);
  EXPECT_CUDA(extra.cuGraphExecDestroy(end_capture(stream)));
  EXPECT_OK(CUDA(cuStreamDestroy, stream));
  allreduce_on(self, NULL, tensor, C10D_SUM);
  EXPECT(take_float(self, tensor) == (float)self->size);
}

CASE(gpu_graph_needs_a_bound_group_and_no_work) {
  c10d_work *work;
  enter_gpu(self);
  expect_refused_in_capture(self, NULL, C10D_E_ARGUMENT, "c10d_group_bind");
  expect_refused_in_capture(self, &work, C10D_E_UNSUPPORTED, "no `work`");
  gpu_leave();
}

CASE_WITHOUT_GROUP(gpu_staging_cannot_be_captured) {
  create_group_with(self, "C10D_GPU_BACKEND", "staged");
  EXPECT_OK(c10d_group_bind(self->group, self->device));
  enter_gpu(self);
  expect_refused_in_capture(self, NULL, C10D_E_UNSUPPORTED, "needs NCCL");
  gpu_leave();
}

/* NCCL's abort does not return while the graph exists, and nothing of ours may wait for that. */
CASE(gpu_graph_replay_ends_when_a_rank_dies) {
  enter_gpu(self);
  CUstream stream = new_stream();
  c10d_tensor tensor = put_float(self, 1);
  allreduce_on(self, stream, tensor, C10D_SUM);
  begin_capture(stream);
  allreduce_on(self, stream, tensor, C10D_SUM);
  CUgraphExec graph = end_capture(stream);
  EXPECT_OK(c10d_group_sync(self->group));
  EXPECT_OK(c10d_barrier(self->group, NULL));
  if (is_last(self)) {
    sleep_ms(100);
    raise(SIGKILL);
  }
  replay(graph, stream);
  EXPECT_ERROR(c10d_group_sync(self->group), C10D_E_PEER, "was lost");
  EXPECT_CUDA(extra.cuGraphExecDestroy(graph));
  EXPECT_OK(CUDA(cuStreamDestroy, stream));
  drop_tensor(tensor);
  gpu_leave();
}

/* Rank 0 is inside c10d_group_free, which waits in CUDA for a replay that the other never joins. */
CASE(gpu_watchdog_acts_while_a_call_blocks_in_cuda) {
  enter_gpu(self);
  CUstream stream = new_stream();
  c10d_tensor tensor = put_float(self, 1), block;
  EXPECT_OK(c10d_group_alloc(self->group, 1, C10D_INT8, self->device, &block));
  begin_capture(stream);
  allreduce_on(self, stream, tensor, C10D_SUM);
  CUgraphExec graph = end_capture(stream);
  if (self->rank == 0)
    EXPECT_CUDA(extra.cuGraphLaunch(graph, stream));
  c10d_group_free(self->group, block);
  if (is_last(self)) {
    sleep_ms(100);
    c10d_group_abort(self->group);
  }
  EXPECT_STATUS(c10d_group_error(self->group), is_last(self) ? C10D_E_ABORTED : C10D_E_PEER);
  EXPECT_CUDA(extra.cuGraphExecDestroy(graph));
  EXPECT_OK(CUDA(cuStreamDestroy, stream));
  drop_tensor(tensor);
  gpu_leave();
}

/* NCCL cannot end a communicator before its graphs. */
CASE(gpu_destroy_returns_while_a_graph_exists) {
  enter_gpu(self);
  CUstream stream = new_stream();
  c10d_tensor tensor = put_float(self, 1);
  EXPECT_OK(c10d_group_bind(self->group, self->device));
  begin_capture(stream);
  allreduce_on(self, stream, tensor, C10D_SUM);
  CUgraphExec graph = end_capture(stream);
  c10d_group_abort(self->group);
  EXPECT_OK(c10d_group_destroy(self->group));
  self->group = NULL;
  EXPECT_CUDA(extra.cuGraphExecDestroy(graph));
  EXPECT_OK(CUDA(cuStreamDestroy, stream));
  drop_tensor(tensor);
  sleep_ms(300); /* the simulator then finds no leak only if the rest has been freed */
  gpu_leave();
}
