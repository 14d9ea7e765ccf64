/* The steps of the algorithms in docs/architecture.md, for 64 ranks on one host. */
#include "ranks/support/rank.h"

#include "backends/shm/shm.h"
#include "process_group/group.h"

#include <stdlib.h>

static uint64_t steps_to_sum(const struct rank *self, float *values, size_t bytes) {
  const struct board *board = &((struct shm *)self->group->backends[C10D_DEVICE_CPU])->board;
  c10d_tensor tensor = c10d_tensor_wrap(values, bytes / sizeof *values, C10D_FLOAT32, C10D_CPU);
  uint64_t before = board->step;
  values[0] = values[tensor.count - 1] = 1;
  EXPECT_OK(c10d_allreduce(self->group, tensor, tensor, C10D_SUM, NULL));
  EXPECT(values[0] == (float)self->size && values[tensor.count - 1] == (float)self->size);
  return board->step - before;
}

CASE(allreduce_takes_the_documented_steps) {
  EXPECT(self->size == 64 && self->group->backends[C10D_DEVICE_CPU]->type == &shm_type);
  float *own = must_allocate(MIB);
  EXPECT(steps_to_sum(self, own, 8) == 1);
  EXPECT(steps_to_sum(self, own, 16 * KIB) == 2);
  EXPECT(steps_to_sum(self, own, MIB) == 9);

  c10d_tensor shared;
  EXPECT_OK(c10d_group_alloc(self->group, MIB, C10D_UINT8, C10D_CPU, &shared));
  EXPECT(steps_to_sum(self, shared.data, MIB) == 2);
  EXPECT(steps_to_sum(self, own, MIB) == 10); /* one finds that it cannot go directly */
  free(own);
}
