/* The library as a guest in someone else's process. */
#include "base/clock.h"
#include "base/fork.h"
#include "ranks/support/resources.h"
#include "ranks/support/step.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

static c10d_tensor one_int(const int *value) {
  return c10d_tensor_wrap(value, 1, C10D_INT32, C10D_CPU);
}

/* Starts all of the group's threads, and opens links. */
static void use_everything(const struct rank *self, uint64_t seed) {
  int value = 1, got = 0;
  c10d_work *work;
  for (int i = 0; i < 8; i++) {
    struct step *step = step_start(self, random_recipe(&seed, self->size, 1 << 20),
                                   &(c10d_call){.work = i % 2 ? &work : NULL});
    if (i % 2)
      EXPECT_OK(c10d_work_wait(work));
    step_finish(step);
  }
  EXPECT_OK(c10d_recv_any(self->group, one_int(&got), NULL, 0, &(c10d_call){.work = &work}));
  sleep_ms(self->rank == 0 ? 20 : 0);
  EXPECT_OK(c10d_send(self->group, one_int(&value), (self->rank + 1) % self->size, 0, NULL));
  EXPECT_OK(c10d_work_wait(work));
  EXPECT(got == 1);
}

static atomic_int ticks, ticks_elsewhere;

static void count_tick(int signal) {
  (void)signal;
  ticks++;
  ticks_elsewhere += gettid() != getpid();
}

CASE_WITHOUT_GROUP(guest_is_unharmed_by_signals) {
  struct sigaction before[NSIG] = {0}, after;
  sigaction(SIGALRM, &(struct sigaction){.sa_handler = count_tick}, NULL); /* with no SA_RESTART */
  for (int signal = 1; signal < 32; signal++)
    sigaction(signal, NULL, &before[signal]);
  setitimer(ITIMER_REAL, &(struct itimerval){{0, 500}, {0, 500}}, NULL);
  for (uint64_t round = 0; round < 3; round++) {
    sleep_ms(self->rank == (int)round ? 30 : 0);
    EXPECT_OK(c10d_group_destroy(self->group));
    EXPECT_OK(c10d_group_create(NULL, &self->group));
    use_everything(self, round);
  }
  sigset_t alarm, mask; /* blocked here, the signal would go to any thread that took it */
  sigemptyset(&alarm);
  sigaddset(&alarm, SIGALRM);
  pthread_sigmask(SIG_BLOCK, &alarm, &mask);
  sleep_ms(20);
  setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
  EXPECT(ticks > 0 && ticks_elsewhere == 0 && !sigismember(&mask, SIGTERM));
  for (int signal = 1; signal < 32; signal++)
    EXPECT(sigaction(signal, NULL, &after) == 0 && after.sa_handler == before[signal].sa_handler);
}

static void expect_success_of(pid_t child) {
  int status;
  EXPECT(child > 0 && waitpid(child, &status, 0) == child && status == 0);
}

static void expect_nothing_inherited(struct resources before) {
  if (runs_on_ucx()) /* whose descriptors are its own */
    before.descriptors = resources_now().descriptors;
  expect_resources(before);
}

CASE_WITHOUT_GROUP(guest_is_unharmed_by_fork_and_exec) {
  struct resources before = resources_now();
  EXPECT_OK(c10d_group_create(NULL, &self->group));
  use_everything(self, 1);
  c10d_work *work;
  EXPECT_OK(c10d_barrier(self->group, &(c10d_call){.work = &work}));
  pid_t child = fork();
  if (child == 0) {
    EXPECT_ERROR(c10d_barrier(self->group, NULL), C10D_E_ARGUMENT, "forked child");
    EXPECT_ERROR(c10d_work_wait(work), C10D_E_ARGUMENT, "forked child");
    c10d_group_abort(self->group);
    EXPECT_OK(c10d_group_destroy(self->group));
    expect_nothing_inherited(before);
    _exit(0);
  }
  expect_success_of(child);
  EXPECT_OK(c10d_work_wait(work));

  char *command[] = {
      "sh", "-c", "! ls -l /proc/$$/fd | sed 1,4d | grep -e socket -e anon_inode -e memfd", NULL};
  if (!runs_on_ucx()) {
    EXPECT(posix_spawnp(&child, "sh", NULL, NULL, command, environ) == 0);
    expect_success_of(child);
  }
  use_everything(self, 2);
}

static atomic_bool splitting_is_over;

static void *fork_again_and_again(void *before) {
  while (!splitting_is_over) {
    pid_t child = fork();
    if (child == 0) {
      expect_nothing_inherited(*(struct resources *)before);
      _exit(0);
    }
    expect_success_of(child);
  }
  return NULL;
}

CASE_WITHOUT_GROUP(guest_may_fork_while_groups_are_made) {
  struct resources before = resources_now();
  pthread_t thread;
  EXPECT_OK(c10d_group_create(NULL, &self->group));
  EXPECT(pthread_create(&thread, NULL, fork_again_and_again, &before) == 0);
  for (int round = 0; round < 100; round++) {
    c10d_group *child;
    EXPECT_OK(c10d_group_split(self->group, 0, 0, &child));
    EXPECT_OK(c10d_group_destroy(child));
  }
  splitting_is_over = true;
  pthread_join(thread, NULL);
}

/* A child that outlives a killed rank must not keep that rank's sockets open. */
CASE(guest_child_does_not_hide_a_death) {
  use_everything(self, 1);
  EXPECT_OK(c10d_barrier(self->group, NULL));
  if (self->rank == 1) {
    if (fork() == 0)
      pause();
    sleep_ms(200);
    raise(SIGKILL);
  }
  EXPECT_ERROR(c10d_barrier(self->group, NULL), C10D_E_PEER, "rank 1 (pid");
}

static int64_t cpu_time(void) {
  struct timespec time;
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
  return time.tv_sec * SECOND + time.tv_nsec;
}

/* Rank 0 waits in each way for half a second. Spinning would use all of that. */
CASE(guest_waits_without_the_cpu) {
  use_everything(self, 1);
  for (int way = 0; way < 4; way++) {
    int value = 0;
    c10d_work *work = NULL;
    c10d_call call = {.work = way % 2 ? &work : NULL};
    sleep_ms(self->rank == 1 ? 500 : 0);
    int64_t start = cpu_time();
    EXPECT_OK(way < 2 ? c10d_barrier(self->group, &call)
                      : (self->rank ? c10d_send : c10d_recv)(self->group, one_int(&value),
                                                             !self->rank, 0, &call));
    if (work)
      EXPECT_OK(c10d_work_wait(work));
    EXPECT(cpu_time() - start < 100 * MILLISECOND);
  }
}

CASE_WITHOUT_GROUP(guest_takes_no_standard_stream) {
  int errors = dup(STDERR_FILENO), taken = 0;
  for (int fd = 0; fd <= STDERR_FILENO; fd++)
    close(fd);
  EXPECT_OK(c10d_group_create(NULL, &self->group));
  use_everything(self, 1);
  EXPECT_OK(c10d_barrier(self->group, NULL));
  forks_hold(); /* so that no other thread is opening one */
  for (int fd = 0; fd <= STDERR_FILENO; fd++)
    taken += fcntl(fd, F_GETFD) >= 0;
  dup2(errors, STDERR_FILENO);
  dup2(errors, STDOUT_FILENO);
  forks_allow();
  EXPECT(taken == 0);
}

CASE(guest_exits_after_a_send) {
  int value = self->rank;
  if (self->rank == 1) {
    EXPECT_OK(c10d_broadcast(self->group, one_int(&value), 1, NULL));
    EXPECT_OK(c10d_send(self->group, one_int(&value), 0, 0, NULL));
    exit(EXIT_SUCCESS);
  }
  sleep_ms(500);
  EXPECT_OK(c10d_broadcast(self->group, one_int(&value), 1, NULL));
  EXPECT_OK(c10d_recv(self->group, one_int(&value), 1, 0, NULL));
  EXPECT(value == 1);
  EXPECT_ERROR(c10d_barrier(self->group, NULL), C10D_E_PEER, "rank 1 (pid");
}

CASE(guest_exits_with_a_failure) {
  if (self->rank == 1)
    exit(3);
  EXPECT_ERROR(c10d_recv_any(self->group, one_int(&(int){0}), NULL, 0, NULL), C10D_E_PEER,
               "was lost");
  puts("rank 0 saw it");
}
