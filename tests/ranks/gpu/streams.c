/* Streams, contexts and memory. The cases reach the driver through the library's own table. */
#include "ranks/support/rank.h"

#include "base/numbers.h"
#include "device/device.h"
#include "device/driver.h"

#include <stdatomic.h>

/* What only the tests call. */
#define EXTRA_FUNCTIONS(X) X(cuLaunchHostFunc) X(cuMemcpyAsync)
#define EXTRA_SYMBOL(name) SYMBOL_OF(extra, name)

static struct { EXTRA_FUNCTIONS(FUNCTION_POINTER) } extra;

static atomic_bool gate_open;

static void enter(const struct rank *self) {
  static const struct symbol symbols[] = {EXTRA_FUNCTIONS(EXTRA_SYMBOL)};
  EXPECT_OK(gpu_enter(self->device.index));
  EXPECT_OK(shared_library_load("libcuda.so.1", symbols, LENGTH(symbols)));
}

static CUstream new_stream(void) {
  CUstream stream = NULL;
  EXPECT_OK(CUDA(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING));
  return stream;
}

static void wait_at_gate(void *unused) {
  (void)unused;
  while (!gate_open)
    sleep_ms(1);
}

static void close_gate(CUstream stream) {
  gate_open = false;
  EXPECT(extra.cuLaunchHostFunc(stream, wait_at_gate, NULL) == CUDA_SUCCESS);
}

static void enqueue_copy(c10d_tensor to, c10d_tensor from, CUstream stream) {
  EXPECT(extra.cuMemcpyAsync((uintptr_t)to.data, (uintptr_t)from.data, c10d_dtype_size(to.dtype),
                             stream) == CUDA_SUCCESS);
}

static c10d_tensor put_float(const struct rank *self, float value) {
  return put_tensor(self, &value, 1, C10D_FLOAT32);
}

static float take_float(const struct rank *self, c10d_tensor tensor) {
  float value = 0;
  take_tensor(self, tensor, &value);
  return value;
}

static void allreduce_on(const struct rank *self, CUstream stream, c10d_tensor tensor,
                         c10d_reduce_op op) {
  EXPECT_OK(c10d_allreduce(self->group, tensor, tensor, op, &(c10d_call){.stream = stream}));
}

/* The first use of a kernel may wait for the GPU, which a closed gate would turn into a hang. */
static void warm_up(const struct rank *self, c10d_reduce_op op) {
  c10d_tensor tensor = put_float(self, 0);
  allreduce_on(self, NULL, tensor, op);
  EXPECT(take_float(self, tensor) == 0);
}

/* The factor gets its value, and the result is copied away, on a stream that stands still until the
 * call has returned. Only that stream is waited for. */
static void check_stream_order(const struct rank *self, CUstream stream, c10d_dtype factor_dtype) {
  const void *three = factor_dtype == C10D_FLOAT32 ? (void *)&(float){3} : &(double){3};
  c10d_tensor factor = put_tensor(self, &(double){0}, 1, factor_dtype);
  c10d_tensor later = put_tensor(self, three, 1, factor_dtype);
  c10d_tensor tensor = put_float(self, 2), copy = put_float(self, 0);
  warm_up(self, C10D_PREMUL_SUM(factor));
  close_gate(stream);
  enqueue_copy(factor, later, stream);
  allreduce_on(self, stream, tensor, C10D_PREMUL_SUM(factor));
  enqueue_copy(copy, tensor, stream);
  gate_open = true;
  EXPECT_OK(CUDA(cuStreamSynchronize, stream));
  EXPECT(take_float(self, copy) == (float)(6 * self->size));
  drop_tensor(tensor);
  drop_tensor(later);
  drop_tensor(factor);
}

CASE(gpu_calls_and_factors_follow_stream_order) {
  enter(self);
  CUstream own = new_stream();
  for (c10d_dtype factor_dtype = C10D_FLOAT32; factor_dtype <= C10D_FLOAT64; factor_dtype++) {
    check_stream_order(self, own, factor_dtype);
    check_stream_order(self, NULL, factor_dtype);
    check_stream_order(self, CU_STREAM_PER_THREAD, factor_dtype);
  }
  EXPECT_OK(CUDA(cuStreamDestroy, own));
  gpu_leave();
}

/* The second call's factor is the first call's result, on a stream that is held back. */
CASE(gpu_calls_on_different_streams_run_in_order) {
  enter(self);
  CUstream first = new_stream(), second = new_stream();
  c10d_tensor early = put_tensor(self, &(double){1}, 1, C10D_FLOAT64), late = put_float(self, 1);
  warm_up(self, C10D_PREMUL_SUM(early));
  allreduce_on(self, NULL, early, C10D_PREMUL_SUM(1)); /* the same for float64 */
  EXPECT_OK(c10d_group_sync(self->group));
  close_gate(first);
  allreduce_on(self, first, early, C10D_PREMUL_SUM(2));
  allreduce_on(self, second, late, C10D_PREMUL_SUM(early));
  EXPECT_OK(CUDA(cuStreamDestroy, first));
  EXPECT_OK(CUDA(cuStreamDestroy, second));
  sleep_ms(30);
  gate_open = true;

  /* This copy, unlike c10d_tensor_copy, does not wait for those streams. */
  float value = 0;
  EXPECT_OK(c10d_group_sync(self->group));
  EXPECT_OK(CUDA(cuMemcpy, (uintptr_t)&value, (uintptr_t)late.data, sizeof value));
  EXPECT(value == (float)(2 * self->size * self->size * self->size));
  drop_tensor(early);
  drop_tensor(late);
  gpu_leave();
}

/* A GPU other than this rank's, or -1. */
static int other_gpu(const struct rank *self) {
  int other = self->device.index == 0 ? 1 : 0;
  return device_check(other) == C10D_OK ? other : -1;
}

static CUcontext current_context(void) {
  CUcontext context = NULL;
  EXPECT_OK(CUDA(cuCtxGetCurrent, &context));
  return context;
}

CASE(gpu_calls_leave_the_current_context) {
  int other = other_gpu(self);
  if (other >= 0)
    EXPECT_OK(gpu_enter(other));
  CUcontext before = current_context();
  warm_up(self, C10D_PREMUL_SUM(2));
  EXPECT(current_context() == before);
  EXPECT_OK(c10d_group_destroy(self->group));
  self->group = NULL;
  EXPECT(current_context() == before);
  if (other >= 0)
    gpu_leave();
}

CASE(gpu_memory) {
  int other = other_gpu(self);
  c10d_tensor tensor = put_float(self, 5), copy;
  c10d_device there = other >= 0 ? C10D_CUDA(other) : self->device;
  EXPECT_OK(c10d_tensor_alloc(1, C10D_FLOAT32, there, &copy));
  EXPECT_OK(c10d_tensor_copy(copy, tensor));
  drop_tensor(tensor);
  EXPECT(take_float(self, copy) == 5);
  EXPECT_ERROR(c10d_tensor_alloc((size_t)1 << 44, C10D_UINT8, self->device, &tensor), C10D_E_MEMORY,
               "out of memory");
  EXPECT_ERROR(c10d_tensor_alloc(1, C10D_UINT8, C10D_CUDA(999), &tensor), C10D_E_ARGUMENT,
               "there is no cuda:999");
}

static void check_other_gpu_is_refused(const struct rank *self, c10d_tensor tensor, int other) {
  EXPECT_OK(gpu_enter(other));
  CUstream foreign = new_stream();
  gpu_leave();
  EXPECT_ERROR(
      c10d_allreduce(self->group, tensor, tensor, C10D_SUM, &(c10d_call){.stream = foreign}),
      C10D_E_ARGUMENT, "another GPU");
  EXPECT_OK(CUDA(cuStreamDestroy, foreign));
  EXPECT_ERROR(c10d_group_bind(self->group, C10D_CUDA(other)), C10D_E_ARGUMENT, "is bound to");
}

/* Every rank refuses these, so the group goes on. */
CASE(gpu_refuses_misplaced_arguments) {
  c10d_tensor tensor = put_float(self, 1);
  EXPECT(c10d_group_backend(self->group, self->device) == NULL);
  EXPECT_OK(c10d_group_bind(self->group, self->device));
  EXPECT_OK(c10d_group_bind(self->group, self->device));
  EXPECT_ERROR(c10d_allreduce(self->group, tensor, tensor, C10D_PREMUL_SUM(tensor), NULL),
               C10D_E_ARGUMENT, "inside the output");
  if (other_gpu(self) >= 0)
    check_other_gpu_is_refused(self, tensor, other_gpu(self));
  allreduce_on(self, NULL, tensor, C10D_SUM);
  EXPECT_OK(c10d_barrier(self->group, NULL));
  EXPECT(take_float(self, tensor) == (float)self->size);
}
