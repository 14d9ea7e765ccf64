/* CUDA tensors where something that they need is missing. The argument is a word of the message. */
#include "ranks/support/rank.h"

CASE(cuda_collectives_say_what_is_missing) {
  int value = 1;
  c10d_tensor on_gpu = c10d_tensor_wrap(NULL, 0, C10D_INT32, C10D_CUDA(self->rank));
  EXPECT_ERROR(c10d_group_bind(self->group, on_gpu.device), C10D_E_UNSUPPORTED, self->argument);
  EXPECT_ERROR(c10d_allreduce(self->group, on_gpu, on_gpu, C10D_SUM, NULL), C10D_E_UNSUPPORTED,
               self->argument);
  EXPECT(c10d_group_backend(self->group, on_gpu.device) == NULL);

  c10d_tensor on_cpu = c10d_tensor_wrap(&value, 1, C10D_INT32, C10D_CPU);
  EXPECT_OK(c10d_allreduce(self->group, on_cpu, on_cpu, C10D_SUM, NULL));
  EXPECT_OK(c10d_group_sync(self->group));
  EXPECT(value == self->size);
}

CASE(cuda_memory_says_what_is_missing) {
  int value = 1;
  c10d_tensor tensor;
  EXPECT_ERROR(c10d_tensor_alloc(1, C10D_INT32, C10D_CUDA(0), &tensor), C10D_E_UNSUPPORTED,
               self->argument);
  EXPECT_ERROR(c10d_tensor_copy(c10d_tensor_wrap(&value, 1, C10D_INT32, C10D_CPU),
                                c10d_tensor_wrap(&tensor, 1, C10D_INT32, C10D_CUDA(0))),
               C10D_E_UNSUPPORTED, self->argument);
}
