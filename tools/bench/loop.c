#include "bench/bench.h"

#include "base/clock.h"
#include "base/numbers.h"
#include "usage.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

enum { LEAST_CALLS = 3, MOST_CALLS = 2000, MOST_WORDS = 64 };

struct result {
  size_t bytes, count;
  int calls;
  double microseconds, wrong, peak_bytes;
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

static bool check(const struct contender *contender, const struct trial *trial, int round,
                  double *wrong) {
  if (contender->download && !contender->download(trial))
    return false;
  *wrong += (double)pattern_check(trial, round);
  return true;
}

/* The first calls only warm up. */
static int with_warm_up(int calls) {
  return calls + calls / 10 + 1;
}

/* Makes up to `most` calls, and returns how many of them count, or 0 after an error. Under a budget
 * they come in growing batches, after each of which the ranks agree on the time that has passed. */
static int fill_times(const struct contender *contender, const struct trial *trial, int64_t *times,
                      int most) {
  const struct bench_options *options = trial->options;
  bool has_budget = options->budget_ms && !options->iterations;
  int64_t start = clock_now();
  for (int made = 0, calls = has_budget ? LEAST_CALLS : most;;) {
    for (; made < with_warm_up(calls); made++)
      if (!time_call(contender, trial, made + 1, &times[made]))
        return 0;
    double spent = (double)(clock_now() - start) / MILLISECOND;
    if (calls == most)
      return calls;
    if (!contender->maximum(&spent, 1))
      return 0;
    double growth = options->budget_ms / spent;
    int next = (int)min_size((size_t)most, (size_t)(calls * (growth < 4 ? growth : 4)));
    if (next <= calls)
      return calls;
    calls = next;
  }
}

static double peak_memory(void) {
  struct rusage usage;
  return getrusage(RUSAGE_SELF, &usage) == 0 ? (double)usage.ru_maxrss * KIB : 0;
}

static bool time_calls(const struct contender *contender, const struct trial *trial, int64_t *times,
                       int most, struct result *result) {
  double wrong = 0;
  /* The first call pays for fresh pages and links, so it is outside the budget. */
  if (!time_call(contender, trial, 0, times) || !check(contender, trial, 0, &wrong))
    return false;
  int calls = fill_times(contender, trial, times, most);
  if (calls == 0 || !check(contender, trial, with_warm_up(calls), &wrong))
    return false;
  times += with_warm_up(calls) - calls;
  qsort(times, (size_t)calls, sizeof *times, compare_times);
  int64_t median = times[calls / 2];
  double worst[] = {(double)median / MICROSECOND, wrong, peak_memory()};
  if (!contender->maximum(worst, LENGTH(worst)))
    return false;
  size_t count = max_size(trial->in.count, trial->out.count);
  *result = (struct result){
      count * c10d_dtype_size(trial->in.dtype), count, calls, worst[0], worst[1], worst[2]};
  return true;
}

static bool measure(const struct contender *contender, const struct bench_options *options,
                    size_t bytes, struct result *result) {
  struct trial trial = {.options = options, .rank = contender->rank, .size = contender->size};
  int iterations = options->iterations;
  if (iterations == 0)
    iterations = options->budget_ms
                     ? MOST_CALLS
                     : (int)max_size(9, min_size(MOST_CALLS, 256 * MIB / (bytes + 1)));
  int64_t *times = malloc((size_t)with_warm_up(iterations) * sizeof *times);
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
           "\"busbw\": %.3f, \"calls\": %d, \"peak_bytes\": %.0f, \"wrong\": %.0f}\n",
           benchmark_name(options->benchmark), suffix_of(options), contender->size, result->bytes,
           result->count, dtype, op, result->microseconds, bandwidth, bus, result->calls,
           result->peak_bytes, result->wrong);
  else
    printf("%12zu %12zu %12s %11s %11.2f %8.2f %8.2f %7.0f\n", result->bytes, result->count, dtype,
           op, result->microseconds, bandwidth, bus, result->wrong);
  fflush(stdout);
}

static int run_sizes(const struct contender *contender, const struct bench_options *options) {
  if (contender->supports && !contender->supports(options))
    return EXIT_USAGE;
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

static int run_line(const struct contender *contender, char *line) {
  char *words[MOST_WORDS + 1] = {"bench", "--batch"}, *rest;
  int count = 2;
  for (char *word = strtok_r(line, " \t\n", &rest); word; word = strtok_r(NULL, " \t\n", &rest)) {
    if (count == MOST_WORDS)
      return usage_error("c10d bench", "a line has too many options");
    words[count++] = word;
  }
  struct bench_options options;
  int status = bench_parse("c10d bench", count, words, &options);
  return status == BENCH_GO_ON ? run_sizes(contender, &options) : status;
}

int bench_run(const struct contender *contender, const struct bench_options *options) {
  if (!options->batch)
    return run_sizes(contender, options);
  int status = EXIT_SUCCESS;
  for (char line[4 * KIB]; status == EXIT_SUCCESS && fgets(line, sizeof line, stdin);)
    status = strlen(line) < sizeof line - 1 ? run_line(contender, line)
                                            : usage_error("c10d bench", "a line is too long");
  return status;
}
