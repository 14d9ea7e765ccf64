/* Groups that were made from each other. Unless a case sets a timeout, one would fail the test. */
#include "ranks/support/rank.h"
#include "ranks/support/resources.h"

#include "process_group/group.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static c10d_tensor one_int(const int *value) {
  return c10d_tensor_wrap(value, 1, C10D_INT32, C10D_CPU);
}

static void shrink(c10d_group **group) {
  c10d_group *failed = *group;
  EXPECT_OK(c10d_group_shrink(failed, group));
  EXPECT_OK(c10d_group_destroy(failed));
}

/* Rank 3 waits for rank 1 in a grandchild of the world, whose parent has gone. */
CASE(a_shrink_ends_waits_in_a_grid) {
  c10d_group *copy, *column;
  EXPECT_OK(c10d_group_split(self->group, 0, 0, &copy));
  EXPECT_OK(c10d_group_split(copy, self->rank % 2, 0, &column));
  EXPECT_OK(c10d_group_destroy(copy));
  EXPECT_OK(c10d_barrier(self->group, NULL));
  if (self->rank == 0) {
    sleep_ms(200);
    raise(SIGKILL);
  }
  EXPECT_ERROR(c10d_barrier(self->rank == 3 ? column : self->group, NULL), C10D_E_PEER,
               "rank 0 (pid");
  shrink(&self->group);
  EXPECT(c10d_group_size(self->group) == 3);
  EXPECT_ERROR(c10d_group_error(column), C10D_E_PEER, "was lost");
  EXPECT_OK(c10d_group_destroy(column));
}

static void kill_self(int number) {
  (void)number;
  raise(SIGKILL);
}

/* Rank 0 has asked several times in vain, but far too briefly to have gone on alone. */
CASE(a_slow_rank_outlives_one_that_died_in_its_shrink) {
  int pid = getpid();
  EXPECT_OK(c10d_broadcast(self->group, one_int(&pid), 1, NULL));
  if (self->rank == 0) {
    sleep_ms(100);
    kill(pid, SIGSTOP);
    if (fork() == 0) {
      sleep_ms(1500);
      _exit(kill(pid, SIGCONT));
    }
    signal(SIGALRM, kill_self);
    alarm(1);
    shrink(&self->group);
  }
  EXPECT_STATUS(c10d_barrier(self->group, NULL), C10D_E_PEER);
  shrink(&self->group);
  EXPECT(c10d_group_size(self->group) == 1);
}

CASE(a_dead_ranks_port_is_taken_by_another_job) {
  c10d_group *stranger;
  EXPECT_OK(c10d_barrier(self->group, NULL));
  if (self->rank == 0) {
    sleep_ms(100);
    raise(SIGKILL);
  }
  EXPECT_STATUS(c10d_barrier(self->group, NULL), C10D_E_PEER);
  struct reach reach = reach_at(address_loopback());
  reach.listen.ipv4.sin_port = self->group->mesh.cards[0].tcp->ipv4.sin_port;
  while (group_open(&self->group->settings, NULL, &reach, &stranger) != C10D_OK)
    sleep_ms(10);
  struct card *card = malloc(sizeof *card);
  *card = stranger->mesh.own;
  EXPECT_OK(group_connect(stranger, NULL, 0, 1, card, 0));
  shrink(&self->group);
  EXPECT(c10d_group_size(self->group) == 1);
  EXPECT_OK(c10d_group_destroy(stranger));
}

/* Over TCP, rank 1's destroy waits for rank 0 to take what it has sent. */
CASE(a_shrink_ends_the_wait_of_a_destroy) {
  static char bytes[600000];
  c10d_group *child;
  EXPECT_OK(c10d_group_split(self->group, 0, 0, &child));
  EXPECT_OK(c10d_barrier(child, NULL));
  if (self->rank == 1) {
    c10d_broadcast(child, C10D_TENSOR(bytes, sizeof bytes), 1, NULL); /* which may be cut off too */
    EXPECT_OK(c10d_group_destroy(child));
  }
  sleep_ms(self->rank == 0 ? 200 : 0);
  shrink(&self->group);
  EXPECT(c10d_group_size(self->group) == 2);
  EXPECT_OK(c10d_group_destroy(self->rank == 0 ? child : NULL));
}

CASE(a_subgroup_fails_and_shrinks_on_its_own) {
  c10d_group *row, *column;
  EXPECT_OK(c10d_group_split(self->group, self->rank / 2, 0, &row));
  EXPECT_OK(
      c10d_group_from_ranks(self->group, (int[]){self->rank % 2, self->rank % 2 + 2}, 2, &column));
  c10d_group_abort(row);
  shrink(&row);
  EXPECT_OK(c10d_barrier(column, NULL));
  EXPECT_OK(c10d_barrier(self->group, NULL));
  /* Its successor still descends from the world. */
  if (self->rank == 1)
    EXPECT_ERROR(c10d_recv(row, one_int(&(int){0}), 0, 0, NULL), C10D_E_PEER, "is being shrunk");
  shrink(&self->group);
  /* But one that was made after the world had failed does not. */
  c10d_group *late;
  EXPECT_OK(c10d_group_split(self->group, 0, 0, &late));
  EXPECT_OK(c10d_barrier(late, NULL));
  c10d_group_abort(self->group);
  shrink(&late);
  shrink(&self->group);
  EXPECT_OK(c10d_barrier(late, NULL));
  /* Unless it holds the shrink up. */
  EXPECT_OK(c10d_group_destroy(late));
  EXPECT_OK(c10d_group_split(self->group, 0, 0, &late));
  EXPECT_OK(c10d_barrier(late, NULL));
  c10d_group_abort(self->group);
  shrink(&late);
  if (self->rank == 1)
    EXPECT(c10d_barrier(late, NULL) != C10D_OK && strstr(c10d_last_error(), "is being shrunk"));
  shrink(&self->group);
  EXPECT(c10d_group_size(self->group) == 4);
  for (c10d_group **each = (c10d_group *[]){row, column, late, NULL}; *each; each++)
    EXPECT_OK(c10d_group_destroy(*each));
}

/* Ranks 0 and 1 exit with the argument as their status. */
CASE(exits_with_only_the_world_destroyed) {
  c10d_group *child;
  int status = (int)strtol(self->argument, NULL, 10);
  EXPECT_OK(c10d_group_split(self->group, 0, 0, &child));
  EXPECT_OK(c10d_barrier(self->group, NULL));
  EXPECT_OK(c10d_group_destroy(self->group));
  self->group = child;
  if (self->rank < 2)
    exit(status);
  while (status != 0 && c10d_group_error(child) == C10D_OK)
    sleep_ms(1);
  sleep_ms(status ? 0 : 400);
  c10d_transfer own = {one_int(&self->rank), 5 - self->rank, 0}, got = own;
  got.tensor = one_int(&(int){0});
  EXPECT_STATUS(c10d_exchange(child, &own, 1, &got, 1, NULL), status ? C10D_E_PEER : C10D_OK);
}

CASE_WITHOUT_GROUP(shrinks_leak_nothing_after_one_is_left_out) {
  c10d_group *all;
  EXPECT_OK(c10d_group_create(NULL, &all));
  EXPECT_OK(c10d_group_create(&(c10d_group_options){.timeout_ms = 1500}, &self->group));
  struct resources before = {0};
  for (int round = 0; self->rank != 2 && round < 40; round++) {
    shrink(&self->group);
    EXPECT_OK(c10d_barrier(self->group, NULL));
    if (round == 2)
      before = resources_now();
  }
  if (self->rank != 2)
    EXPECT(resources_now().descriptors < before.descriptors + 10); /* some are on their way out */
  EXPECT_OK(c10d_barrier(all, NULL));
  if (self->rank == 2)
    EXPECT_ERROR(c10d_group_shrink(self->group, &(c10d_group *){NULL}), C10D_E_PEER, "left out");
  EXPECT_OK(c10d_barrier(all, NULL));
  EXPECT_OK(c10d_group_destroy(all));
}

static atomic_int warnings;

static void check_warning(const char *message, void *name) {
  EXPECT_TEXT(message, name);
  warnings++;
}

CASE(a_warning_names_the_group_and_the_job_rank) {
  char name[64];
  c10d_group *pairs[3];
  for (int peer = 1; peer < 4; peer++)
    EXPECT_OK(c10d_group_from_ranks(self->group, (int[]){0, peer}, 2, &pairs[peer - 1]));
  snprintf(name, sizeof name, "rank 1 (job rank %d) of group ", self->rank);
  c10d_log_set_callback(check_warning, name);
  sleep_ms(self->rank == 0 ? 2200 : 0);
  for (int i = 0; i < 3; i++) {
    if (pairs[i])
      EXPECT_OK(c10d_barrier(pairs[i], &(c10d_call){.timeout_ms = 3000}));
    EXPECT_OK(c10d_group_destroy(pairs[i]));
  }
  EXPECT(warnings == (self->rank != 0));
  c10d_log_set_callback(NULL, NULL);
}

CASE(knows_job_ranks_after_two_splits) {
  c10d_group *half, *reversed, *within, *across;
  EXPECT_OK(c10d_group_split(self->group, self->rank % 2, 0, &half));
  EXPECT_OK(c10d_group_split(half, 0, -self->rank, &reversed));
  EXPECT(c10d_group_job_rank(reversed, c10d_group_rank(reversed)) == self->rank);
  EXPECT(c10d_group_job_rank(reversed, c10d_group_size(reversed) - 1) == self->rank % 2);
  EXPECT(c10d_group_job_rank(reversed, self->size) == -1);
  EXPECT(c10d_group_job_local_rank(reversed) == c10d_group_local_rank(self->group));
  EXPECT_ERROR(c10d_group_split_by_host(half, NULL, &across), C10D_E_ARGUMENT, "`within`");
  EXPECT_OK(c10d_group_split_by_host(self->group, &within, &across));
  EXPECT(c10d_group_size(within) == c10d_group_local_size(self->group));
  EXPECT(c10d_group_rank(within) == c10d_group_local_rank(self->group));
  EXPECT(c10d_group_local_size(across) == 1);
  int one = 1, total = 0; /* the first ranks of the hosts stand for them all */
  EXPECT_OK(c10d_allreduce(within, one_int(&total), one_int(&one), C10D_SUM, NULL));
  EXPECT_OK(c10d_allreduce(across, one_int(&total), one_int(&total), C10D_SUM, NULL));
  EXPECT(total == self->size || c10d_group_rank(within) > 0);
  for (c10d_group **each = (c10d_group *[]){half, reversed, within, across, NULL}; *each; each++)
    EXPECT_OK(c10d_group_destroy(*each));
}
