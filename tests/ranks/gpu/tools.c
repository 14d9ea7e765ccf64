#include "ranks/gpu/tools.h"

#include "base/numbers.h"
#include "gpu_choice.h"
#include "simulator/counters.h"

#include <stdatomic.h>
#include <stdlib.h>

struct extra_functions extra;

static atomic_bool gate_open;

void enter_gpu(const struct rank *self) {
#define EXTRA_SYMBOL(name) SYMBOL_OF(extra, name)
  static const struct symbol symbols[] = {EXTRA_FUNCTIONS(EXTRA_SYMBOL)};
  EXPECT_OK(gpu_enter(self->device.index));
  EXPECT_OK(shared_library_load("libcuda.so.1", RTLD_LOCAL, symbols, LENGTH(symbols)));
}

CUstream new_stream(void) {
  CUstream stream = NULL;
  EXPECT_OK(CUDA(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING));
  return stream;
}

static void wait_at_gate(void *unused) {
  (void)unused;
  while (!gate_open)
    sleep_ms(1);
}

void shut_gate(void) {
  gate_open = false;
}

void close_gate(CUstream stream) {
  shut_gate();
  EXPECT_CUDA(extra.cuLaunchHostFunc(stream, wait_at_gate, NULL));
}

void open_gate(void) {
  gate_open = true;
}

void begin_capture(CUstream stream) {
  EXPECT_CUDA(extra.cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
}

CUgraphExec end_capture(CUstream stream) {
  CUgraph graph = NULL;
  CUgraphExec runnable = NULL;
  EXPECT_CUDA(extra.cuStreamEndCapture(stream, &graph));
  EXPECT_CUDA(extra.cuGraphInstantiateWithFlags(&runnable, graph, 0));
  EXPECT_CUDA(extra.cuGraphDestroy(graph));
  return runnable;
}

void replay(CUgraphExec graph, CUstream stream) {
  EXPECT_CUDA(extra.cuGraphLaunch(graph, stream));
  EXPECT_OK(CUDA(cuStreamSynchronize, stream));
}

void enqueue_copy(c10d_tensor to, c10d_tensor from, CUstream stream) {
  EXPECT_OK(CUDA(cuMemcpyAsync, (uintptr_t)to.data, (uintptr_t)from.data, c10d_dtype_size(to.dtype),
                 stream));
}

c10d_tensor put_float(const struct rank *self, float value) {
  return put_tensor(self, &value, 1, C10D_FLOAT32);
}

float take_float(const struct rank *self, c10d_tensor tensor) {
  float value = 0;
  take_tensor(self, tensor, &value);
  return value;
}

float peek_float(c10d_tensor tensor) {
  float value = 0;
  EXPECT_OK(CUDA(cuMemcpy, (uintptr_t)&value, (uintptr_t)tensor.data, sizeof value));
  return value;
}

void allreduce_on(const struct rank *self, CUstream stream, c10d_tensor tensor, c10d_reduce_op op) {
  EXPECT_OK(c10d_allreduce(self->group, tensor, tensor, op, &(c10d_call){.stream = stream}));
}

void create_group_with(struct rank *self, const char *variable, const char *value) {
  bool was_set = getenv(variable) != NULL;
  EXPECT(setenv(variable, value, 1) == 0);
  EXPECT_OK(c10d_group_create(NULL, &self->group));
  EXPECT(was_set || unsetenv(variable) == 0);
  self->device = C10D_CUDA(device_for_local_rank(self->rank));
}

void create_group_with_odd_last_rank(struct rank *self, const char *setting, int64_t timeout_ms) {
  if (setting && is_last(self))
    EXPECT(putenv((char *)setting) == 0);
  EXPECT_OK(c10d_group_create(&(c10d_group_options){.timeout_ms = timeout_ms}, &self->group));
  self->device = C10D_CUDA(device_for_local_rank(self->rank));
}

int other_gpu(const struct rank *self) {
  int other = self->device.index == 0 ? 1 : 0;
  return device_check(other) == C10D_OK ? other : -1;
}

uint64_t passes(const char *point) {
  uint64_t count = 0;
  EXPECT(simulated_passes(point, &count));
  return count;
}

void await_failure(const struct rank *self) {
  while (c10d_group_error(self->group) == C10D_OK)
    sleep_ms(5);
}

bool is_backend(const struct rank *self, const char *name) {
  const char *backend = c10d_group_backend(self->group, self->device);
  return backend && strcmp(backend, name) == 0;
}

void expect_cpu_tensors_work(const struct rank *self) {
  int value = 1;
  c10d_tensor tensor = c10d_tensor_wrap(&value, 1, C10D_INT32, C10D_CPU);
  EXPECT_OK(c10d_allreduce(self->group, tensor, tensor, C10D_SUM, NULL));
  EXPECT(value == self->size);
}
