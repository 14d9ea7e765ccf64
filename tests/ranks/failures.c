/* Faults that must end in an error, never in a hang or in wrong data. */
#include "ranks/support/rank.h"

#include <signal.h>

static c10d_status sum_floats(const struct rank *self, size_t count, const c10d_call *call) {
  static float data[1 << 16];
  c10d_tensor tensor = c10d_tensor_wrap(data, count, C10D_FLOAT32, C10D_CPU);
  return c10d_allreduce(self->group, tensor, tensor, C10D_SUM, call);
}

CASE(counts_differ) {
  EXPECT_ERROR(sum_floats(self, self->rank == 1 ? 65536 : 100, NULL), C10D_E_MISMATCH,
               "the count is 65536 on rank 1, but 100 on rank 0");
  EXPECT_ERROR(c10d_barrier(self->group, NULL), C10D_E_MISMATCH, "call 1 (allreduce)");
}

CASE(a_rank_is_killed) {
  EXPECT_OK(sum_floats(self, 1, NULL));
  if (self->rank == 1) {
    sleep_ms(300);
    raise(SIGKILL);
  }
  EXPECT_ERROR(sum_floats(self, 1, NULL), C10D_E_PEER, "rank 1 (pid");
}

CASE(a_rank_skips_a_call) {
  if (self->rank != 2)
    EXPECT_ERROR(sum_floats(self, 1, &(c10d_call){.timeout_ms = 300}), C10D_E_TIMEOUT,
                 "rank 2 (pid");
  while (c10d_group_error(self->group) == C10D_OK)
    sleep_ms(10);
}
