/* Counts what an enqueue costs beside NCCL's own call. The linker sends here the library's calls
 * that allocate, start or wake a thread, or enter the kernel, and the simulator counts those into
 * CUDA. */
#include "ranks/gpu/tools.h"

#include "base/numbers.h"

#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/socket.h>
#include <time.h>

static _Thread_local const char *costly_call;

// NOLINTBEGIN(bugprone-reserved-identifier)
#define WRAP(type, name, parameters, arguments)                                                    \
  type __real_##name parameters;                                                                   \
  type __wrap_##name parameters;                                                                   \
  type __wrap_##name parameters {                                                                  \
    costly_call = #name;                                                                           \
    return __real_##name arguments;                                                                \
  }

// clang-format off
WRAP(void *, malloc, (size_t a), (a))
WRAP(void *, calloc, (size_t a, size_t b), (a, b))
WRAP(void *, realloc, (void *a, size_t b), (a, b))
WRAP(void *, aligned_alloc, (size_t a, size_t b), (a, b))
WRAP(int, pthread_create, (pthread_t *a, const pthread_attr_t *b, void *(*c)(void *), void *d), (a, b, c, d))
WRAP(int, pthread_cond_signal, (pthread_cond_t *a), (a))
WRAP(int, pthread_cond_broadcast, (pthread_cond_t *a), (a))
WRAP(long, syscall, (long a, long b, long c, long d, long e, long f, long g), (a, b, c, d, e, f, g))
WRAP(int, sched_yield, (void), ())
WRAP(int, nanosleep, (const struct timespec *a, struct timespec *b), (a, b))
WRAP(int, poll, (struct pollfd *a, nfds_t b, int c), (a, b, c))
WRAP(int, eventfd_write, (int a, uint64_t b), (a, b))
WRAP(ssize_t, write, (int a, const void *b, size_t c), (a, b, c))
WRAP(ssize_t, sendmsg, (int a, const struct msghdr *b, int c), (a, b, c))
// clang-format on
// NOLINTEND(bugprone-reserved-identifier)

enum { CALLS = 100 };

enum sort { PLAIN, WITH_FACTOR, WITH_WORK, LIST, EXCHANGE, SORTS };

static void enqueue(const struct rank *self, enum sort sort, c10d_tensor tensor, CUstream stream) {
  c10d_tensor halves[] = {slice_tensor(tensor, 0, 1), slice_tensor(tensor, 1, 1)};
  c10d_work *work = NULL;
  c10d_call call = {.stream = stream, .work = sort == WITH_WORK ? &work : NULL};
  if (sort == LIST)
    EXPECT_OK(c10d_allreduce_many(self->group, halves, halves, 2, C10D_MAX, &call));
  else if (sort == EXCHANGE)
    EXPECT_OK(c10d_exchange(self->group, &(c10d_transfer){halves[0], !self->rank, 0}, 1,
                            &(c10d_transfer){halves[1], !self->rank, 0}, 1, &call));
  else
    EXPECT_OK(c10d_allreduce(self->group, tensor, tensor,
                             sort == WITH_FACTOR ? C10D_PREMUL_SUM(0.5) : C10D_MAX, &call));
  if (work)
    EXPECT_OK(c10d_work_wait_stream(work, stream));
  c10d_work_release(work);
}

/* Works and lists get their memory when that many are first pending at once. */
static void warm_up(const struct rank *self, enum sort sort, c10d_tensor tensor, CUstream stream) {
  enqueue(self, sort, tensor, stream);
  close_gate(stream);
  for (int i = 0; i < (sort < WITH_WORK ? 0 : 2 * CALLS); i++)
    enqueue(self, sort, tensor, stream);
  open_gate();
  EXPECT_OK(c10d_group_sync(self->group));
}

static void check_costs(const struct rank *self, enum sort sort, c10d_tensor tensor,
                        CUstream stream) {
  const struct {
    const char *point;
    uint64_t each;
  } costs[] = {{"NCCL thread", 0},    {"allocation", 0},
               {"host wait", 0},      {"launch", 0},
               {"cuStreamGetCtx", 0}, {"cuStreamWaitEvent", sort == WITH_WORK},
               {"cuEventRecord", 1},  {"ncclGroupEnd", 1}};
  uint64_t before[LENGTH(costs)];
  warm_up(self, sort, tensor, stream);
  EXPECT(costly_call); /* waiting has its costs, so the wrappers are in place */
  for (size_t i = 0; i < LENGTH(costs); i++)
    before[i] = passes(costs[i].point);
  costly_call = NULL;
  for (int i = 0; i < CALLS; i++)
    enqueue(self, sort, tensor, stream);
  EXPECT_THAT(!costly_call, "an enqueue of sort %d called %s", sort, costly_call);
  for (size_t i = 0; i < LENGTH(costs); i++) {
    uint64_t found = passes(costs[i].point) - before[i];
    /* A work that has ended has no event to wait for. */
    EXPECT_THAT(found <= CALLS * costs[i].each, "sort %d passed \"%s\" %d times", sort,
                costs[i].point, (int)found);
  }
}

CASE(an_enqueue_costs_one_event) {
  EXPECT(self->size == 2);
  c10d_tensor tensor = put_tensor(self, (float[]){1, 1}, 2, C10D_FLOAT32);
  enter_gpu(self);
  CUstream stream = new_stream();
  for (enum sort sort = 0; sort < SORTS; sort++)
    check_costs(self, sort, tensor, stream);
  EXPECT_OK(c10d_group_sync(self->group));
  EXPECT_OK(CUDA(cuStreamDestroy, stream));
  drop_tensor(tensor);
  gpu_leave();
  puts("no costs");
}
