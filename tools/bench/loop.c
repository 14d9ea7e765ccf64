#include "bench/bench.h"

#include "base/clock.h"
#include "base/numbers.h"

#include <stdio.h>
#include <stdlib.h>

struct result {
  size_t bytes, count;
  double microseconds, wrong;
};

static size_t room_for(const struct trial *trial) {
  return round_up(
      max_size(trial->in.count, trial->out.count) * c10d_dtype_size(trial->in.dtype) + 1, 4 * KIB);
}

static void *allocate(const struct contender *contender, const struct trial *trial) {
  return trial->options->group_memory ? contender->allocate(room_for(trial))
                                      : aligned_alloc(4 * KIB, room_for(trial));
}

static bool release(const struct contender *contender, const struct trial *trial, void *data) {
  if (trial->options->group_memory)
    return !data || contender->release(data, room_for(trial));
  free(data);
  return true;
}

static bool make_tensors(const struct contender *contender, struct trial *trial, size_t bytes) {
  enum benchmark benchmark = trial->options->benchmark;
  c10d_dtype dtype = trial->options->dtype;
  size_t count = bytes / c10d_dtype_size(dtype), ranks = (size_t)trial->size;
  bool shrinks = benchmark == BENCH_REDUCE_SCATTER || benchmark == BENCH_SCATTER;
  bool grows = benchmark == BENCH_ALLGATHER || benchmark == BENCH_GATHER;
  if (shrinks || grows || benchmark == BENCH_ALLTOALL)
    count = round_up(count, ranks);
  trial->in = c10d_tensor_wrap(NULL, grows ? count / ranks : count, dtype, C10D_CPU);
  trial->out = c10d_tensor_wrap(NULL, shrinks ? count / ranks : count, dtype, C10D_CPU);
  trial->part = count / ranks;
  trial->in.data = trial->out.data = allocate(contender, trial);
  if (benchmark != BENCH_ALLREDUCE && benchmark != BENCH_BROADCAST)
    trial->out.data = allocate(contender, trial);
  return trial->in.data && trial->out.data;
}

static int compare_times(const void *a, const void *b) {
  return (*(const int64_t *)a > *(const int64_t *)b) - (*(const int64_t *)a < *(const int64_t *)b);
}

static bool time_call(const struct contender *contender, const struct trial *trial, int round,
                      int64_t *time) {
  pattern_write(trial, round);
  if (!contender->prepare(trial) || !contender->barrier())
    return false;
  int64_t start = clock_now();
  bool done = contender->call(trial);
  *time = clock_now() - start;
  return done;
}

static bool time_calls(const struct contender *contender, const struct trial *trial, int64_t *times,
                       int iterations, struct result *result) {
  int warm_up = iterations / 10 + 2, last = warm_up + iterations - 1;
  double worst[2] = {0, 0};
  for (int round = 0; round <= last; round++) {
    if (!time_call(contender, trial, round, &times[round < warm_up ? 0 : round - warm_up]))
      return false;
    if (round != 0 && round != last)
      continue;
    if (contender->download && !contender->download(trial))
      return false;
    worst[1] += (double)pattern_check(trial, round);
  }
  qsort(times, (size_t)iterations, sizeof *times, compare_times);
  int64_t median = times[iterations / 2];
  worst[0] = (double)median / MICROSECOND;
  if (!contender->maximum(worst, 2))
    return false;
  size_t count = max_size(trial->in.count, trial->out.count);
  *result = (struct result){count * c10d_dtype_size(trial->in.dtype), count, worst[0], worst[1]};
  return true;
}

static bool measure(const struct contender *contender, const struct bench_options *options,
                    size_t bytes, struct result *result) {
  struct trial trial = {.options = options, .rank = contender->rank, .size = contender->size};
  int iterations = options->iterations;
  if (iterations == 0)
    iterations = (int)max_size(9, min_size(2000, 256 * MIB / (bytes + 1)));
  int64_t *times = malloc((size_t)iterations * sizeof *times);
  bool done = make_tensors(contender, &trial, bytes) && times;
  if (!done)
    fprintf(stderr, "%s: out of memory for %zu bytes\n", contender->name, bytes);
  done = done && time_calls(contender, &trial, times, iterations, result);
  if (trial.out.data != trial.in.data)
    done &= release(contender, &trial, trial.out.data);
  done &= release(contender, &trial, trial.in.data);
  free(times);
  return done;
}

/* As nccl-tests defines it: the traffic on a rank's link, for each byte of the tensor. */
static double bus_factor(enum benchmark benchmark, int ranks) {
  if (benchmark == BENCH_REDUCE || benchmark == BENCH_BROADCAST)
    return 1;
  return (benchmark == BENCH_ALLREDUCE ? 2.0 : 1.0) * (ranks - 1) / ranks;
}

static const char *suffix_of(const struct bench_options *options) {
  return options->uneven ? "_uneven" : options->many ? "_many" : "";
}

static void print_heading(const struct contender *contender, const struct bench_options *options) {
  printf("# %s: %s%s, %d rank%s\n", contender->name, benchmark_name(options->benchmark),
         suffix_of(options), contender->size, contender->size == 1 ? "" : "s");
  printf("# %10s %12s %12s %11s %11s %8s %8s %7s\n", "size", "count", "type", "redop", "time",
         "algbw", "busbw", "#wrong");
  printf("# %10s %12s %12s %11s %11s %8s %8s\n", "(B)", "(elements)", "", "", "(us)", "(GB/s)",
         "(GB/s)");
}

static void print_result(const struct contender *contender, const struct bench_options *options,
                         const struct result *result) {
  double bandwidth = result->bytes ? (double)result->bytes / result->microseconds / 1000 : 0;
  double bus = bandwidth * bus_factor(options->benchmark, contender->size);
  const char *dtype = c10d_dtype_name(options->dtype);
  const char *op =
      options->benchmark <= BENCH_REDUCE_SCATTER ? c10d_op_kind_name(options->op_kind) : "none";
  if (options->json)
    printf("{\"collective\": \"%s%s\", \"ranks\": %d, \"bytes\": %zu, \"count\": %zu, "
           "\"dtype\": \"%s\", \"op\": \"%s\", \"microseconds\": %.3f, \"algbw\": %.3f, "
           "\"busbw\": %.3f, \"wrong\": %.0f}\n",
           benchmark_name(options->benchmark), suffix_of(options), contender->size, result->bytes,
           result->count, dtype, op, result->microseconds, bandwidth, bus, result->wrong);
  else
    printf("%12zu %12zu %12s %11s %11.2f %8.2f %8.2f %7.0f\n", result->bytes, result->count, dtype,
           op, result->microseconds, bandwidth, bus, result->wrong);
  fflush(stdout);
}

int bench_run(const struct contender *contender, const struct bench_options *options) {
  bool prints = contender->rank == 0, all_right = true;
  if (prints && !options->json)
    print_heading(contender, options);
  for (size_t i = 0; i < options->size_count; i++) {
    struct result result = {0};
    if (!measure(contender, options, options->sizes[i], &result))
      return EXIT_FAILURE;
    if (prints)
      print_result(contender, options, &result);
    all_right &= result.wrong == 0;
  }
  if (prints && !all_right)
    fprintf(stderr, "%s: some results were wrong\n", contender->name);
  return all_right ? EXIT_SUCCESS : EXIT_FAILURE;
}
