/* Registered memory, windows, and the pool. Those that count need the simulator. */
#include "ranks/gpu/tools.h"

#include <stdlib.h>

/* The argument is how many registrations to expect. */
CASE(gpu_group_memory_is_registered) {
  c10d_tensor tensor, own = put_float(self, 1);
  EXPECT_OK(c10d_group_bind(self->group, self->device));
  uint64_t before = passes("ncclCommRegister");
  EXPECT_OK(c10d_group_alloc(self->group, 100, C10D_FLOAT32, self->device, &tensor));
  EXPECT_OK(c10d_group_register(self->group, own));
  EXPECT(passes("ncclCommRegister") == before + strtoul(self->argument, NULL, 10));
  EXPECT_OK(c10d_group_destroy(self->group)); /* which must not free the program's own */
  self->group = NULL;
  EXPECT(take_float(self, own) == 1);
}

CASE(gpu_own_memory_can_be_registered) {
  c10d_group *group = self->group;
  c10d_tensor own = put_float(self, 1), shared;
  c10d_tensor on_host = c10d_tensor_wrap(&(float){1}, 1, C10D_FLOAT32, C10D_CPU),
              mislabelled = on_host;
  mislabelled.device = self->device;
  EXPECT_OK(c10d_group_register(group, on_host));
  EXPECT_OK(c10d_group_deregister(group, on_host));
  EXPECT_ERROR(c10d_group_register(group, own), C10D_E_ARGUMENT, "c10d_group_bind");
  EXPECT_OK(c10d_group_alloc(group, 1, C10D_FLOAT32, self->device, &shared));
  EXPECT_ERROR(c10d_group_register(group, mislabelled), C10D_E_ARGUMENT, "host memory");
  EXPECT_ERROR(c10d_group_deregister(group, shared), C10D_E_ARGUMENT, "is not registered");
  EXPECT_OK(c10d_group_register(group, own));
  allreduce_on(self, NULL, own, C10D_SUM);
  EXPECT_OK(c10d_group_deregister(group, own));
  EXPECT_ERROR(c10d_group_deregister(group, own), C10D_E_ARGUMENT, "is not registered");
  EXPECT(take_float(self, own) == (float)self->size);
}

static c10d_tensor symmetric_ones(const struct rank *self) {
  c10d_tensor tensor;
  float ones[] = {1, 1, 1, 1, 1, 1, 1, 1};
  EXPECT_OK(c10d_group_bind_with(self->group, self->device, &(c10d_bind_options){.symmetric = 1}));
  EXPECT_OK(c10d_group_alloc(self->group, 8, C10D_FLOAT32, self->device, &tensor));
  EXPECT_OK(c10d_tensor_copy(tensor, c10d_tensor_wrap(ones, 8, C10D_FLOAT32, C10D_CPU)));
  return tensor;
}

/* The argument, if any, is how many windows to expect. */
CASE(gpu_symmetric_memory_serves_calls) {
  c10d_tensor tensor = symmetric_ones(self), whole = slice_tensor(tensor, 2, (size_t)self->size);
  c10d_tensor part = slice_tensor(whole, (size_t)self->rank, 1);
  EXPECT(!self->argument[0] ||
         passes("ncclCommWindowRegister") == strtoul(self->argument, NULL, 10));
  allreduce_on(self, NULL, tensor, C10D_SUM);
  EXPECT_OK(c10d_reduce_scatter_many(self->group, &part, &whole, 1, C10D_SUM, NULL));
  EXPECT_OK(c10d_allgather(self->group, whole, part, NULL));
  float first = 0;
  read_tensor(self, slice_tensor(whole, 0, 1), &first);
  EXPECT(first == (float)(self->size * self->size));
  EXPECT_OK(c10d_group_free(self->group, tensor));
  symmetric_ones(self); /* left for destroy */
}

/* NCCL would read each rank's memory at this rank's offset. */
CASE(gpu_window_offsets_differ) {
  c10d_tensor own = slice_tensor(symmetric_ones(self), (size_t)self->rank, 1);
  c10d_allreduce(self->group, own, own, C10D_SUM, NULL);
  EXPECT_ERROR(c10d_group_sync(self->group), C10D_E_MISMATCH, "window offsets");
}

CASE(gpu_group_memory_may_be_used_at_any_offset) {
  c10d_tensor tensor;
  EXPECT_OK(c10d_group_alloc(self->group, 8, C10D_FLOAT32, self->device, &tensor));
  allreduce_on(self, NULL, slice_tensor(tensor, (size_t)self->rank, 1), C10D_MAX);
  EXPECT_OK(c10d_group_sync(self->group));
}

CASE(gpu_redistribution_keeps_its_temporary_memory) {
  c10d_shape shape = {2, {2, (size_t)self->size}};
  c10d_dtensor column, whole;
  uint64_t growth = 0;
  enter_gpu(self);
  EXPECT_OK(c10d_dtensor_wrap(self->group, put_tensor(self, (float[]){0, 0}, 2, C10D_FLOAT32),
                              shape, c10d_placement_shard(1), &column));
  EXPECT_OK(c10d_dtensor_alloc(self->group, shape, C10D_FLOAT32, self->device,
                               c10d_placement_replicate(), &whole));
  for (int step = 0; step < 3; step++) {
    EXPECT_OK(c10d_dtensor_redistribute(&whole, &column, NULL));
    EXPECT_OK(CUDA(cuStreamSynchronize, NULL));
    growth = step == 0 ? passes("pool growth") : growth;
  }
  EXPECT(growth > 0 && passes("pool growth") == growth);
  drop_tensor(column.local);
  drop_tensor(whole.local);
  gpu_leave();
}
