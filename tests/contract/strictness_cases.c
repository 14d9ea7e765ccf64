/* What the simulator does beyond the real libraries: it stops mistakes that they would let hang or
 * corrupt, and misbehaves on request. Needs two simulated GPUs. */
#include "contract.h"

#include "counters.h"

#include <pthread.h>
#include <stdlib.h>

static void *device_float(void) {
  return device_copy_of(&(float){1}, sizeof(float));
}

static void leaked_memory(void) {
  use_gpu();
  device_float();
}

static void leaked_stream(void) {
  use_gpu();
  new_stream();
}

static void leaked_communicator(void) {
  open_communicator();
}

static void leaked_op(void) {
  ncclComm_t communicator = open_communicator();
  ncclRedOp_t op = ncclSum;
  ncclRedOpCreatePreMulSum(&op, &(float){2}, ncclFloat32, ncclScalarHostImmediate, communicator);
  close_communicator(communicator);
}

static void destroyed_stream(void) {
  use_gpu();
  CUstream stream = new_stream();
  cuStreamDestroy(stream);
  cuStreamSynchronize(stream);
}

static void host_buffer(void) {
  sum_float(open_communicator(), &(float){1});
  cuCtxSynchronize();
}

static void short_buffer(void) {
  ncclComm_t communicator = open_communicator();
  sum_float(communicator, device_copy_of(&(char){1}, 1));
  cuCtxSynchronize();
}

static void buffer_on_another_gpu(void) {
  use_first_gpu();
  void *data = device_float();
  sum_float(open_communicator(), data);
  cuCtxSynchronize();
}

static void host_factor_passed_as_a_device_factor(void) {
  ncclComm_t communicator = open_communicator();
  ncclRedOp_t op = ncclSum;
  void *data = device_float();
  ncclRedOpCreatePreMulSum(&op, &(float){2}, ncclFloat32, ncclScalarDevice, communicator);
  ncclAllReduce(data, data, 1, ncclFloat32, op, communicator, NULL);
  cuCtxSynchronize();
}

static void per_thread_stream_on_a_nonblocking_communicator(void) {
  ncclComm_t communicator = open_communicator();
  void *data = device_float();
  ncclAllReduce(data, data, 1, ncclFloat32, ncclSum, communicator, CU_STREAM_PER_THREAD);
}

static void destroy_without_finalize(void) {
  ncclCommDestroy(open_communicator());
}

static void use_after_abort(void) {
  ncclComm_t communicator = open_communicator();
  ncclCommAbort(communicator);
  sum_float(communicator, NULL);
}

static void work_runs_late(void) {
  setenv("SIMULATED_LATENESS_US", "300000", 1);
  use_gpu();
  CUstream stream = new_stream();
  void *data = device_float();
  SUCCEEDS(cuMemcpyAsync((uintptr_t)data, (uintptr_t) & (float){2}, sizeof(float), stream));
  EXPECT_EQUAL(cuStreamQuery(stream), CUDA_ERROR_NOT_READY);
  free_device(data);
  SUCCEEDS(cuStreamDestroy(stream));
}

static void the_chosen_call_fails(void) {
  CUdeviceptr address = 0;
  setenv("SIMULATED_FAILURE", "cuMemAlloc:2", 1);
  use_gpu();
  free_device(device_float());
  EXPECT_EQUAL(cuMemAlloc(&address, 1), CUDA_ERROR_UNKNOWN);
  free_device(device_float());
}

static void a_failed_kernel_raises_an_asynchronous_error(void) {
  setenv("SIMULATED_FAILURE", "kernel:1", 1);
  ncclComm_t communicator = open_communicator();
  void *data = device_float();
  ncclResult_t state = sum_float(communicator, data);
  while (state == ncclSuccess)
    state = settle(communicator, ncclInProgress);
  EXPECT_EQUAL(state, ncclRemoteError);
  EXPECT_EQUAL(cuStreamQuery(NULL), CUDA_ERROR_NOT_READY);
  SUCCEEDS(ncclCommAbort(communicator));
  free_device(data);
}

static void expect_hang(ncclComm_t communicator) {
  sleep_ms(100);
  EXPECT_EQUAL(cuStreamQuery(NULL), CUDA_ERROR_NOT_READY);
  meet_ranks();
  SUCCEEDS(ncclCommAbort(communicator));
}

static void different_calls_hang(void) {
  ncclComm_t communicator = open_communicator();
  void *data = device_float();
  ncclRedOp_t op = this_rank == 0 ? ncclSum : ncclMax;
  SUCCEEDS(settle(communicator, ncclAllReduce(data, data, 1, ncclFloat32, op, communicator, NULL)));
  expect_hang(communicator);
  free_device(data);
}

static void differently_grouped_calls_hang(void) {
  ncclComm_t communicator = open_communicator();
  int *data = device_integers(2, 0);
  if (this_rank == 0)
    SUCCEEDS(ncclGroupStart());
  SUCCEEDS(sum_float(communicator, &data[0]));
  SUCCEEDS(sum_float(communicator, &data[1]));
  if (this_rank == 0)
    SUCCEEDS(settle(communicator, ncclGroupEnd()));
  expect_hang(communicator);
  free_device(data);
}

/* Rank 0 sends `sent` integers, and rank 1 receives one. */
static void pass_message(ncclComm_t communicator, int *data, size_t sent) {
  SUCCEEDS(settle(communicator, this_rank == 0
                                    ? ncclSend(data, sent, ncclInt32, 1, communicator, NULL)
                                    : ncclRecv(data, 1, ncclInt32, 0, communicator, NULL)));
}

static void a_send_waits_for_its_receive(void) {
  ncclComm_t communicator = open_communicator();
  int *data = device_integers(1, 0);
  pass_message(communicator, data, 1);
  SUCCEEDS(cuCtxSynchronize());
  if (this_rank == 0) {
    pass_message(communicator, data, 0);
    expect_hang(communicator);
  } else {
    meet_ranks();
    SUCCEEDS(ncclCommAbort(communicator));
  }
  free_device(data);
}

static void message_of_another_length(void) {
  ncclComm_t communicator = open_communicator();
  pass_message(communicator, device_integers(2, 0), 2);
  cuCtxSynchronize();
  meet_ranks();
}

static void allgather_from_the_wrong_block(void) {
  ncclComm_t communicator = open_communicator();
  int *data = device_integers(2, 0);
  ncclAllGather(data + 1 - this_rank, data, 1, ncclInt32, communicator, NULL);
}

static void dependent_calls_in_a_group(void) {
  ncclComm_t communicator = open_communicator();
  void *data = device_float();
  ncclGroupStart();
  sum_float(communicator, data);
  ncclSend(data, 1, ncclFloat32, 1 - this_rank, communicator, NULL);
}

static void group_left_open(void) {
  use_gpu();
  ncclGroupStart();
}

static void split_with_work_outstanding(void) {
  static atomic_bool gate;
  ncclComm_t communicator = open_communicator(), child = NULL;
  void *data = device_float();
  close_gate(NULL, &gate);
  sum_float(communicator, data);
  ncclCommSplit(communicator, 0, 0, &child, NULL);
}

static void capture_ended_while_in_progress(void) {
  setenv("SIMULATED_LATENESS_US", "200000", 1);
  ncclComm_t communicator = open_communicator();
  CUstream stream = new_stream();
  cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
  ncclResult_t started =
      ncclAllReduce(&stream, &stream, 1, ncclInt8, ncclSum, communicator, stream);
  end_capture(stream);
  settle(communicator, started);
}

static void use_before_a_stream_ordered_allocation(void) {
  static atomic_bool gate;
  CUdeviceptr address = 0;
  use_gpu();
  CUstream stream = new_stream();
  close_gate(stream, &gate);
  cuMemAllocAsync(&address, 1, stream);
  cuMemsetD8Async(address, 0, 1, NULL);
  cuStreamSynchronize(NULL);
}

static void call_cuda(void *unused) {
  (void)unused;
  cuStreamQuery(NULL);
}

static void cuda_call_in_a_host_function(void) {
  use_gpu();
  cuLaunchHostFunc(NULL, call_cuda, NULL);
  cuCtxSynchronize();
}

static void leaked_pinned_memory(void) {
  use_gpu();
  new_pinned(1);
}

static void one_rank_can_lack_nccl(void) {
  ncclResult_t (*get_version)(int *) = NULL;
  setenv("SIMULATED_RANK_WITHOUT_NCCL", "1", 1);
  setenv("RANK", this_rank ? "1" : "0", 1);
  EXPECT_EQUAL(find_function("ncclGetVersion", &get_version), this_rank == 0);
}

static uint64_t passes_of(const char *point) {
  uint64_t passes = 0;
  EXPECT(simulated_passes(point, &passes));
  return passes;
}

static void points_are_counted(void) {
  use_gpu();
  CUstream stream = new_stream();
  EXPECT_EQUAL(passes_of("host wait"), 0);
  free_device(device_float());
  EXPECT_EQUAL(passes_of("host wait"), 2);
  EXPECT_EQUAL(passes_of("allocation"), 2);
  EXPECT_EQUAL(passes_of("cuMemAlloc"), 1);
  EXPECT_EQUAL(passes_of("cuMemAllocAsync"), 0);
  SUCCEEDS(cuStreamDestroy(stream));
}

static void *sum_repeatedly(void *communicator) {
  use_gpu();
  CUstream stream = new_stream();
  int *data = device_integers(1, 1);
  for (int round = 0; round < 10; round++)
    SUCCEEDS(settle(communicator,
                    ncclAllReduce(data, data, 1, ncclInt32, ncclSum, communicator, stream)));
  EXPECT_INTEGERS(data, 1, 1 << 10, 0);
  free_device(data);
  SUCCEEDS(cuStreamDestroy(stream));
  return NULL;
}

/* NCCL does not promise this on one GPU, but c10d's tests of threads rely on it. */
static void communicators_run_side_by_side(void) {
  ncclComm_t first = open_communicator(), second = open_communicator();
  pthread_t thread;
  SUCCEEDS(pthread_create(&thread, NULL, sum_repeatedly, first));
  sum_repeatedly(second);
  SUCCEEDS(pthread_join(thread, NULL));
  close_communicator(first);
  close_communicator(second);
}

/* A real machine would need two NCCLs for this. */
static void mixed_versions_are_refused(void) {
  ncclComm_t communicator = NULL;
  setenv("SIMULATED_NCCL_VERSION", this_rank ? "22707" : "22809", 1);
  use_gpu();
  EXPECT_EQUAL(start_communicator(&communicator, share_id(), true), ncclInvalidUsage);
  EXPECT(strstr(ncclGetLastError(NULL), "Mismatched NCCL version"));
}

static void value_waits_on_two_streams(void) {
  use_gpu();
  uint32_t *word = new_pinned(sizeof *word);
  *word = 0;
  for (int i = 0; i < 2; i++)
    cuStreamWaitValue32(new_stream(), (uintptr_t)word, 1, CU_STREAM_WAIT_VALUE_GEQ);
  cuCtxSynchronize();
}

static void *abort_soon(void *communicator) {
  sleep_ms(LONG_ENOUGH_TO_RUN_MS);
  ncclCommAbort(communicator);
  return NULL;
}

static void abort_beside_a_blocked_call(void) {
  ncclComm_t communicator = NULL;
  pthread_t thread;
  use_gpu();
  SUCCEEDS(start_communicator(&communicator, share_id(), true));
  if (this_rank == 0 && pthread_create(&thread, NULL, abort_soon, communicator) == 0)
    sum_float(communicator, device_float());
  meet_ranks();
}

#define STOPPED(function, ranks, violation)                                                        \
  { #function, function, ranks, violation }

const struct contract_case strictness_cases[] = {
    STOPPED(leaked_memory, 1, "leaked 1 device allocation"),
    STOPPED(leaked_stream, 1, "leaked 1 stream"),
    STOPPED(leaked_communicator, 1, "leaked 1 communicator"),
    STOPPED(leaked_op, 1, "leaked a PreMulSum operator"),
    STOPPED(destroyed_stream, 1, "is not a stream"),
    STOPPED(host_buffer, 1, "is not device memory"),
    STOPPED(short_buffer, 1, "overrun their allocation"),
    STOPPED(buffer_on_another_gpu, 2, "is on GPU 0, not on GPU 1"),
    STOPPED(host_factor_passed_as_a_device_factor, 1, "is not device memory"),
    STOPPED(per_thread_stream_on_a_nonblocking_communicator, 2, "per-thread stream"),
    STOPPED(destroy_without_finalize, 1, "without ncclCommFinalize"),
    STOPPED(use_after_abort, 1, "is not a communicator"),
    STOPPED(message_of_another_length, 2, "8 bytes from rank 0 meets a receive of 4"),
    STOPPED(allgather_from_the_wrong_block, 2, "not as they would in place"),
    STOPPED(dependent_calls_in_a_group, 2, "overlap in one group"),
    STOPPED(group_left_open, 1, "leaked 1 open NCCL group"),
    STOPPED(split_with_work_outstanding, 2, "work outstanding"),
    STOPPED(capture_ended_while_in_progress, 2, "a capture began or ended"),
    STOPPED(use_before_a_stream_ordered_allocation, 1, "outside its life"),
    STOPPED(cuda_call_in_a_host_function, 1, "inside a host function"),
    STOPPED(leaked_pinned_memory, 1, "leaked 1 pinned allocation"),
    STOPPED(value_waits_on_two_streams, 1, "hardware queue"),
    STOPPED(abort_beside_a_blocked_call, 2, "another thread is using"),
    CASE(mixed_versions_are_refused, 2),
    CASE(differently_grouped_calls_hang, 2),
    CASE(a_send_waits_for_its_receive, 2),
    CASE(one_rank_can_lack_nccl, 2),
    CASE(points_are_counted, 1),
    CASE(communicators_run_side_by_side, 2),
    CASE(work_runs_late, 1),
    CASE(the_chosen_call_fails, 1),
    CASE(a_failed_kernel_raises_an_asynchronous_error, 2),
    CASE(different_calls_hang, 2),
    {0},
};
