/* Calls that are captured in CUDA graphs. */
#include "ranks/gpu/tools.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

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

/* The watchdog is still asking after the earlier calls' events, on the same stream. */
CASE(gpu_graph_capture_begins_behind_large_calls) {
  enter_gpu(self);
  CUstream stream = new_stream();
  size_t count = self->argument[0] ? strtoul(self->argument, NULL, 10) : 1 << 14;
  c10d_tensor large = put_garbage(self, count, C10D_INT32), one = put_float(self, 1);
  allreduce_on(self, stream, one, C10D_MAX);
  for (int i = 0; i < 100; i++)
    allreduce_on(self, stream, large, C10D_MAX);
  begin_capture(stream);
  allreduce_on(self, stream, one, C10D_SUM);
  sleep_ms(60);
  allreduce_on(self, stream, one, C10D_SUM);
  CUgraphExec graph = end_capture(stream);
  replay(graph, stream);
  EXPECT(take_float(self, one) == (float)(self->size * self->size));
  EXPECT_CUDA(extra.cuGraphExecDestroy(graph));
  EXPECT_OK(CUDA(cuStreamDestroy, stream));
  drop_tensor(large);
  gpu_leave();
}

static atomic_bool is_midway;

static void note_midway(void *unused) {
  (void)unused;
  is_midway = true;
}

/* Two calls, between which the last rank's replays stop at the gate. */
static CUgraphExec capture_around_gate(const struct rank *self, c10d_tensor tensor,
                                       c10d_call call) {
  allreduce_on(self, call.stream, tensor, C10D_MAX);
  begin_capture(call.stream);
  EXPECT_OK(c10d_allreduce(self->group, tensor, tensor, C10D_SUM, &call));
  is_midway = false;
  EXPECT_CUDA(extra.cuLaunchHostFunc(call.stream, note_midway, NULL));
  if (is_last(self))
    close_gate(call.stream);
  EXPECT_OK(c10d_allreduce(self->group, tensor, tensor, C10D_SUM, &call));
  CUgraphExec graph = end_capture(call.stream);
  EXPECT_OK(c10d_group_sync(self->group));
  return graph;
}

static void end_scene(CUgraphExec graph, CUstream stream, c10d_tensor tensor) {
  open_gate();
  EXPECT_OK(CUDA(cuStreamSynchronize, stream));
  EXPECT_CUDA(extra.cuGraphExecDestroy(graph));
  EXPECT_OK(CUDA(cuStreamDestroy, stream));
  drop_tensor(tensor);
  gpu_leave();
}

/* After good replays and a pause that outlasts the timeout, the last rank's replay stops "midway",
 * or is never launched. The others wait in CUDA. */
CASE(gpu_graph_replay_names_the_late_rank) {
  enter_gpu(self);
  CUstream stream = new_stream();
  c10d_tensor tensor = put_float(self, 0);
  CUgraphExec graph =
      capture_around_gate(self, tensor, (c10d_call){.stream = stream, .timeout_ms = 1000});
  bool midway = strcmp(self->argument, "midway") == 0;
  open_gate();
  for (int i = 0; i < 3; i++)
    replay(graph, stream);
  sleep_ms(midway ? 0 : 1200);
  EXPECT_OK(c10d_barrier(self->group, NULL));
  shut_gate();
  if (!is_last(self))
    replay(graph, stream);
  else if (midway)
    EXPECT_CUDA(extra.cuGraphLaunch(graph, stream));
  await_failure(self);
  char late[32];
  snprintf(late, sizeof late, "ms: rank %d (pid", self->size - 1);
  EXPECT_ERROR(c10d_group_sync(self->group), C10D_E_TIMEOUT, late);
  EXPECT_MESSAGE(midway ? "late, having reached 7 collectives"
                        : "replay of call 3 timed out after 1000");
  end_scene(graph, stream, tensor);
}

CASE(gpu_graph_replay_of_a_send_names_the_peer) {
  enter_gpu(self);
  c10d_call call = {.stream = new_stream(), .timeout_ms = 500};
  c10d_tensor tensor = put_float(self, 0);
  EXPECT_OK(c10d_group_bind(self->group, self->device));
  EXPECT_OK((self->rank ? c10d_recv : c10d_send)(self->group, tensor, !self->rank, 0, NULL));
  EXPECT_OK(c10d_group_sync(self->group));
  begin_capture(call.stream);
  EXPECT_OK((self->rank ? c10d_send : c10d_recv)(self->group, tensor, !self->rank, 0, &call));
  CUgraphExec graph = end_capture(call.stream);
  if (self->rank == 0)
    replay(graph, call.stream);
  await_failure(self);
  EXPECT_ERROR(c10d_group_sync(self->group), C10D_E_TIMEOUT, "ms: rank 1 (pid");
  end_scene(graph, call.stream, tensor);
}

static void *open_gate_later(void *unused) {
  sleep_ms(200);
  open_gate();
  return unused;
}

CASE(gpu_graph_sync_covers_a_replay_that_has_begun) {
  enter_gpu(self);
  CUstream stream = new_stream();
  c10d_tensor tensor = put_float(self, 1);
  CUgraphExec graph = capture_around_gate(self, tensor, (c10d_call){.stream = stream});
  pthread_t opener;
  EXPECT_CUDA(extra.cuGraphLaunch(graph, stream));
  while (!is_midway)
    sleep_ms(1);
  EXPECT_OK(c10d_barrier(self->group, NULL));
  EXPECT(pthread_create(&opener, NULL, open_gate_later, NULL) == 0);
  EXPECT_OK(c10d_group_sync(self->group));
  EXPECT(peek_float(tensor) == (float)(self->size * self->size));
  EXPECT(pthread_join(opener, NULL) == 0);
  end_scene(graph, stream, tensor);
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

/* NCCL cannot end a communicator before its graphs. With an argument, the group has failed. */
CASE(gpu_destroy_returns_while_a_graph_exists) {
  enter_gpu(self);
  CUstream stream = new_stream();
  c10d_tensor tensor = put_float(self, 1);
  EXPECT_OK(c10d_group_bind(self->group, self->device));
  begin_capture(stream);
  allreduce_on(self, stream, tensor, C10D_SUM);
  CUgraphExec graph = end_capture(stream);
  if (self->argument[0])
    c10d_group_abort(self->group);
  else
    replay(graph, stream);
  EXPECT_OK(c10d_group_destroy(self->group));
  self->group = NULL;
  EXPECT_CUDA(extra.cuGraphExecDestroy(graph));
  EXPECT_OK(CUDA(cuStreamDestroy, stream));
  drop_tensor(tensor);
  sleep_ms(300); /* the simulator then finds no leak only if the rest has been freed */
  gpu_leave();
}
