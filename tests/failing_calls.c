/* Makes each allocation and system call fail in turn. Every rank must then end with the right
 * result or an error, and hold nothing afterwards. The linker sends the library's calls to the
 * wrappers here. */
#include "base/error.h"
#include "ranks/support/rank.h"
#include "ranks/support/resources.h"
#include "ranks/support/tour.h"

#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <unistd.h>

static atomic_int calls_until_failure;
static const char *_Atomic failed_call;

// NOLINTBEGIN(bugprone-reserved-identifier)
#define WRAP(type, name, failure, cause, parameters, arguments)                                    \
  type __real_##name parameters;                                                                   \
  type __wrap_##name parameters;                                                                   \
  type __wrap_##name parameters {                                                                  \
    if (atomic_fetch_sub(&calls_until_failure, 1) != 1)                                            \
      return __real_##name arguments;                                                              \
    failed_call = #name;                                                                           \
    errno = cause;                                                                                 \
    return failure;                                                                                \
  }

/* clang-format off */
WRAP(void *, malloc, NULL, ENOMEM, (size_t a), (a))
WRAP(void *, calloc, NULL, ENOMEM, (size_t a, size_t b), (a, b))
WRAP(void *, realloc, NULL, ENOMEM, (void *a, size_t b), (a, b))
WRAP(void *, aligned_alloc, NULL, ENOMEM, (size_t a, size_t b), (a, b))
WRAP(void *, mmap, MAP_FAILED, ENOMEM, (void *a, size_t b, int c, int d, int e, off_t f), (a, b, c, d, e, f))
WRAP(int, socket, -1, EMFILE, (int a, int b, int c), (a, b, c))
WRAP(int, bind, -1, ENOBUFS, (int a, const void *b, socklen_t c), (a, b, c))
WRAP(int, listen, -1, ENOBUFS, (int a, int b), (a, b))
WRAP(int, connect, -1, ENOBUFS, (int a, const void *b, socklen_t c), (a, b, c))
WRAP(int, accept4, -1, EMFILE, (int a, void *b, socklen_t *c, int d), (a, b, c, d))
WRAP(int, setsockopt, -1, ENOMEM, (int a, int b, int c, const void *d, socklen_t e), (a, b, c, d, e))
WRAP(int, getsockopt, -1, ENOBUFS, (int a, int b, int c, void *d, socklen_t *e), (a, b, c, d, e))
WRAP(int, getsockname, -1, ENOBUFS, (int a, void *b, socklen_t *c), (a, b, c))
WRAP(ssize_t, sendmsg, -1, ENOBUFS, (int a, const struct msghdr *b, int c), (a, b, c))
WRAP(int, eventfd, -1, EMFILE, (unsigned a, int b), (a, b))
WRAP(int, epoll_create1, -1, EMFILE, (int a), (a))
WRAP(int, memfd_create, -1, EMFILE, (const char *a, unsigned b), (a, b))
WRAP(int, ftruncate, -1, ENOSPC, (int a, off_t b), (a, b))
WRAP(int, fallocate, -1, ENOSPC, (int a, int b, off_t c, off_t d), (a, b, c, d))
WRAP(int, open, -1, EMFILE, (const char *a, int b, int c), (a, b, c))
WRAP(ssize_t, getrandom, -1, ENOSYS, (void *a, size_t b, unsigned c), (a, b, c))
WRAP(int, getaddrinfo, EAI_MEMORY, ENOMEM, (const char *a, const char *b, const void *c, void *d), (a, b, c, d))
WRAP(int, pthread_create, EAGAIN, EAGAIN, (void *a, const void *b, void *(*c)(void *), void *d), (a, b, c, d))
/* clang-format on */

int __real_epoll_ctl(int epoll, int change, int fd, struct epoll_event *event);
int __wrap_epoll_ctl(int epoll, int change, int fd, struct epoll_event *event);
int __wrap_epoll_ctl(int epoll, int change, int fd, struct epoll_event *event) {
  if (change == EPOLL_CTL_DEL || atomic_fetch_sub(&calls_until_failure, 1) != 1)
    return __real_epoll_ctl(epoll, change, fd, event);
  failed_call = "epoll_ctl";
  errno = ENOSPC;
  return -1;
}
// NOLINTEND(bugprone-reserved-identifier)

/* The ranks keep in step through a file, as a group's own calls would be failed too. */
struct pace {
  atomic_int arrivals, last_round;
};

static struct pace *open_pace(const char *path) {
  int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
  EXPECT(fd >= 0 && ftruncate(fd, sizeof(struct pace)) == 0);
  struct pace *pace = mmap(NULL, sizeof *pace, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
  EXPECT(pace != MAP_FAILED);
  close(fd);
  return pace;
}

static void keep_pace(struct pace *pace, int size) {
  int goal = (pace->arrivals++ / size + 1) * size;
  while (pace->arrivals < goal)
    sleep_ms(1);
}

/* Whatever succeeds must give the right sum. */
static c10d_status set_up_and_sum(c10d_group **group, c10d_group **child) {
  int one = 1, sum = 0;
  c10d_status status = c10d_group_create(&(c10d_group_options){.timeout_ms = 250}, group);
  if (status == C10D_OK)
    status = c10d_group_split(*group, 0, 0, child);
  if (status == C10D_OK)
    status = c10d_allreduce(*child, c10d_tensor_wrap(&sum, 1, C10D_INT32, C10D_CPU),
                            c10d_tensor_wrap(&one, 1, C10D_INT32, C10D_CPU), C10D_SUM, NULL);
  EXPECT(status == C10D_OK ? sum == c10d_group_size(*group) : c10d_last_error()[0] != 0);
  return status;
}

/* The argument is the rank on which they fail. */
CASE_WITHOUT_GROUP(set_up_with_each_call_failing) {
  char path[64];
  snprintf(path, sizeof path, "/tmp/c10d-test-%d", getppid());
  bool is_victim = self->rank == strtol(self->argument, NULL, 10);
  struct pace *pace = open_pace(path);
  struct resources before = resources_now();
  keep_pace(pace, self->size);
  unlink(path);
  int round = 0;
  while (pace->last_round == 0) {
    c10d_group *group = NULL, *child = NULL;
    keep_pace(pace, self->size);
    failed_call = NULL;
    calls_until_failure = is_victim ? ++round : 0;
    c10d_status status = set_up_and_sum(&group, &child);
    calls_until_failure = 0;
    if (is_victim && !failed_call && status == C10D_OK)
      pace->last_round = round;
    EXPECT_OK(c10d_group_destroy(child));
    EXPECT_OK(c10d_group_destroy(group));
    expect_resources(before);
    keep_pace(pace, self->size);
  }
  EXPECT(pace->last_round > 40);
  if (is_victim)
    printf("%d calls failed in turn\n", round - 1);
}

/* For a process that is alone, so that no failure has to be waited out. */
static void fail_each_call_of(c10d_status (*attempt)(const struct rank *),
                              const struct rank *self) {
  EXPECT_OK(attempt(self)); /* loads what stays loaded */
  struct resources before = resources_now();
  int round = 0;
  do {
    failed_call = NULL;
    calls_until_failure = ++round;
    c10d_status status = attempt(self);
    calls_until_failure = 0;
    EXPECT_THAT(status == C10D_OK || (failed_call && c10d_last_error()[0]), "round %d gave %s: %s",
                round, c10d_status_name(status), c10d_last_error());
    expect_resources(before);
  } while (failed_call);
  EXPECT(round > 20);
  printf("%d calls failed in turn\n", round - 1);
}

static c10d_status tour_the_device(const struct rank *self) {
  return take_tour(self->device);
}

CASE_WITHOUT_GROUP(tour_with_each_call_failing) {
  fail_each_call_of(tour_the_device, self);
}

static c10d_status count_to_two(c10d_store *store) {
  char text[4];
  size_t size;
  TRY(c10d_store_add(store, "n", 1, NULL));
  TRY(c10d_store_get(store, "n", text, sizeof text, &size));
  EXPECT(size == 1 && text[0] == '2');
  return C10D_OK;
}

/* The second handle on a file replays what the first wrote. */
static c10d_status use_two_handles(const char *path, c10d_store **first, c10d_store **second) {
  char url[300] = "tcp://127.0.0.1:0";
  if (*path)
    snprintf(url, sizeof url, "file://%s", path);
  TRY(c10d_store_open(url, &(c10d_store_options){.timeout_ms = 2000, .serve = 1}, first));
  TRY(c10d_store_set(*first, *path ? "n" : "p/n", "1", 1));
  TRY(*path ? c10d_store_open(url, NULL, second) : c10d_store_prefixed(*first, "p", second));
  return count_to_two(*second);
}

static c10d_status use_a_store(const struct rank *self) {
  c10d_store *first = NULL, *second = NULL;
  c10d_status status = use_two_handles(self->argument, &first, &second);
  c10d_store_close(first);
  c10d_store_close(second);
  if (*self->argument)
    unlink(self->argument);
  EXPECT_THAT(status != C10D_E_FORMAT, "a sound store was blamed: %s", c10d_last_error());
  return status;
}

/* The argument is a file store's path, or empty for a TCP store. */
CASE_WITHOUT_GROUP(store_with_each_call_failing) {
  fail_each_call_of(use_a_store, self);
}
