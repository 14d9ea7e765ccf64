/* How a stream and the host signal each other: host functions, and words in memory. */
#include "driver.h"

#include <stdatomic.h>

#define SHORTEST_NAP_US 50
#define LONGEST_NAP_US 2000

struct host_call {
  CUhostFn function;
  void *data;
};

static void run_host_call(void *data) {
  const struct host_call *call = data;
  run_callback(call->function, call->data);
}

CUresult cuLaunchHostFunc(CUstream handle, CUhostFn function, void *data) {
  CUstream stream = NULL;
  RETURN_IF_FAILED(enter_any_stream(__func__, handle, &stream));
  struct host_call call = {function, data};
  return submit_copy_of(stream, run_host_call, &call, sizeof call);
}

struct word_operation {
  const void *address;
  int device;
  uint32_t value;
  unsigned flags;
};

static _Atomic uint32_t *word_of(const struct word_operation *operation) {
  return simulator_resolve(operation->address, sizeof(uint32_t), operation->device,
                           "a stream's memory operation");
}

static bool is_satisfied(const struct word_operation *operation) {
  uint32_t word = *word_of(operation);
  switch (operation->flags) {
  case CU_STREAM_WAIT_VALUE_GEQ: return (int32_t)(word - operation->value) >= 0;
  case CU_STREAM_WAIT_VALUE_EQ: return word == operation->value;
  case CU_STREAM_WAIT_VALUE_AND: return (word & operation->value) != 0;
  default: simulator_violation("wait flags %#x are not simulated", operation->flags);
  }
}

/* The host writes the word with a plain store, so there is nothing to sleep on. */
static void run_wait(void *data) {
  static atomic_int waiting[MAX_DEVICES];
  int device = ((const struct word_operation *)data)->device;
  if (waiting[device]++ > 0)
    simulator_violation("two streams are in cuStreamWaitValue32, and either may hold up the "
                        "other's hardware queue");
  for (int64_t nap = SHORTEST_NAP_US; !is_satisfied(data);
       nap += nap < LONGEST_NAP_US ? nap / 4 : 0)
    sleep_us(nap);
  waiting[device]--;
}

static void run_write(void *data) {
  const struct word_operation *operation = data;
  *word_of(operation) = operation->value;
}

static CUresult submit_word_operation(const char *function, void (*run)(void *), CUstream handle,
                                      CUdeviceptr address, uint32_t value, unsigned flags) {
  CUstream stream = NULL;
  RETURN_IF_FAILED(enter_any_stream(function, handle, &stream));
  if (address % sizeof value != 0 || find_allocation(address).kind == PAGEABLE)
    return CUDA_ERROR_INVALID_VALUE;
  struct word_operation operation = {(const void *)address, stream_device(stream), value, flags};
  return submit_copy_of(stream, run, &operation, sizeof operation);
}

CUresult cuStreamWaitValue32(CUstream handle, CUdeviceptr address, cuuint32_t value,
                             unsigned int flags) {
  return submit_word_operation(__func__, run_wait, handle, address, value, flags);
}

CUresult cuStreamWriteValue32(CUstream handle, CUdeviceptr address, cuuint32_t value,
                              unsigned int flags) {
  return submit_word_operation(__func__, run_write, handle, address, value, flags);
}
