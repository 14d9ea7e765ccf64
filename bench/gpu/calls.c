/* c10d_allreduce against ncclAllReduce. The contenders take turns in each round, so that drift in
 * the GPU's clocks reaches all alike. A blocking communicator is what a program makes by default,
 * and is the yardstick; a nonblocking one shows NCCL's own price for deadlines. */
#include "gpu_bench.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/numbers.h"

#include <nccl.h>

#define ENQUEUE_TARGET_US 2.0
#define SIZES_TARGET_PERCENT 2.0
#define INPUT_BYTE 0x3f
#define INPUT_VALUE 0x1.7e7e7ep-1F /* four of those bytes */

enum { ROUNDS = 21, REHEARSAL_ROUNDS = 3 };
enum contender { BLOCKING, NONBLOCKING, C10D, CONTENDERS };

struct race {
  struct bench *bench;
  ncclComm_t communicators[C10D];
  float *out, *in;
};

/* In microseconds a call. */
struct timing {
  double enqueued, completed;
};

static ncclResult_t settle(ncclComm_t communicator, ncclResult_t result) {
  while (result == ncclInProgress)
    MUST_SUCCEED(ncclCommGetAsyncError(communicator, &result));
  return result;
}

static ncclComm_t open_communicator(c10d_group *group, bool blocking) {
  ncclUniqueId id = {{0}};
  if (c10d_group_rank(group) == 0)
    MUST_SUCCEED(ncclGetUniqueId(&id));
  must(c10d_broadcast(group, c10d_tensor_wrap(&id, sizeof id, C10D_UINT8, C10D_CPU), 0, NULL));
  ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
  config.blocking = blocking;
  ncclComm_t communicator = NULL;
  ncclResult_t started = ncclCommInitRankConfig(&communicator, c10d_group_size(group), id,
                                                c10d_group_rank(group), &config);
  MUST_SUCCEED(settle(communicator, started));
  return communicator;
}

static struct race open_race(struct bench *bench, size_t bytes) {
  bind_to_nccl(bench);
  struct race opened = {.bench = bench,
                        .out = device_bytes(bench, bytes, 0),
                        .in = device_bytes(bench, bytes, INPUT_BYTE)};
  for (enum contender raw = BLOCKING; raw < C10D; raw++)
    opened.communicators[raw] = open_communicator(bench->group, raw == BLOCKING);
  return opened;
}

static void close_race(const struct race *race) {
  for (enum contender raw = BLOCKING; raw < C10D; raw++) {
    MUST_SUCCEED(settle(race->communicators[raw], ncclCommFinalize(race->communicators[raw])));
    MUST_SUCCEED(ncclCommDestroy(race->communicators[raw]));
  }
  MUST_SUCCEED(cuMemFree((uintptr_t)race->out));
  MUST_SUCCEED(cuMemFree((uintptr_t)race->in));
}

static void enqueue(const struct race *race, enum contender contender, size_t count) {
  const struct bench *bench = race->bench;
  if (contender == C10D) {
    must(c10d_allreduce(bench->group,
                        c10d_tensor_wrap(race->out, count, C10D_FLOAT32, bench->device),
                        c10d_tensor_wrap(race->in, count, C10D_FLOAT32, bench->device), C10D_SUM,
                        &(c10d_call){.stream = bench->stream}));
    return;
  }
  ncclComm_t communicator = race->communicators[contender];
  MUST_SUCCEED(settle(communicator, ncclAllReduce(race->in, race->out, count, ncclFloat32, ncclSum,
                                                  communicator, bench->stream)));
}

/* Also clears the element, so that the next contender has to write it again. */
static void check_last_element(const struct race *race, size_t count) {
  float sum = 0;
  CUdeviceptr last = (uintptr_t)(race->out + count - 1);
  MUST_SUCCEED(cuMemcpy((uintptr_t)&sum, last, sizeof sum));
  float ratio = sum / (INPUT_VALUE * (float)c10d_group_size(race->bench->group));
  if (!(ratio > 0.999F && ratio < 1.001F))
    must(FAIL(C10D_E_DEVICE, "an allreduce of %zu elements gave %g", count, sum));
  MUST_SUCCEED(cuMemsetD8Async(last, 0, sizeof sum, race->bench->stream));
  MUST_SUCCEED(cuStreamSynchronize(race->bench->stream));
}

static struct timing time_batch(const struct race *race, enum contender contender, size_t count,
                                int calls) {
  must(c10d_barrier(race->bench->group, NULL));
  int64_t start = clock_now();
  for (int call = 0; call < calls; call++)
    enqueue(race, contender, count);
  int64_t enqueued = clock_now();
  MUST_SUCCEED(cuStreamSynchronize(race->bench->stream));
  int64_t completed = clock_now();
  must(c10d_group_sync(race->bench->group));
  check_last_element(race, count);
  double unit = (double)MICROSECOND * calls;
  return (struct timing){(double)(enqueued - start) / unit, (double)(completed - start) / unit};
}

/* Each contender's median round, on the slowest rank. */
static void run_race(const struct race *race, size_t count, int calls, struct timing *timings) {
  int rounds = race->bench->rehearsal ? REHEARSAL_ROUNDS : ROUNDS;
  double enqueued[CONTENDERS][ROUNDS], completed[CONTENDERS][ROUNDS];
  for (enum contender contender = 0; contender < CONTENDERS; contender++)
    time_batch(race, contender, count, 1); /* connects the ranks, and loads the kernel */
  for (int round = 0; round < rounds; round++) {
    for (enum contender contender = 0; contender < CONTENDERS; contender++) {
      struct timing batch = time_batch(race, contender, count, calls);
      enqueued[contender][round] = batch.enqueued;
      completed[contender][round] = batch.completed;
    }
  }
  for (enum contender contender = 0; contender < CONTENDERS; contender++)
    timings[contender] =
        (struct timing){median(enqueued[contender], rounds), median(completed[contender], rounds)};
  c10d_tensor all = c10d_tensor_wrap(timings, 2 * (size_t)CONTENDERS, C10D_FLOAT64, C10D_CPU);
  must(c10d_allreduce(race->bench->group, all, all, C10D_MAX, NULL));
}

/* Batches are short enough not to fill the driver's queue, where the host would wait. */
void measure_enqueue(struct bench *bench) {
  struct timing timings[CONTENDERS];
  struct race race = open_race(bench, KIB);
  run_race(&race, KIB / sizeof(float), bench->rehearsal ? 4 : 50, timings);
  double extra = timings[C10D].enqueued - timings[BLOCKING].enqueued;
  report(bench, "Host time to enqueue an allreduce on %d rank(s), in us (target: at most %+g)\n",
         c10d_group_size(bench->group), ENQUEUE_TARGET_US);
  report(bench, "%12s %12s %12s %9s\n", "NCCL", "nonblocking", "c10d", "extra");
  report(bench, "%12.2f %12.2f %12.2f %+9.2f  %s\n", timings[BLOCKING].enqueued,
         timings[NONBLOCKING].enqueued, timings[C10D].enqueued, extra,
         verdict(bench, extra <= ENQUEUE_TARGET_US));
  close_race(&race);
}

void measure_sizes(struct bench *bench) {
  size_t largest = bench->rehearsal ? 4 * KIB : 256 * MIB;
  struct race race = open_race(bench, largest);
  report(bench, "Time of a float32 allreduce on %d rank(s), in us (target: at most %+g%%)\n",
         c10d_group_size(bench->group), SIZES_TARGET_PERCENT);
  report(bench, "%12s %12s %12s %12s %9s\n", "bytes", "NCCL", "nonblocking", "c10d", "extra");
  for (size_t bytes = 16; bytes <= largest; bytes *= 4) {
    struct timing timings[CONTENDERS];
    size_t calls = max_size(2, min_size(50, largest / 4 / bytes));
    run_race(&race, bytes / sizeof(float), (int)calls, timings);
    double extra = 100 * (timings[C10D].completed / timings[BLOCKING].completed - 1);
    report(bench, "%12zu %12.2f %12.2f %12.2f %+8.1f%%  %s\n", bytes, timings[BLOCKING].completed,
           timings[NONBLOCKING].completed, timings[C10D].completed, extra,
           verdict(bench, extra <= SIZES_TARGET_PERCENT));
  }
  close_race(&race);
}
