/* What the simulator does beyond the real libraries: it stops mistakes that they would let hang or
 * corrupt, and misbehaves on request. Needs two simulated GPUs. */
#include "contract.h"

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

static void different_calls_hang(void) {
  ncclComm_t communicator = open_communicator();
  void *data = device_float();
  ncclRedOp_t op = this_rank == 0 ? ncclSum : ncclMax;
  SUCCEEDS(settle(communicator, ncclAllReduce(data, data, 1, ncclFloat32, op, communicator, NULL)));
  sleep_ms(100);
  EXPECT_EQUAL(cuStreamQuery(NULL), CUDA_ERROR_NOT_READY);
  SUCCEEDS(ncclCommAbort(communicator));
  free_device(data);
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
    CASE(work_runs_late, 1),
    CASE(the_chosen_call_fails, 1),
    CASE(a_failed_kernel_raises_an_asynchronous_error, 2),
    CASE(different_calls_hang, 2),
    {0},
};
