/* Binding: its options, ranks that lack something, and resets. Most need the simulator, and two
 * ranks or more. */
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

CASE(gpu_options_reach_nccl) {
  c10d_bind_options options = {.max_ctas = 3 + is_last(self), .net_name = "Socket"};
  c10d_group *group = self->group, *child;
  EXPECT_ERROR(c10d_group_bind_with(group, self->device, &options), C10D_E_ARGUMENT,
               "c10d_bind_options differs between rank 0 and rank 1");
  EXPECT_ERROR(
      c10d_group_bind_with(group, self->device, &(c10d_bind_options){.min_ctas = 4, .max_ctas = 2}),
      C10D_E_ARGUMENT, "above max_ctas");
  EXPECT_ERROR(c10d_group_bind_with(group, self->device, &(c10d_bind_options){.nvls_ctas = -1}),
               C10D_E_ARGUMENT, "nvls_ctas is negative");
  EXPECT_ERROR(c10d_group_bind_with(group, self->device, &(c10d_bind_options){.reserved[21] = 1}),
               C10D_E_ARGUMENT, "reserved");
  EXPECT_OK(c10d_group_split(group, 0, 0, &child));
  uint64_t before = passes("max CTAs");
  options.max_ctas = 3;
  EXPECT_OK(c10d_group_bind_with(group, self->device, &options));
  EXPECT(passes("max CTAs") == before + 3);
  EXPECT_OK(c10d_group_bind_with(group, self->device, &options));
  EXPECT_OK(c10d_group_bind(group, self->device));
  EXPECT_ERROR(c10d_group_bind_with(group, self->device, &(c10d_bind_options){0}), C10D_E_ARGUMENT,
               "already bound");
  EXPECT_OK(c10d_group_bind_with(child, self->device, &(c10d_bind_options){.min_ctas = 2}));
  EXPECT_OK(c10d_group_destroy(child));
  expect_sum_works(self, "nccl");
}

/* The argument is the last rank's version. */
CASE_WITHOUT_GROUP(gpu_mixed_versions_stage) {
  create_group_with_odd_last_rank(self, self->argument, 0);
  expect_sum_works(self, "staged");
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

static void scale_and_sum(struct rank *self) {
  EXPECT_OK(c10d_group_create(NULL, &self->group));
  c10d_tensor tensor = put_float(self, 1), norm = put_float(self, 0);
  EXPECT_OK(c10d_foreach_mul(&tensor, 1, C10D_FACTOR(3.0), NULL));
  EXPECT_OK(c10d_foreach_norm(norm, &tensor, 1, C10D_NORM_2, NULL));
  allreduce_on(self, NULL, tensor, C10D_PREMUL_SUM(norm));
  EXPECT(take_float(self, tensor) == (float)(9 * self->size));
  drop_tensor(norm);
}

static void reset_gpu(const struct rank *self) {
  enter_gpu(self);
  gpu_leave();
  EXPECT_CUDA(extra.cuDevicePrimaryCtxReset(self->device.index));
}

CASE_WITHOUT_GROUP(gpu_works_again_after_a_reset) {
  for (int life = 0; life < 2; life++) {
    scale_and_sum(self);
    EXPECT_OK(c10d_group_destroy(self->group));
    reset_gpu(self);
  }
  scale_and_sum(self);
}

/* Nothing that the group had on the GPU may be touched again. */
CASE_WITHOUT_GROUP(gpu_reset_under_a_bound_group_is_named) {
  scale_and_sum(self);
  reset_gpu(self);
  sleep_ms(20);
  c10d_tensor tensor = put_float(self, 1);
  EXPECT_ERROR(c10d_allreduce(self->group, tensor, tensor, C10D_SUM, NULL), C10D_E_DEVICE,
               "was reset");
  EXPECT_OK(c10d_group_destroy(self->group));
  drop_tensor(tensor);
  scale_and_sum(self);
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
