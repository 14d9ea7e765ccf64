/* c10d_group_alloc and c10d_group_free. */
#include "ranks/support/rank.h"

CASE(group_memory_serves_calls) {
  c10d_tensor tensor, empty, left_over, other = put_tensor(self, &(int){0}, 1, C10D_INT32);
  int values[] = {1, 2, 3};
  EXPECT_OK(c10d_group_alloc(self->group, 3, C10D_INT32, self->device, &tensor));
  EXPECT_OK(c10d_group_alloc(self->group, 0, C10D_INT32, self->device, &empty));
  EXPECT_OK(c10d_group_alloc(self->group, 9, C10D_INT8, self->device, &left_over));
  EXPECT_OK(c10d_tensor_copy(tensor, c10d_tensor_wrap(values, 3, C10D_INT32, C10D_CPU)));
  EXPECT_OK(c10d_allreduce(self->group, tensor, tensor, C10D_SUM, NULL));
  read_tensor(self, tensor, values);
  EXPECT(values[2] == 3 * self->size);

  EXPECT_STATUS(c10d_tensor_free(tensor), C10D_E_ARGUMENT);
  EXPECT_ERROR(c10d_group_free(self->group, other), C10D_E_ARGUMENT, "did not come from");
  EXPECT_ERROR(c10d_group_alloc(self->group, 1, C10D_INT8, self->device, NULL), C10D_E_ARGUMENT,
               "NULL");
  EXPECT_OK(c10d_allreduce(self->group, tensor, tensor, C10D_SUM, NULL)); /* may still be running */
  EXPECT_OK(c10d_group_free(self->group, tensor));
  EXPECT_ERROR(c10d_group_free(self->group, tensor), C10D_E_ARGUMENT, "is freed");
  EXPECT_OK(c10d_group_free(self->group, empty));
  drop_tensor(other);
}

CASE(group_memory_sizes_must_agree) {
  c10d_tensor tensor;
  EXPECT_ERROR(c10d_group_alloc(self->group, self->rank ? 7 : 8, C10D_INT8, self->device, &tensor),
               C10D_E_MISMATCH, "the count is");
  EXPECT(tensor.data == NULL);
}
