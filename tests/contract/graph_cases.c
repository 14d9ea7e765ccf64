/* Stream capture and graphs, with and without NCCL. */
#include "contract.h"

#include "device/driver_forms.h"

#include <pthread.h>

static void begin_capture(CUstream stream) {
  SUCCEEDS(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
}

static CUstreamCaptureStatus status_of(CUstream stream) {
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  SUCCEEDS(cuStreamIsCapturing(stream, &status));
  return status;
}

static void expect_spoiled(CUstream stream, CUresult expected) {
  CUgraph graph = NULL;
  EXPECT_EQUAL(cuStreamEndCapture(stream, &graph), expected);
  EXPECT(graph == NULL);
  EXPECT_EQUAL(status_of(stream), CU_STREAM_CAPTURE_STATUS_NONE);
}

static void order_streams(CUstream earlier, CUstream later) {
  CUevent event = record_event(earlier);
  SUCCEEDS(cuStreamWaitEvent(later, event, 0));
  SUCCEEDS(cuEventDestroy(event));
}

static void copy_integer(int *to, const int *from, CUstream stream) {
  SUCCEEDS(cuMemcpyAsync((uintptr_t)to, (uintptr_t)from, sizeof *to, stream));
}

static void captured_work_runs_on_each_launch_and_not_before(void) {
  use_gpu();
  CUstream stream = new_stream(), side = new_stream();
  int *data = device_integers(3, 1);
  begin_capture(stream);
  order_streams(stream, side);
  EXPECT_EQUAL(status_of(side), CU_STREAM_CAPTURE_STATUS_ACTIVE);
  copy_integer(&data[2], &data[1], side);
  order_streams(side, stream);
  copy_integer(&data[1], &data[0], stream);
  CUgraphExec graph = end_capture(stream);
  EXPECT_EQUAL(status_of(side), CU_STREAM_CAPTURE_STATUS_NONE);
  EXPECT_INTEGERS(data, 3, 1, 1);
  SUCCEEDS(cuGraphLaunch(graph, stream));
  EXPECT_INTEGERS(&data[1], 2, 1, 1);
  SUCCEEDS(cuGraphLaunch(graph, side));
  SUCCEEDS(cuGraphExecDestroy(graph)); /* the launch goes on */
  EXPECT_INTEGERS(data, 3, 1, 0);
  free_device(data);
  SUCCEEDS(cuStreamDestroy(stream));
  SUCCEEDS(cuStreamDestroy(side));
}

static void a_side_stream_must_be_joined_back(void) {
  use_gpu();
  CUstream stream = new_stream(), side = new_stream();
  int *data = device_integers(2, 0);
  begin_capture(stream);
  order_streams(stream, side);
  copy_integer(&data[0], &data[1], side);
  expect_spoiled(stream, CUDA_ERROR_STREAM_CAPTURE_UNJOINED);
  free_device(data);
  SUCCEEDS(cuStreamDestroy(stream));
  SUCCEEDS(cuStreamDestroy(side));
}

static void waiting_and_allocating_spoil_a_capture(void) {
  CUdeviceptr address = 0;
  use_gpu();
  CUstream stream = new_stream();
  begin_capture(stream);
  EXPECT_EQUAL(cuStreamSynchronize(stream), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  EXPECT_EQUAL(status_of(stream), CU_STREAM_CAPTURE_STATUS_INVALIDATED);
  expect_spoiled(stream, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  begin_capture(stream);
  EXPECT_EQUAL(cuMemAlloc(&address, 1), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  expect_spoiled(stream, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  SUCCEEDS(cuStreamDestroy(stream));
}

static void events_do_not_cross_a_capture_boundary(void) {
  static atomic_bool gate;
  CUgraph graph = NULL;
  use_gpu();
  CUstream stream = new_stream(), other = new_stream();
  SUCCEEDS(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
  CUevent inside = record_event(stream);
  EXPECT_EQUAL(cuEventQuery(inside), CUDA_ERROR_CAPTURED_EVENT);
  if (cuStreamEndCapture(stream, &graph) == CUDA_SUCCESS) /* CUDA does not say which */
    SUCCEEDS(cuGraphDestroy(graph));

  close_gate(other, &gate);
  CUevent outside = record_event(other);
  begin_capture(stream);
  EXPECT_EQUAL(cuStreamWaitEvent(stream, outside, 0), CUDA_ERROR_STREAM_CAPTURE_ISOLATION);
  expect_spoiled(stream, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  gate = true;
  SUCCEEDS(cuStreamSynchronize(other));
  SUCCEEDS(cuEventDestroy(inside));
  SUCCEEDS(cuEventDestroy(outside));
  SUCCEEDS(cuStreamDestroy(stream));
  SUCCEEDS(cuStreamDestroy(other));
}

static void the_legacy_stream_is_barred_beside_a_blocking_capture(void) {
  CUstream blocking = NULL;
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  use_gpu();
  int *data = device_integers(1, 0);
  SUCCEEDS(cuStreamCreate(&blocking, CU_STREAM_DEFAULT));
  begin_capture(blocking);
  EXPECT_EQUAL(cuStreamIsCapturing(NULL, &status), CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
  EXPECT_EQUAL(status_of(blocking), CU_STREAM_CAPTURE_STATUS_ACTIVE);
  EXPECT_EQUAL(cuMemsetD8Async((uintptr_t)data, 0, 1, NULL), CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
  expect_spoiled(blocking, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  free_device(data);
  SUCCEEDS(cuStreamDestroy(blocking));
}

struct watchdog {
  CUstreamCaptureMode mode;
  CUevent event;
  CUresult result;
};

static void *query_event(void *data) {
  struct watchdog *watch = data;
  use_gpu();
  SUCCEEDS(cuThreadExchangeStreamCaptureMode(&watch->mode));
  EXPECT_EQUAL(watch->mode, CU_STREAM_CAPTURE_MODE_GLOBAL);
  watch->result = cuEventQuery(watch->event);
  return NULL;
}

static CUresult query_from_another_thread(CUevent event, CUstreamCaptureMode mode) {
  struct watchdog watch = {mode, event, CUDA_SUCCESS};
  pthread_t thread;
  SUCCEEDS(pthread_create(&thread, NULL, query_event, &watch));
  SUCCEEDS(pthread_join(thread, NULL));
  return watch.result;
}

static void a_global_capture_binds_other_threads_unless_they_relax(void) {
  use_gpu();
  CUstream stream = new_stream(), other = new_stream();
  CUevent event = record_event(other);
  SUCCEEDS(cuEventSynchronize(event));
  begin_capture(stream);
  SUCCEEDS(query_from_another_thread(event, CU_STREAM_CAPTURE_MODE_RELAXED));
  SUCCEEDS(query_from_another_thread(event, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
  EXPECT_EQUAL(query_from_another_thread(event, CU_STREAM_CAPTURE_MODE_GLOBAL),
               CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  expect_spoiled(stream, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  SUCCEEDS(cuEventDestroy(event));
  SUCCEEDS(cuStreamDestroy(stream));
  SUCCEEDS(cuStreamDestroy(other));
}

static void a_graph_can_allocate_its_own_scratch(void) {
  use_gpu();
  CUstream stream = new_stream();
  int *data = device_integers(1, 0);
  begin_capture(stream);
  fill_through_scratch(data, 2, stream);
  CUgraphExec graph = end_capture(stream);
  SUCCEEDS(cuGraphLaunch(graph, stream));
  SUCCEEDS(cuGraphLaunch(graph, stream));
  EXPECT_INTEGERS(data, 1, 0x02020202, 0);
  SUCCEEDS(cuGraphExecDestroy(graph));
  free_device(data);
  SUCCEEDS(cuStreamDestroy(stream));
}

static void raise_flag(void *flag) {
  *(atomic_bool *)flag = true;
}

static void a_user_object_lives_as_long_as_the_executable_graph(void) {
  static atomic_bool destroyed;
  CUuserObject object = NULL;
  CUgraph graph = NULL;
  CUgraphExec executable = NULL;
  use_gpu();
  CUstream stream = new_stream();
  begin_capture(stream);
  SUCCEEDS(cuStreamEndCapture(stream, &graph));
  SUCCEEDS(
      cuUserObjectCreate(&object, &destroyed, raise_flag, 1, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC));
  SUCCEEDS(cuGraphRetainUserObject(graph, object, 1, CU_GRAPH_USER_OBJECT_MOVE));
  SUCCEEDS(cuGraphInstantiateWithFlags(&executable, graph, 0));
  SUCCEEDS(cuGraphDestroy(graph));
  sleep_ms(LONG_ENOUGH_TO_RUN_MS);
  EXPECT(!destroyed);
  SUCCEEDS(cuGraphExecDestroy(executable));
  while (!destroyed)
    sleep_ms(1);
  SUCCEEDS(cuStreamDestroy(stream));
}

static void premultiply_and_sum(ncclComm_t communicator, int *to, const int *from, int *factor,
                                ncclScalarResidence_t residence, CUstream stream) {
  ncclRedOp_t op = ncclSum;
  SUCCEEDS(ncclRedOpCreatePreMulSum(&op, factor, ncclInt32, residence, communicator));
  SUCCEEDS(settle(communicator, ncclAllReduce(from, to, 1, ncclInt32, op, communicator, stream)));
  SUCCEEDS(ncclRedOpDestroy(op, communicator));
}

static void a_replay_rereads_a_device_factor_but_not_a_host_factor(void) {
  ncclComm_t communicator = open_communicator();
  CUstream stream = new_stream();
  int *numbers = device_integers(3, 1), *sums = device_integers(2, 0);
  int host_factor = 2, *device_factor = &numbers[1];
  premultiply_and_sum(communicator, sums, numbers, device_factor, ncclScalarDevice, stream);
  begin_capture(stream);
  premultiply_and_sum(communicator, &sums[0], numbers, &host_factor, ncclScalarHostImmediate,
                      stream);
  premultiply_and_sum(communicator, &sums[1], numbers, device_factor, ncclScalarDevice, stream);
  CUgraphExec graph = end_capture(stream);
  SUCCEEDS(cuGraphLaunch(graph, stream));
  EXPECT_INTEGERS(sums, 2, 4, 0);
  host_factor = 3;
  copy_integer(device_factor, &numbers[2], stream);
  SUCCEEDS(cuGraphLaunch(graph, stream));
  EXPECT_INTEGERS(sums, 2, 4, 2);
  SUCCEEDS(cuGraphExecDestroy(graph));
  close_communicator(communicator);
  free_device(numbers);
  free_device(sums);
  SUCCEEDS(cuStreamDestroy(stream));
}

static atomic_bool aborted;

static void *abort_communicator(void *communicator) {
  use_gpu();
  SUCCEEDS(ncclCommAbort(communicator));
  aborted = true;
  return NULL;
}

static void an_abort_waits_until_the_graph_is_destroyed(void) {
  ncclComm_t communicator = open_communicator();
  CUstream stream = new_stream();
  int *data = device_integers(1, 0);
  pthread_t thread;
  SUCCEEDS(sum_float(communicator, data));
  SUCCEEDS(cuCtxSynchronize());
  begin_capture(stream);
  premultiply_and_sum(communicator, data, data, &(int){1}, ncclScalarHostImmediate, stream);
  CUgraphExec graph = end_capture(stream);
  meet_ranks();
  SUCCEEDS(pthread_create(&thread, NULL, abort_communicator, communicator));
  sleep_ms(4 * LONG_ENOUGH_TO_RUN_MS);
  EXPECT(!aborted);
  SUCCEEDS(cuGraphExecDestroy(graph));
  SUCCEEDS(pthread_join(thread, NULL));
  free_device(data);
  SUCCEEDS(cuStreamDestroy(stream));
}

static atomic_int leaf_runs;

static void count_slowly(void *unused) {
  (void)unused;
  sleep_ms(LONG_ENOUGH_TO_RUN_MS);
  leaf_runs++;
}

static CUgraphNode last_node(CUstream stream, CUgraph *graph) {
  CUstreamCaptureStatus status;
  const CUgraphNode *nodes = NULL;
  size_t count = 0;
  SUCCEEDS(cuStreamGetCaptureInfo_v2(stream, &status, NULL, graph, &nodes, &count));
  EXPECT_EQUAL(count, 1);
  return nodes[0];
}

/* It need not be joined back, and a launch ends only after it. */
static void a_node_can_be_added_to_a_capture_and_moved_to_its_end(void) {
  static atomic_bool gate;
  CUgraph graph = NULL;
  CUgraphNode leaf = NULL;
  use_gpu();
  CUstream stream = new_stream();
  int *data = device_integers(2, 1);
  begin_capture(stream);
  copy_integer(&data[1], &data[0], stream);
  CUgraphNode first = last_node(stream, &graph);
  SUCCEEDS(
      cuGraphAddHostNode(&leaf, graph, &first, 1, &(CUDA_HOST_NODE_PARAMS){count_slowly, NULL}));
  close_gate(stream, &gate);
  CUgraphNode last = last_node(stream, &graph);
  SUCCEEDS(cuGraphRemoveDependencies(graph, &first, &leaf, 1));
  SUCCEEDS(cuGraphAddDependencies(graph, &last, &leaf, 1));
  CUgraphExec executable = end_capture(stream);
  SUCCEEDS(cuGraphLaunch(executable, stream));
  sleep_ms(3 * LONG_ENOUGH_TO_RUN_MS);
  EXPECT_EQUAL(leaf_runs, 0);
  gate = true;
  SUCCEEDS(cuStreamSynchronize(stream));
  EXPECT_EQUAL(leaf_runs, 1);
  SUCCEEDS(cuGraphExecDestroy(executable));
  free_device(data);
  SUCCEEDS(cuStreamDestroy(stream));
}

const struct contract_case graph_cases[] = {
    CASE(captured_work_runs_on_each_launch_and_not_before, 1),
    CASE(a_side_stream_must_be_joined_back, 1),
    CASE(waiting_and_allocating_spoil_a_capture, 1),
    CASE(events_do_not_cross_a_capture_boundary, 1),
    CASE(the_legacy_stream_is_barred_beside_a_blocking_capture, 1),
    CASE(a_global_capture_binds_other_threads_unless_they_relax, 1),
    CASE(a_graph_can_allocate_its_own_scratch, 1),
    CASE(a_user_object_lives_as_long_as_the_executable_graph, 1),
    CASE(a_node_can_be_added_to_a_capture_and_moved_to_its_end, 1),
    CASE(a_replay_rereads_a_device_factor_but_not_a_host_factor, 2),
    CASE(an_abort_waits_until_the_graph_is_destroyed, 2),
    {0},
};
