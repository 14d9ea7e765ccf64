/* Cases for the ways in which a job starts. */
#include "base/clock.h"
#include "ranks/support/rank.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

static void expect_everyone_has(c10d_group *group, int64_t token) {
  int64_t data[2] = {token, c10d_group_rank(group)}, size = c10d_group_size(group);
  c10d_tensor tensor = c10d_tensor_wrap(data, 2, C10D_INT64, C10D_CPU);
  EXPECT_OK(c10d_allreduce(group, tensor, tensor, C10D_SUM, NULL));
  EXPECT(data[0] == token * size && data[1] == size * (size - 1) / 2);
}

/* The argument is a number that all of this job's ranks, and no other job's, are given. */
CASE(report_the_group) {
  expect_everyone_has(self->group, strtol(self->argument, NULL, 10));
  EXPECT(c10d_group_local_rank(self->group) == self->rank);
  EXPECT(c10d_group_local_size(self->group) == self->size);
  EXPECT(c10d_group_backend(self->group, C10D_CUDA(0)) == NULL);
  if (self->rank == 0)
    printf("%d ranks on %s\n", self->size, c10d_group_backend(self->group, C10D_CPU));
}

CASE(create_more_groups) {
  c10d_group *groups[10];
  for (int i = 0; i < 10; i++)
    EXPECT_OK(c10d_group_create(NULL, &groups[i]));
  for (int i = 0; i < 10; i++) {
    expect_everyone_has(groups[i], i);
    EXPECT_OK(c10d_group_destroy(groups[i]));
  }
}

CASE_WITHOUT_GROUP(create_from_options) {
  char url[64];
  snprintf(url, sizeof url, "TCP://localhost:%s/", getenv("MASTER_PORT"));
  c10d_group_options options = {
      .rank = self->size - 1 - self->rank, .size = self->size, .url = url};
  unsetenv("MASTER_ADDR");
  EXPECT_OK(c10d_group_create(&options, &self->group));
  EXPECT(c10d_group_rank(self->group) == options.rank);
  expect_everyone_has(self->group, 5);
}

CASE_WITHOUT_GROUP(create_without_shared_memory_on_one_rank) {
  if (self->rank == 0)
    EXPECT(setrlimit(RLIMIT_FSIZE, &(struct rlimit){65536, 65536}) == 0);
  EXPECT_OK(c10d_group_create(NULL, &self->group));
  EXPECT(strcmp(c10d_group_backend(self->group, C10D_CPU), "gloo_tcp") == 0);
  expect_everyone_has(self->group, 5);
}

/* Each rank in turn is late, and nobody may leave before it has come. */
CASE(barrier_waits_for_every_rank) {
  for (int late = 0; late < self->size; late++) {
    if (self->rank == late)
      sleep_ms(20);
    int64_t times[2] = {clock_now(), 0};
    EXPECT_OK(c10d_barrier(self->group, NULL));
    times[1] = -clock_now();
    c10d_tensor tensor = c10d_tensor_wrap(times, 2, C10D_INT64, C10D_CPU);
    EXPECT_OK(c10d_allreduce(self->group, tensor, tensor, C10D_MAX, NULL));
    EXPECT(times[0] <= -times[1]);
  }
}
