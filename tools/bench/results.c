/* The results, as the table that nccl-tests prints or as JSON. */
#include "bench/bench.h"

#include "json.h"

enum { NAME_CAPACITY = 32 };

static void name_collective(const struct bench_options *options, char out[NAME_CAPACITY]) {
  const char *suffix = options->uneven ? "_uneven" : options->many ? "_many" : "";
  snprintf(out, NAME_CAPACITY, "%s%s", benchmarks[options->benchmark].name, suffix);
}

static const char *op_or_null(const struct bench_options *options) {
  return benchmarks[options->benchmark].reduces ? c10d_op_kind_name(options->op_kind) : NULL;
}

/* In GB/s. It is not finite if the clock was too coarse to see the call. */
static double algorithm_bandwidth(const struct result *result) {
  return result->bytes ? (double)result->bytes / result->microseconds / 1000 : 0;
}

/* As nccl-tests defines it: the traffic on a rank's link, for each byte of the tensor. */
static double bus_factor(enum benchmark benchmark, int ranks) {
  if (benchmark == BENCH_REDUCE || benchmark == BENCH_BROADCAST || benchmarks[benchmark].paired)
    return 1;
  return (benchmark == BENCH_ALLREDUCE ? 2.0 : 1.0) * (ranks - 1) / ranks;
}

void results_print_heading(const struct contender *contender, const struct bench_options *options) {
  if (options->json)
    return;
  char collective[NAME_CAPACITY];
  name_collective(options, collective);
  printf("# %s%s%s: %s, %d %s\n", contender->name, contender->backend ? " on " : "",
         contender->backend ? contender->backend : "", collective, contender->size,
         contender->size == 1 ? "rank (start more with 'c10d run' or mpirun)" : "ranks");
  printf("# %10s %12s %12s %11s %11s %8s %8s %7s\n", "size", "count", "type", "redop", "time",
         "algbw", "busbw", "#wrong");
  printf("# %10s %12s %12s %11s %11s %8s %8s\n", "(B)", "(elements)", "", "", "(us)", "(GB/s)",
         "(GB/s)");
}

static void write_conditions(struct json *json, const struct contender *contender,
                             const struct bench_options *options) {
  char collective[NAME_CAPACITY];
  name_collective(options, collective);
  json_string(json, "collective", collective);
  json_integer(json, "ranks", contender->size);
  json_string(json, "backend", contender->backend);
  json_string(json, "device", options->cuda ? "cuda" : "cpu");
  json_string(json, "memory", options->group_memory ? "group" : "own");
  json_bool(json, "work", options->work);
  json_string(json, "dtype",
              options->benchmark == BENCH_BARRIER ? NULL : c10d_dtype_name(options->dtype));
  json_string(json, "op", op_or_null(options));
}

static void print_json(const struct contender *contender, const struct bench_options *options,
                       const struct result *result) {
  double bandwidth = algorithm_bandwidth(result);
  struct json json = {.file = stdout};
  json_begin_object(&json, NULL);
  write_conditions(&json, contender, options);
  json_integer(&json, "bytes", (int64_t)result->bytes);
  json_integer(&json, "count", (int64_t)result->count);
  json_integer(&json, "calls", result->calls);
  json_number(&json, "microseconds", result->microseconds);
  json_number(&json, "algbw", bandwidth);
  json_number(&json, "busbw", bandwidth * bus_factor(options->benchmark, contender->size));
  json_integer(&json, "peak_bytes", (int64_t)result->peak_bytes);
  json_integer(&json, "wrong", (int64_t)result->wrong);
  json_end_object(&json);
}

static void print_row(const struct contender *contender, const struct bench_options *options,
                      const struct result *result) {
  double bandwidth = algorithm_bandwidth(result);
  const char *op = op_or_null(options);
  printf("%12zu %12zu %12s %11s %11.2f %8.2f %8.2f %7zu\n", result->bytes, result->count,
         c10d_dtype_name(options->dtype), op ? op : "none", result->microseconds, bandwidth,
         bandwidth * bus_factor(options->benchmark, contender->size), result->wrong);
}

void results_print(const struct contender *contender, const struct bench_options *options,
                   const struct result *result) {
  (options->json ? print_json : print_row)(contender, options, result);
}
