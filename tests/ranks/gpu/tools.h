/* What the GPU cases share. They reach the driver through the library's own table. */
#pragma once

#include "ranks/support/rank.h"

#include "device/driver.h"

/* What only the tests call. */
#define EXTRA_FUNCTIONS(X)                                                                         \
  X(cuLaunchHostFunc)                                                                              \
  X(cuStreamBeginCapture)                                                                          \
  X(cuStreamEndCapture)                                                                            \
  X(cuGraphInstantiateWithFlags)                                                                   \
  X(cuGraphLaunch)                                                                                 \
  X(cuDevicePrimaryCtxReset)                                                                       \
  X(cuGraphDestroy)                                                                                \
  X(cuGraphExecDestroy)

extern struct extra_functions { EXTRA_FUNCTIONS(FUNCTION_POINTER) } extra;

#define EXPECT_CUDA(call) EXPECT((call) == CUDA_SUCCESS)

/* Enters the rank's GPU, until gpu_leave. The functions below need that. */
void enter_gpu(const struct rank *self);

CUstream new_stream(void);

/* Holds the stream still from here until the gate opens. The first use of a kernel may wait for the
 * GPU, so make each call once before closing the gate on it. */
void close_gate(CUstream stream);
void open_gate(void);
void shut_gate(void); /* again, for a graph that holds it */

void begin_capture(CUstream stream);
CUgraphExec end_capture(CUstream stream);
void replay(CUgraphExec graph, CUstream stream); /* and waits for it */

/* Of one element. */
void enqueue_copy(c10d_tensor to, c10d_tensor from, CUstream stream);

c10d_tensor put_float(const struct rank *self, float value);
float take_float(const struct rank *self, c10d_tensor tensor);

/* Unlike c10d_tensor_copy, this waits for none of new_stream's streams. */
float peek_float(c10d_tensor tensor);

void allreduce_on(const struct rank *self, CUstream stream, c10d_tensor tensor, c10d_reduce_op op);

/* For a case without a group: makes one with the variable set, and gives the rank its GPU. */
void create_group_with(struct rank *self, const char *variable, const char *value);

/* The same with "NAME=value", which may be NULL, in the last rank's environment only. The simulator
 * reads that when it is first used, so such a case runs alone and without --cuda. */
void create_group_with_odd_last_rank(struct rank *self, const char *setting, int64_t timeout_ms);

/* A GPU other than this rank's, or -1. */
int other_gpu(const struct rank *self);

/* The simulator's count for this point. */
uint64_t passes(const char *point);

/* Waits until the group has failed, which the watchdog must bring about. */
void await_failure(const struct rank *self);

bool is_backend(const struct rank *self, const char *name);
void expect_cpu_tensors_work(const struct rank *self);

static inline bool is_last(const struct rank *self) {
  return self->rank == self->size - 1;
}
