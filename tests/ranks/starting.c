/* Cases for the ways in which a job starts. */
#include "base/clock.h"
#include "process_group/group.h"
#include "ranks/support/rank.h"
#include "rendezvous/place.h"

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

/* The argument is a number of MiB of float32. */
CASE(sum_across_hosts) {
  size_t count = (strtoul(self->argument, NULL, 10) << 18) + 1;
  float *data = must_allocate(count * sizeof *data);
  for (size_t i = 0; i < count; i++)
    data[i] = (float)(i % 1000 * (size_t)(self->rank + 1));
  c10d_tensor tensor = c10d_tensor_wrap(data, count, C10D_FLOAT32, C10D_CPU);
  EXPECT_OK(c10d_allreduce(self->group, tensor, tensor, C10D_SUM, NULL));
  for (size_t i = 0, weight = (size_t)(self->size * (self->size + 1) / 2); i < count; i++)
    EXPECT(data[i] == (float)(i % 1000 * weight));
  expect_everyone_has(self->group, 7);
  if (self->rank == 0)
    printf("%d of %d ranks are on the first host\n", c10d_group_local_size(self->group),
           self->size);
  free(data);
}

CASE(report_the_listeners) {
  union address address = address_of_socket(self->group->mesh.tcp.watch.fd);
  puts(address_is_loopback(&address) ? "listens on loopback" : "listens everywhere");
}

/* The argument is the file's path. Its keys stay, so the second group meets old ones. */
CASE_WITHOUT_GROUP(create_through_a_file) {
  char url[300];
  snprintf(url, sizeof url, "file://%s", self->argument);
  c10d_group_options options = {
      .url = url, .interface = getenv("MASTER_PORT") && !getenv("C10D_JOB") ? NULL : "lo"};
  for (int round = 0; round < 2; round++) {
    EXPECT_OK(c10d_group_destroy(self->group));
    sleep_ms(self->rank == 0 ? 100 : 0);
    EXPECT_OK(c10d_group_create(&options, &self->group));
    expect_everyone_has(self->group, round);
  }
}

CASE_WITHOUT_GROUP(create_through_a_tcp_store) {
  char url[64];
  c10d_store *store;
  snprintf(url, sizeof url, "tcp://127.0.0.1:%s", getenv("MASTER_PORT"));
  EXPECT_OK(c10d_store_open(url, &(c10d_store_options){.serve = self->rank == 1}, &store));
  EXPECT_ERROR(c10d_group_create(&(c10d_group_options){.store = store, .url = url}, &self->group),
               C10D_E_ARGUMENT, "only one of");
  for (int round = 0; round < 3; round++) {
    EXPECT_OK(c10d_group_destroy(self->group));
    EXPECT_OK(c10d_group_create(&(c10d_group_options){.store = store}, &self->group));
  }
  c10d_store_close(store);
  expect_everyone_has(self->group, 5);
}

static c10d_status allgather_in(void *all, const void *own, size_t size, void *group) {
  return c10d_allgather(
      group, c10d_tensor_wrap(all, size * (size_t)c10d_group_size(group), C10D_UINT8, C10D_CPU),
      c10d_tensor_wrap(own, size, C10D_UINT8, C10D_CPU), NULL);
}

CASE(create_through_a_callback) {
  c10d_group *group;
  c10d_group_options options = {self->rank, self->size, .allgather = allgather_in,
                                .allgather_context = self->group, .interface = "lo"};
  EXPECT_OK(c10d_group_create(&options, &group));
  expect_everyone_has(group, 5);
  EXPECT_OK(c10d_group_destroy(group));
  options.allgather_context = NULL;
  options.size = 2, options.rank = 0;
  EXPECT_ERROR(c10d_group_create(&options, &group), C10D_E_ARGUMENT, "callback failed");
}

/* Rank 0 knocks, silently and with rubbish, at the port of the rank that the argument names. */
CASE(strangers_knock) {
  enum { STRANGERS = 200 };
  int fds[STRANGERS], value = self->rank;
  struct place place = {
      "127.0.0.1",
      ntohs(self->group->mesh.cards[strtol(self->argument, NULL, 10)].tcp[0].ipv4.sin_port), 0};
  static const char rubbish[100000] = "hello";
  for (int i = 0; i < STRANGERS && self->rank == 0; i++) {
    EXPECT_OK(place_connect(&place, "rank 0", 5000, &fds[i]));
    if (i % 4 == 3)
      socket_write_all(fds[i], rubbish, sizeof rubbish, 0);
  }
  EXPECT_OK(c10d_barrier(self->group, NULL));
  EXPECT_OK((self->rank ? c10d_send : c10d_recv)(
      self->group, c10d_tensor_wrap(&value, 1, C10D_INT32, C10D_CPU), !self->rank, 0, NULL));
  EXPECT(value == 1);
  for (int i = 0; i < STRANGERS && self->rank == 0; i++) {
    if (i < 20 || i % 4 == 3) /* the oldest silent ones, and all that spoke */
      EXPECT(socket_read_all(fds[i], &value, 1, &(size_t){0}, deadline_in(20000)) ==
             PROGRESS_CLOSED);
    descriptor_close(&fds[i]);
  }
}
