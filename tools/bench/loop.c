/* Timing one size. */
#include "bench/bench.h"

#include "base/clock.h"
#include "base/numbers.h"
#include "output.h"
#include "progress.h"

#include <stdlib.h>
#include <sys/resource.h>

enum { LEAST_CALLS = 3, MOST_CALLS = 2000 };

static size_t room_for(const struct trial *trial) {
  return round_up(
      max_size(trial->in.count, trial->out.count) * c10d_dtype_size(trial->in.dtype) + 1, PAGE);
}

static void *allocate(const struct contender *contender, const struct trial *trial) {
  return trial->options->group_memory ? contender->allocate(room_for(trial))
                                      : aligned_alloc(PAGE, room_for(trial));
}

static bool release(const struct contender *contender, const struct trial *trial, void *data) {
  if (trial->options->group_memory)
    return !data || contender->release(data, room_for(trial));
  free(data);
  return true;
}

static bool make_tensors(const struct contender *contender, struct trial *trial, size_t bytes) {
  const struct benchmark_traits *traits = &benchmarks[trial->options->benchmark];
  c10d_dtype dtype = trial->options->dtype;
  size_t count = divide_up(bytes, c10d_dtype_size(dtype)), ranks = (size_t)trial->size;
  if (traits->splits || traits->joins)
    count = round_up(count, ranks);
  bool shrinks = traits->splits && !traits->joins, grows = traits->joins && !traits->splits;
  trial->in = c10d_tensor_wrap(NULL, grows ? count / ranks : count, dtype, C10D_CPU);
  trial->out = c10d_tensor_wrap(NULL, shrinks ? count / ranks : count, dtype, C10D_CPU);
  trial->part = count / ranks;
  trial->in.data = trial->out.data = allocate(contender, trial);
  if (!traits->in_place)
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

/* A series ends with its calls or with its budget, whichever is spent first. */
static void show_progress(const struct bench_options *options, int made, int most, int64_t start) {
  double done = (double)made / with_warm_up(most);
  if (options->budget_ms) {
    double spent = (double)(clock_now() - start) / MILLISECOND / options->budget_ms;
    done = spent > 1 ? 1 : spent > done ? spent : done;
  }
  progress_show(done);
}

/* Makes up to `most` calls, and returns how many of them count, or 0 after an error. Under a budget
 * they come in growing batches, after each of which the ranks agree on the time that has passed. */
static int fill_times(const struct contender *contender, const struct trial *trial, int64_t *times,
                      int most) {
  const struct bench_options *options = trial->options;
  int64_t start = clock_now();
  for (int made = 0, calls = options->budget_ms ? LEAST_CALLS : most;;) {
    for (; made < with_warm_up(calls); made++) {
      show_progress(options, made, most, start);
      if (!time_call(contender, trial, made + 1, &times[made]))
        return 0;
    }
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
  double worst[] = {(double)median / MICROSECOND, wrong, peak_memory(), result->is_unwanted};
  if (!contender->maximum(worst, LENGTH(worst)))
    return false;
  size_t count = max_size(trial->in.count, trial->out.count);
  *result = (struct result){.bytes = count * c10d_dtype_size(trial->in.dtype),
                            .count = count,
                            .calls = calls,
                            .microseconds = worst[0],
                            .wrong = (size_t)worst[1],
                            .peak_bytes = (size_t)worst[2],
                            .is_unwanted = worst[3] != 0};
  return true;
}

static int most_calls(const struct bench_options *options, size_t bytes) {
  if (options->iterations)
    return options->iterations;
  if (options->budget_ms)
    return MOST_CALLS;
  return (int)max_size(9, min_size(MOST_CALLS, 256 * MIB / (bytes + 1)));
}

bool loop_measure(const struct contender *contender, const struct bench_options *options,
                  size_t bytes, struct result *result) {
  struct trial trial = {.options = options, .rank = contender->rank, .size = contender->size};
  int most = most_calls(options, bytes);
  int64_t *times = malloc((size_t)with_warm_up(most) * sizeof *times);
  bool done = make_tensors(contender, &trial, bytes) && times;
  if (!done)
    failure(options->command, "out of memory for %zu bytes", bytes);
  done = done && time_calls(contender, &trial, times, most, result);
  if (trial.out.data != trial.in.data)
    done &= release(contender, &trial, trial.out.data);
  done &= release(contender, &trial, trial.in.data);
  free(times);
  return done;
}
