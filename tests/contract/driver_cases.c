/* Contexts, memory, streams and events. */
#include "contract.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

static atomic_bool gate;

static void calls_need_initialization_and_a_context(void) {
  int count = 0;
  CUdeviceptr address = 0;
  CUdevice device = 0;
  EXPECT_EQUAL(cuDeviceGetCount(&count), CUDA_ERROR_NOT_INITIALIZED);
  SUCCEEDS(cuInit(0));
  SUCCEEDS(cuDeviceGetCount(&count));
  EXPECT_EQUAL(cuDeviceGet(&device, count), CUDA_ERROR_INVALID_DEVICE);
  EXPECT_EQUAL(cuMemAlloc(&address, 8), CUDA_ERROR_INVALID_CONTEXT);
}

static void popping_a_context_restores_the_one_before(void) {
  CUcontext primary = NULL;
  CUcontext current = NULL;
  SUCCEEDS(cuInit(0));
  SUCCEEDS(cuDevicePrimaryCtxRetain(&primary, 0));
  SUCCEEDS(cuCtxPushCurrent(primary));
  SUCCEEDS(cuCtxGetCurrent(&current));
  EXPECT(current == primary);
  SUCCEEDS(cuStreamGetCtx(NULL, &current));
  EXPECT(current == primary);
  SUCCEEDS(cuCtxPopCurrent(&current));
  SUCCEEDS(cuCtxGetCurrent(&current));
  EXPECT(current == NULL);
}

static void impossible_allocations_are_refused(void) {
  CUdeviceptr address = 0;
  const char *name = NULL;
  use_gpu();
  EXPECT_EQUAL(cuMemAlloc(&address, 0), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQUAL(cuMemAlloc(&address, (size_t)1 << 44), CUDA_ERROR_OUT_OF_MEMORY);
  SUCCEEDS(cuGetErrorName(CUDA_ERROR_OUT_OF_MEMORY, &name));
  EXPECT(strcmp(name, "CUDA_ERROR_OUT_OF_MEMORY") == 0);
}

static void pass_on_fault(int signal_number) {
  (void)signal_number;
  _exit(EXIT_SUCCESS);
}

static void the_host_faults_on_device_memory(void) {
  use_gpu();
  volatile int *data = device_copy_of(&(int){1}, sizeof(int));
  (void)signal(SIGSEGV, pass_on_fault);
  (void)signal(SIGBUS, pass_on_fault);
  (void)*data;
  EXPECT(!"the read faults");
}

static void events_order_streams(void) {
  use_gpu();
  CUstream first = new_stream();
  CUstream second = new_stream();
  close_gate(first, &gate);
  CUevent event = record_event(first);
  SUCCEEDS(cuStreamWaitEvent(second, event, 0));
  CUevent after = record_event(second);
  sleep_ms(LONG_ENOUGH_TO_RUN_MS);
  EXPECT_EQUAL(cuEventQuery(event), CUDA_ERROR_NOT_READY);
  EXPECT_EQUAL(cuEventQuery(after), CUDA_ERROR_NOT_READY);
  EXPECT_EQUAL(cuStreamQuery(first), CUDA_ERROR_NOT_READY);
  SUCCEEDS(cuStreamDestroy(first)); /* its work and its events live on */
  gate = true;
  SUCCEEDS(cuEventSynchronize(after));
  SUCCEEDS(cuEventQuery(event));
  SUCCEEDS(cuEventDestroy(event));
  SUCCEEDS(cuEventDestroy(after));
  SUCCEEDS(cuStreamDestroy(second));
}

static void an_event_that_was_never_recorded_is_complete(void) {
  CUevent event = NULL;
  use_gpu();
  SUCCEEDS(cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
  SUCCEEDS(cuEventQuery(event));
  SUCCEEDS(cuEventDestroy(event));
}

static void the_default_stream_holds_back_only_blocking_streams(void) {
  use_gpu();
  CUstream independent = new_stream();
  CUstream blocking = NULL;
  SUCCEEDS(cuStreamCreate(&blocking, CU_STREAM_DEFAULT));
  close_gate(NULL, &gate);
  CUevent passes = record_event(independent);
  CUevent held = record_event(blocking);
  SUCCEEDS(cuEventSynchronize(passes));
  sleep_ms(LONG_ENOUGH_TO_RUN_MS);
  EXPECT_EQUAL(cuEventQuery(held), CUDA_ERROR_NOT_READY);
  gate = true;
  SUCCEEDS(cuEventSynchronize(held));
  SUCCEEDS(cuEventDestroy(passes));
  SUCCEEDS(cuEventDestroy(held));
  SUCCEEDS(cuStreamDestroy(independent));
  SUCCEEDS(cuStreamDestroy(blocking));
}

static void a_copy_between_device_buffers_returns_before_it_runs(void) {
  use_gpu();
  int value = 7;
  void *from = device_copy_of(&value, sizeof value);
  void *to = device_copy_of(&(int){0}, sizeof value);
  close_gate(NULL, &gate);
  SUCCEEDS(cuMemcpy((uintptr_t)to, (uintptr_t)from, sizeof value));
  gate = true;
  value = 0;
  read_device(&value, to, sizeof value);
  EXPECT_EQUAL(value, 7);
  free_device(from);
  free_device(to);
}

static void a_pageable_source_is_read_during_the_call(void) {
  use_gpu();
  int value = 0;
  void *data = device_copy_of(&value, sizeof value);
  value = 7;
  SUCCEEDS(cuMemcpyAsync((uintptr_t)data, (uintptr_t)&value, sizeof value, NULL));
  value = 8;
  read_device(&value, data, sizeof value);
  EXPECT_EQUAL(value, 7);
  free_device(data);
}

const struct contract_case driver_cases[] = {
    CASE(calls_need_initialization_and_a_context, 1),
    CASE(popping_a_context_restores_the_one_before, 1),
    CASE(impossible_allocations_are_refused, 1),
    CASE(the_host_faults_on_device_memory, 1),
    CASE(events_order_streams, 1),
    CASE(an_event_that_was_never_recorded_is_complete, 1),
    CASE(the_default_stream_holds_back_only_blocking_streams, 1),
    CASE(a_copy_between_device_buffers_returns_before_it_runs, 1),
    CASE(a_pageable_source_is_read_during_the_call, 1),
    {0},
};
