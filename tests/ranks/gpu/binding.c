/* Binding, where a rank lacks something. These need the simulator, and two ranks or more. */
#include "ranks/gpu/tools.h"

#include <stdlib.h>

static void expect_sum_works(const struct rank *self, const char *backend) {
  c10d_tensor tensor = put_float(self, 1);
  allreduce_on(self, NULL, tensor, C10D_SUM);
  EXPECT(take_float(self, tensor) == (float)self->size);
  EXPECT(is_backend(self, backend));
}

/* The argument is the point that fails, once. */
CASE_WITHOUT_GROUP(gpu_bind_fails_on_all_ranks_and_can_be_repeated) {
  static char setting[100] = "SIMULATED_FAILURE=";
  strncat(setting, self->argument, 60);
  strncat(setting, ":1", 3);
  create_group_with_odd_last_rank(self, setting, 0);
  c10d_status status = c10d_group_bind(self->group, self->device);
  EXPECT(status == C10D_E_DEVICE || status == C10D_E_MEMORY);
  EXPECT_MESSAGE(self->argument);
  EXPECT_MESSAGE("on rank 2");
  expect_cpu_tensors_work(self);
  expect_sum_works(self, "nccl");
}

CASE_WITHOUT_GROUP(gpu_one_rank_has_an_old_nccl) {
  create_group_with_odd_last_rank(self, "SIMULATED_NCCL_VERSION=21701", 0);
  EXPECT_ERROR(c10d_group_bind(self->group, self->device), C10D_E_UNSUPPORTED,
               "on rank 1, NCCL 2.17.1 is too old");
  expect_cpu_tensors_work(self);
}

/* The argument is the last rank's setting. It makes only that rank unable to reduce float8. */
CASE_WITHOUT_GROUP(gpu_one_rank_lacks_float8) {
  create_group_with_odd_last_rank(self, self->argument, 0);
  uint8_t one = 0x38;
  c10d_tensor tensor = put_tensor(self, &one, 1, C10D_FLOAT8_E4M3);
  allreduce_on(self, NULL, tensor, C10D_SUM);
  take_tensor(self, tensor, &one);
  EXPECT(self->size == 2 && one == 0x40);
}

CASE_WITHOUT_GROUP(gpu_ranks_want_different_backends) {
  create_group_with_odd_last_rank(self, "C10D_GPU_BACKEND=staged", 0);
  EXPECT_ERROR(c10d_group_bind(self->group, self->device), C10D_E_ARGUMENT, "C10D_GPU_BACKEND");
  expect_cpu_tensors_work(self);
}

CASE_WITHOUT_GROUP(gpu_bind_times_out) {
  create_group_with_odd_last_rank(self, "SIMULATED_DELAY=ncclCommInitRankConfig:1500", 700);
  c10d_status status = c10d_group_bind(self->group, self->device);
  EXPECT(status == C10D_E_TIMEOUT || status == C10D_E_PEER);
  EXPECT_MESSAGE("timed out");
}

CASE_WITHOUT_GROUP(gpu_one_rank_cannot_allocate) {
  c10d_tensor tensor;
  create_group_with_odd_last_rank(self, "SIMULATED_FAILURE=ncclMemAlloc:1", 0);
  EXPECT_ERROR(c10d_group_alloc(self->group, 5, C10D_INT8, self->device, &tensor), C10D_E_MEMORY,
               "on rank 1, ncclMemAlloc");
  EXPECT_OK(c10d_group_alloc(self->group, 5, C10D_INT8, self->device, &tensor));
}

/* The argument is the backend's name. */
CASE(gpu_backend_is) {
  expect_sum_works(self, self->argument);
}

/* The argument is a word of the reason. */
CASE(gpu_staging_is_forbidden) {
  EXPECT_ERROR(c10d_group_bind(self->group, self->device), C10D_E_UNSUPPORTED, self->argument);
  EXPECT_MESSAGE("C10D_GPU_BACKEND=nccl");
  expect_cpu_tensors_work(self);
}
