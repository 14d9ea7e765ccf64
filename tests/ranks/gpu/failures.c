/* Failures of CUDA calls. Most need the simulator, and all need two ranks or more. Each case ends
 * by freeing a tensor, which would hang if a kernel were still waiting for a peer. */
#include "ranks/support/rank.h"

#include "gpu_choice.h"

#include <signal.h>
#include <stdlib.h>

/* Starts a case whose last rank has "NAME=value" in its environment. The simulator reads that when
 * it is first used, so these cases run without --cuda. */
static void start(struct rank *self, const char *setting, int64_t timeout_ms) {
  if (setting && self->rank == self->size - 1)
    EXPECT(putenv((char *)setting) == 0);
  EXPECT_OK(c10d_group_create(&(c10d_group_options){.timeout_ms = timeout_ms}, &self->group));
  self->device = C10D_CUDA(device_for_local_rank(self->rank));
}

static bool is_last(const struct rank *self) {
  return self->rank == self->size - 1;
}

static c10d_tensor put_ones(const struct rank *self) {
  return put_tensor(self, (float[]){1, 1}, 2, C10D_FLOAT32);
}

/* Whether the failure shows in the call or in the wait depends on timing. */
static c10d_status sum_and_sync(const struct rank *self, c10d_tensor tensor) {
  c10d_allreduce(self->group, tensor, tensor, C10D_SUM, NULL);
  return c10d_group_sync(self->group);
}

static void expect_cpu_tensors_work(const struct rank *self) {
  int value = 1;
  c10d_tensor tensor = c10d_tensor_wrap(&value, 1, C10D_INT32, C10D_CPU);
  EXPECT_OK(c10d_allreduce(self->group, tensor, tensor, C10D_SUM, NULL));
  EXPECT(value == self->size);
}

/* The argument is the point that fails, once. */
CASE_WITHOUT_GROUP(gpu_bind_fails_on_all_ranks_and_can_be_repeated) {
  static char setting[100] = "SIMULATED_FAILURE=";
  strncat(setting, self->argument, 60);
  strncat(setting, ":1", 3);
  start(self, setting, 0);
  EXPECT_ERROR(c10d_group_bind(self->group, self->device), C10D_E_DEVICE, self->argument);
  EXPECT_MESSAGE("on rank 2");
  expect_cpu_tensors_work(self);
  c10d_tensor tensor = put_ones(self);
  EXPECT_OK(sum_and_sync(self, tensor));
  drop_tensor(tensor);
}

CASE_WITHOUT_GROUP(gpu_one_rank_has_an_old_nccl) {
  start(self, "SIMULATED_NCCL_VERSION=21701", 0);
  EXPECT_ERROR(c10d_group_bind(self->group, self->device), C10D_E_UNSUPPORTED,
               "on rank 1, NCCL 2.17.1 is too old");
  expect_cpu_tensors_work(self);
}

CASE_WITHOUT_GROUP(gpu_one_rank_has_an_old_gpu) {
  start(self, "SIMULATED_COMPUTE_CAPABILITY=80", 0);
  c10d_tensor tensor = c10d_tensor_wrap(NULL, 0, C10D_FLOAT8_E5M2, self->device);
  EXPECT_ERROR(c10d_allreduce(self->group, tensor, tensor, C10D_SUM, NULL), C10D_E_UNSUPPORTED,
               "sm_80");
}

CASE(gpu_ranks_share_a_gpu) {
  EXPECT_ERROR(c10d_group_bind(self->group, C10D_CUDA(0)), C10D_E_DEVICE, "a GPU of its own");
  EXPECT_MESSAGE("Duplicate GPU");
  expect_cpu_tensors_work(self);
}

CASE_WITHOUT_GROUP(gpu_reproducible_is_refused) {
  EXPECT_OK(c10d_group_create(&(c10d_group_options){.reproducible = 1}, &self->group));
  c10d_tensor tensor = put_ones(self);
  EXPECT_ERROR(c10d_allreduce(self->group, tensor, tensor, C10D_SUM, NULL), C10D_E_UNSUPPORTED,
               "`reproducible`");
  tensor.dtype = C10D_INT32;
  EXPECT_OK(sum_and_sync(self, tensor));
  drop_tensor(tensor);
}

CASE_WITHOUT_GROUP(gpu_bind_times_out) {
  start(self, "SIMULATED_DELAY=ncclCommInitRankConfig:2500", 1500);
  c10d_status status = c10d_group_bind(self->group, self->device);
  EXPECT(status == C10D_E_TIMEOUT || status == C10D_E_PEER);
  EXPECT_MESSAGE("timed out");
}

/* The argument is a setting of the last rank, which makes NCCL fail there. */
CASE_WITHOUT_GROUP(gpu_nccl_error_reaches_every_rank) {
  start(self, self->argument, 0);
  c10d_tensor tensor = put_ones(self);
  EXPECT_ERROR(sum_and_sync(self, tensor), is_last(self) ? C10D_E_DEVICE : C10D_E_PEER,
               "injected failure");
  drop_tensor(tensor);
}

CASE_WITHOUT_GROUP(gpu_rank_skips_a_call) {
  start(self, NULL, 1500);
  c10d_tensor tensor = put_ones(self);
  EXPECT_OK(sum_and_sync(self, tensor));
  while (is_last(self) && c10d_group_error(self->group) == C10D_OK)
    sleep_ms(10);
  EXPECT_ERROR(sum_and_sync(self, tensor), C10D_E_TIMEOUT, "rank 2");
  drop_tensor(tensor);
}

CASE(gpu_calls_differ) {
  c10d_tensor tensor = put_ones(self);
  EXPECT_ERROR(sum_and_sync(self, slice_tensor(tensor, 0, is_last(self) ? 2 : 1)), C10D_E_MISMATCH,
               "count");
  drop_tensor(tensor);
}

/* The rank that refuses goes straight on to a call that NCCL would pair with the others'. */
CASE(gpu_one_rank_refuses_a_call) {
  c10d_tensor tensor = put_ones(self);
  EXPECT_OK(c10d_group_bind(self->group, self->device));
  if (is_last(self))
    EXPECT_STATUS(c10d_allreduce(self->group, tensor, tensor,
                                 C10D_PREMUL_SUM(slice_tensor(tensor, 0, 1)), NULL),
                  C10D_E_ARGUMENT);
  EXPECT_ERROR(sum_and_sync(self, tensor), C10D_E_MISMATCH, "refused");
  drop_tensor(tensor);
}

/* The argument is how the last rank goes: "killed", "leaves" or "aborts". */
CASE(gpu_rank_goes_missing) {
  c10d_tensor tensor = put_ones(self);
  EXPECT_OK(sum_and_sync(self, tensor));
  EXPECT_OK(c10d_barrier(self->group, NULL));
  if (!is_last(self)) {
    EXPECT_ERROR(sum_and_sync(self, tensor), C10D_E_PEER, "rank 2");
  } else {
    sleep_ms(100);
    if (strcmp(self->argument, "killed") == 0)
      raise(SIGKILL);
    if (strcmp(self->argument, "aborts") == 0)
      c10d_group_abort(self->group);
  }
  drop_tensor(tensor);
}

/* The group has failed before the wait starts. */
CASE(gpu_sync_frees_the_streams_of_an_aborted_group) {
  c10d_tensor tensor = put_ones(self);
  EXPECT_OK(sum_and_sync(self, tensor));
  EXPECT_OK(c10d_barrier(self->group, NULL));
  if (self->rank == 0) {
    EXPECT_OK(c10d_allreduce(self->group, tensor, tensor, C10D_SUM, NULL));
    sleep_ms(100);
    c10d_group_abort(self->group);
    EXPECT_STATUS(c10d_group_sync(self->group), C10D_E_ABORTED);
  }
  while (c10d_group_error(self->group) == C10D_OK)
    sleep_ms(10);
  drop_tensor(tensor);
}
