#include "contract.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#define MAX_INTEGERS 16

static void use_device(int ordinal) {
  CUdevice device = 0;
  CUcontext context = NULL;
  SUCCEEDS(cuDeviceGet(&device, ordinal));
  SUCCEEDS(cuDevicePrimaryCtxRetain(&context, device));
  SUCCEEDS(cuCtxSetCurrent(context));
}

void use_first_gpu(void) {
  SUCCEEDS(cuInit(0));
  use_device(0);
}

void use_gpu(void) {
  int gpus = 0;
  SUCCEEDS(cuInit(0));
  SUCCEEDS(cuDeviceGetCount(&gpus));
  if (gpus < rank_count) {
    char host[32];
    (void)snprintf(host, sizeof host, "contract-rank-%d", this_rank);
    setenv("NCCL_HOSTID", host, 1);
  }
  use_device(this_rank % gpus);
}

void *device_copy_of(const void *data, size_t bytes) {
  CUdeviceptr address = 0;
  SUCCEEDS(cuMemAlloc(&address, bytes));
  SUCCEEDS(cuMemcpy(address, (uintptr_t)data, bytes));
  SUCCEEDS(cuStreamSynchronize(NULL));
  return (void *)address;
}

void read_device(void *to, const void *from, size_t bytes) {
  SUCCEEDS(cuCtxSynchronize());
  SUCCEEDS(cuMemcpy((uintptr_t)to, (uintptr_t)from, bytes));
}

void free_device(void *data) {
  SUCCEEDS(cuMemFree((uintptr_t)data));
}

CUstream new_stream(void) {
  CUstream stream = NULL;
  SUCCEEDS(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
  return stream;
}

CUevent record_event(CUstream stream) {
  CUevent event = NULL;
  SUCCEEDS(cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
  SUCCEEDS(cuEventRecord(event, stream));
  return event;
}

CUgraphExec end_capture(CUstream stream) {
  CUgraph graph = NULL;
  CUgraphExec executable = NULL;
  SUCCEEDS(cuStreamEndCapture(stream, &graph));
  SUCCEEDS(cuGraphInstantiateWithFlags(&executable, graph, 0));
  SUCCEEDS(cuGraphDestroy(graph));
  return executable;
}

void *new_pinned(size_t bytes) {
  void *memory = NULL;
  SUCCEEDS(cuMemHostAlloc(&memory, bytes, CU_MEMHOSTALLOC_DEVICEMAP));
  return memory;
}

int *device_integers(int count, int first) {
  int values[MAX_INTEGERS];
  EXPECT(count <= MAX_INTEGERS);
  for (int i = 0; i < MAX_INTEGERS; i++)
    values[i] = first + i;
  return device_copy_of(values, (size_t)count * sizeof *values);
}

void expect_integers(const char *file, int line, const int *data, int count, int first, int step) {
  for (int i = 0; i < count; i++) {
    int actual = 0, expected = first + i * step;
    read_device(&actual, data + i, sizeof actual);
    expect_equal((uint64_t)actual, (uint64_t)expected, "an integer", file, line);
  }
}

void fill_through_scratch(int *data, unsigned char byte, CUstream stream) {
  CUdeviceptr scratch = 0;
  SUCCEEDS(cuMemAllocAsync(&scratch, sizeof *data, stream));
  SUCCEEDS(cuMemsetD8Async(scratch, byte, sizeof *data, stream));
  SUCCEEDS(cuMemcpyAsync((uintptr_t)data, scratch, sizeof *data, stream));
  SUCCEEDS(cuMemFreeAsync(scratch, stream));
}

bool find_function(const char *name, void *slot) {
  void *function = dlsym(RTLD_DEFAULT, name);
  memcpy(slot, &function, sizeof function);
  return function != NULL;
}

static void wait_at_gate(void *open) {
  while (!*(atomic_bool *)open)
    sleep_ms(1);
}

void close_gate(CUstream stream, atomic_bool *open) {
  *open = false;
  SUCCEEDS(cuLaunchHostFunc(stream, wait_at_gate, open));
}

ncclResult_t start_communicator(ncclComm_t *communicator, ncclUniqueId id, bool blocking) {
  ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
  config.blocking = blocking;
  return ncclCommInitRankConfig(communicator, rank_count, id, this_rank, &config);
}

ncclResult_t settle(ncclComm_t communicator, ncclResult_t result) {
  while (result == ncclInProgress) {
    sleep_ms(1);
    SUCCEEDS(ncclCommGetAsyncError(communicator, &result));
  }
  return result;
}

ncclComm_t open_communicator(void) {
  ncclComm_t communicator = NULL;
  use_gpu();
  ncclResult_t started = start_communicator(&communicator, share_id(), false);
  SUCCEEDS(settle(communicator, started));
  return communicator;
}

void close_communicator(ncclComm_t communicator) {
  SUCCEEDS(settle(communicator, ncclCommFinalize(communicator)));
  SUCCEEDS(ncclCommDestroy(communicator));
}

ncclResult_t sum_float(ncclComm_t communicator, void *data) {
  return settle(communicator,
                ncclAllReduce(data, data, 1, ncclFloat32, ncclSum, communicator, NULL));
}

int nccl_version(void) {
  int version = 0;
  SUCCEEDS(ncclGetVersion(&version));
  return version;
}

bool gpu_reduces_float8(void) {
  CUdevice device = 0;
  int major = 0;
  SUCCEEDS(cuCtxGetDevice(&device));
  SUCCEEDS(cuDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device));
  return major >= 9 && nccl_version() >= NCCL_VERSION(2, 24, 0);
}
