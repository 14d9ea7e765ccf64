/* Streams, contexts, works and addresses. */
#include "ranks/gpu/tools.h"

#include <stdio.h>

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
  open_gate();
  EXPECT_OK(CUDA(cuStreamSynchronize, stream));
  EXPECT(take_float(self, copy) == (float)(6 * self->size));
  drop_tensor(tensor);
  drop_tensor(later);
  drop_tensor(factor);
}

CASE(gpu_calls_and_factors_follow_stream_order) {
  enter_gpu(self);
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
  enter_gpu(self);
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
  open_gate();

  EXPECT_OK(c10d_group_sync(self->group));
  EXPECT(peek_float(late) == (float)(2 * self->size * self->size * self->size));
  drop_tensor(early);
  drop_tensor(late);
  gpu_leave();
}

CASE(gpu_work_is_tested_and_awaited_by_a_stream) {
  enter_gpu(self);
  CUstream first = new_stream(), second = new_stream();
  c10d_tensor tensor = put_float(self, 1), copy = put_float(self, 0);
  c10d_work *work, *on_cpu;
  bool done = true;
  warm_up(self, C10D_PREMUL_SUM(2));
  close_gate(first);
  EXPECT_OK(c10d_allreduce(self->group, tensor, tensor, C10D_PREMUL_SUM(2),
                           &(c10d_call){.stream = first, .work = &work}));
  EXPECT_OK(c10d_work_wait_stream(work, second));
  enqueue_copy(copy, tensor, second);
  EXPECT_OK(c10d_work_test(work, 20, &done));
  EXPECT(!done);
  open_gate();
  EXPECT_OK(CUDA(cuStreamSynchronize, second));
  EXPECT(peek_float(copy) == (float)(2 * self->size));

  EXPECT_OK(c10d_barrier(self->group, &(c10d_call){.work = &on_cpu}));
  EXPECT_ERROR(c10d_work_wait_stream(on_cpu, second), C10D_E_ARGUMENT, "not on CUDA tensors");
  EXPECT_OK(c10d_work_wait(on_cpu));
  EXPECT_OK(c10d_group_destroy(self->group)); /* the work outlives it */
  self->group = NULL;
  EXPECT_OK(c10d_work_wait_stream(work, second));
  EXPECT_OK(c10d_work_wait(work));
  EXPECT_OK(CUDA(cuStreamDestroy, first));
  EXPECT_OK(CUDA(cuStreamDestroy, second));
  drop_tensor(tensor);
  drop_tensor(copy);
  gpu_leave();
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

#if CUDA_VERSION >= 12050
#define GREEN_FUNCTIONS(X)                                                                         \
  X(cuDeviceGetDevResource)                                                                        \
  X(cuDevSmResourceSplitByCount)                                                                   \
  X(cuDevResourceGenerateDesc) X(cuGreenCtxCreate) X(cuGreenCtxStreamCreate) X(cuGreenCtxDestroy)
#define GREEN_SYMBOL(name) SYMBOL_OF(green, name)

CASE(gpu_stream_of_a_green_context_gets_advice) {
  static struct { GREEN_FUNCTIONS(FUNCTION_POINTER) } green;
  static const struct symbol symbols[] = {GREEN_FUNCTIONS(GREEN_SYMBOL)};
  c10d_tensor tensor = put_float(self, 1);
  CUdevResource all, some;
  CUdevResourceDesc description;
  CUgreenCtx context;
  CUstream stream;
  enter_gpu(self);
  EXPECT_OK(
      shared_library_load("libcuda.so.1", RTLD_LOCAL, symbols, sizeof symbols / sizeof *symbols));
  EXPECT_CUDA(green.cuDeviceGetDevResource(self->device.index, &all, CU_DEV_RESOURCE_TYPE_SM));
  EXPECT_CUDA(green.cuDevSmResourceSplitByCount(&some, &(unsigned){1}, &all, NULL, 0, 8));
  EXPECT_CUDA(green.cuDevResourceGenerateDesc(&description, &some, 1));
  EXPECT_CUDA(green.cuGreenCtxCreate(&context, description, self->device.index,
                                     CU_GREEN_CTX_DEFAULT_STREAM));
  EXPECT_CUDA(green.cuGreenCtxStreamCreate(&stream, context, CU_STREAM_NON_BLOCKING, 0));
  EXPECT_ERROR(
      c10d_allreduce(self->group, tensor, tensor, C10D_SUM, &(c10d_call){.stream = stream}),
      C10D_E_ARGUMENT, "green context");
  EXPECT_ERROR(c10d_foreach_mul(&tensor, 1, C10D_FACTOR(2.0), stream), C10D_E_ARGUMENT,
               "green context");
  EXPECT_OK(CUDA(cuStreamDestroy, stream));
  EXPECT_CUDA(green.cuGreenCtxDestroy(context));
  allreduce_on(self, NULL, tensor, C10D_SUM);
  EXPECT(take_float(self, tensor) == (float)self->size);
  gpu_leave();
}
#else
CASE(gpu_stream_of_a_green_context_gets_advice) {
  puts("skipped: green contexts' streams need CUDA 12.5");
}
#endif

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

#define REFUSED(call, text) EXPECT_ERROR(call, C10D_E_ARGUMENT, text)

CASE(gpu_refuses_wrong_addresses) {
  EXPECT_OK(c10d_group_bind(self->group, self->device));
  c10d_group *group = self->group;
  c10d_tensor good = put_float(self, 1), elsewhere;
  c10d_tensor host = c10d_tensor_wrap(&(float){1}, 1, C10D_FLOAT32, self->device);
  c10d_tensor list[] = {good, host};
  REFUSED(c10d_tensor_copy(good, host), "the source is given as cuda:");
  REFUSED(c10d_allreduce(group, good, host, C10D_SUM, NULL), "`in` is given as cuda:");
  EXPECT_MESSAGE("is host memory");
  REFUSED(c10d_allreduce(group, host, good, C10D_SUM, NULL), "`out` is given as");
  REFUSED(c10d_allreduce(group, good, good, C10D_PREMUL_SUM(host), NULL), "the factor is given as");
  REFUSED(c10d_allreduce_many(group, list, list, 2, C10D_SUM, NULL), "tensor 1: the tensor is");
  REFUSED(c10d_send(group, host, 0, 0, NULL), "a tensor to send is given as");
  if (other_gpu(self) >= 0) {
    EXPECT_OK(c10d_tensor_alloc(1, C10D_FLOAT32, C10D_CUDA(other_gpu(self)), &elsewhere));
    REFUSED(c10d_broadcast(group, elsewhere, 0, NULL), "is not this rank's GPU");
    host.data = elsewhere.data;
    REFUSED(c10d_broadcast(group, host, 0, NULL), "is on cuda:");
    drop_tensor(elsewhere);
  }
  allreduce_on(self, NULL, good, C10D_SUM);
  EXPECT(take_float(self, good) == (float)self->size);
}

CASE(gpu_mislabelled_first_call_binds_nothing) {
  c10d_tensor good = put_float(self, 1), mislabelled = good;
  mislabelled.device = C10D_CUDA(other_gpu(self));
  REFUSED(c10d_allreduce(self->group, mislabelled, mislabelled, C10D_SUM, NULL), "is on cuda:");
  allreduce_on(self, NULL, good, C10D_SUM);
  EXPECT(take_float(self, good) == (float)self->size);
}

CASE(gpu_refuses_sends_that_cannot_be_made) {
  c10d_transfer send = {put_float(self, 1), self->rank, 1};
  c10d_transfer receive = {put_float(self, 0), self->rank, 2};
  REFUSED(c10d_exchange(self->group, &send, 1, &receive, 1, NULL), "c10d_group_bind");
  EXPECT_OK(c10d_group_bind(self->group, self->device));
  REFUSED(c10d_exchange(self->group, &send, 1, &receive, 1, NULL), "match in order");
  REFUSED(c10d_send(self->group, send.tensor, self->rank, 0, NULL), "in one c10d_exchange");
  EXPECT_ERROR(c10d_recv_any(self->group, receive.tensor, NULL, 0, NULL), C10D_E_UNSUPPORTED,
               "a given rank");
  EXPECT(take_float(self, receive.tensor) == 0);
  drop_tensor(send.tensor);
}
