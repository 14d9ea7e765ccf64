#include "bench/bench.h"

#include "base/numbers.h"
#include "reduce_op/reduce_op.h"
#include "tensor/dtype.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_ITERATIONS = 10000000, LONGEST_BUDGET_MS = 3600000, LARGEST_FACTOR = 1024 };
enum { MOST_WORDS = 64 };

enum {
  FLAG_COLLECTIVE,
  FLAG_SIZES,
  FLAG_MIN_BYTES,
  FLAG_MAX_BYTES,
  FLAG_FACTOR,
  FLAG_DTYPE,
  FLAG_OP,
  FLAG_ITERATIONS,
  FLAG_BUDGET,
  FLAG_MEMORY,
  FLAG_WORK,
  FLAG_LISTEN,
  FLAG_CUDA,
  FLAG_JSON,
  FLAG_QUIET,
  FLAG_BATCH,
  FLAG_LIMIT
};

static const struct syntax syntax =
    {.synopsis = "[OPTION...]",
     .description =
         "Times a collective and checks its results. Start it with 'c10d run' or mpirun.\n"
         "The input is rewritten before each call, a barrier comes first, and the time\n"
         "shown is the slowest rank's median. Allreduce and broadcast run in place.\n",
     .flags =
         {[FLAG_COLLECTIVE] = {"--collective", 'c', "NAME",
                               "allreduce (the default), reduce, reduce_scatter,\n"
                               "broadcast, allgather, gather, scatter, alltoall, scan,\n"
                               "exscan, allreduce_indexed (with --op min or max) or\n"
                               "barrier; an uneven form, such as alltoall_uneven, with\n"
                               "equal counts; allreduce_many, on pieces of 1 KiB; or,\n"
                               "in pairs of ranks, swap or ping_pong (a round trip)"},
          [FLAG_SIZES] = {"--sizes", 's', "LIST", "such as 8,1KiB,64M,1.5G; or else a range:"},
          [FLAG_MIN_BYTES] = {"--min-bytes", 'b', "SIZE", "its first size (8)"},
          [FLAG_MAX_BYTES] = {"--max-bytes", 'e', "SIZE", "its limit (64M)"},
          [FLAG_FACTOR] = {"--factor", 'f', "N", "each of its sizes is N times the last (2)"},
          [FLAG_DTYPE] = {"--dtype", 'd', "NAME",
                          "float32 (the default), float64, float16, bfloat16,\n"
                          "float8_e4m3, float8_e5m2, int8 to int64, uint8 to\n"
                          "uint64, complex64, complex128 or bool"},
          [FLAG_OP] = {"--op", 'o', "NAME",
                       "sum (the default), avg, product, min, max, band, bor,\n"
                       "bxor, premul_sum, land, lor, lxor, or user: a sum of\n"
                       "float32 by a C function"},
          [FLAG_ITERATIONS] = {"--iterations", 'i', "N",
                               "calls to time at each size; by default from 2000 for\n"
                               "small sizes to 9 for large ones"},
          [FLAG_BUDGET] = {"--budget",
                           0, "MS", "or as many as fit in MS milliseconds, from 3 to 2000"},
          [FLAG_MEMORY] = {"--memory",
                           0, "KIND", "own (the default): the heap; group: c10d_group_alloc"},
          [FLAG_WORK] = {"--work", 0, NULL, "make each call with `work`, and wait for it at once"},
          [FLAG_LISTEN] = {"--listen", 0, NULL, "keep a receive with `work` pending all the while"},
          [FLAG_CUDA] = {"--cuda", 0, NULL, "use CUDA tensors, on one GPU for each rank"},
          [FLAG_JSON] = {"--json", 0, NULL, "print one JSON object a line"},
          [FLAG_QUIET] = {"--quiet", 'q', NULL, "show no progress on the standard error"},
          [FLAG_BATCH] = {"--batch", 0, NULL,
                          "run each line of options in the standard input; every\n"
                          "rank must be given the same lines"}},
     .closing = "A size is that of the larger tensor, and K, M, G and T are powers of 1024.\n"
                "The exit status is 1 if any result is wrong.\n"
                "\n"
                "Example: c10d run -n 2 c10d bench --sizes 8,1K,1M\n"};

/* Pairs of which one would be ignored. */
static const int rivals[][2] = {{FLAG_SIZES, FLAG_MIN_BYTES},
                                {FLAG_SIZES, FLAG_MAX_BYTES},
                                {FLAG_SIZES, FLAG_FACTOR},
                                {FLAG_ITERATIONS, FLAG_BUDGET}};

struct range {
  size_t least, most;
  int factor;
};

static const char *benchmark_name(int benchmark) {
  return benchmarks[benchmark].name;
}

static const char *dtype_name(int dtype) {
  return c10d_dtype_name((c10d_dtype)dtype);
}

static const char *op_name(int index) {
  return c10d_op_kind_name(op_kind_at((unsigned)index));
}

static const char *memory_name(int is_group_memory) {
  return is_group_memory ? "group" : "own";
}

static bool parse_collective(const char *text, struct bench_options *out) {
  struct span name = span_of(text);
  out->uneven = span_take_suffix(&name, "_uneven");
  out->many = !out->uneven && span_take_suffix(&name, "_many");
  char plain[64] = "";
  text_append(plain, sizeof plain, "%.*s", SPAN_ARGUMENTS(name));
  int found;
  if (!parse_name(plain, benchmark_name, 0, BENCH_LIMIT, &found))
    return false;
  out->benchmark = found;
  if (out->uneven && !benchmarks[found].splits && !benchmarks[found].joins)
    return FAIL(false, "%s has no uneven form", benchmark_name(found));
  return !out->many || found == BENCH_ALLREDUCE || FAIL(false, "only allreduce takes a list");
}

static bool parse_choice(int flag, const char *text, struct bench_options *out) {
  int found;
  if (flag == FLAG_DTYPE && parse_name(text, dtype_name, C10D_BOOL, DTYPE_LIMIT, &found))
    out->dtype = found;
  else if (flag == FLAG_OP && parse_name(text, op_name, 0, OP_KIND_LIMIT, &found))
    out->op_kind = op_kind_at((unsigned)found);
  else if (flag == FLAG_MEMORY && parse_name(text, memory_name, 0, 2, &found))
    out->group_memory = found;
  else
    return false;
  return true;
}

static bool parse_value(int flag, const char *text, struct range *range,
                        struct bench_options *out) {
  switch (flag) {
  case FLAG_COLLECTIVE: return parse_collective(text, out);
  case FLAG_SIZES: return parse_sizes(text, MOST_SIZES, out->sizes, &out->size_count);
  case FLAG_MIN_BYTES:
    return parse_size(text, &range->least) &&
           (range->least > 0 || FAIL(false, "a range cannot grow from 0"));
  case FLAG_MAX_BYTES: return parse_size(text, &range->most);
  case FLAG_FACTOR:
    return parse_count(text, LARGEST_FACTOR, &range->factor) &&
           (range->factor > 1 || FAIL(false, "a range cannot grow by a factor of 1"));
  case FLAG_ITERATIONS: return parse_count(text, MOST_ITERATIONS, &out->iterations);
  case FLAG_BUDGET: return parse_count(text, LONGEST_BUDGET_MS, &out->budget_ms);
  default: return parse_choice(flag, text, out);
  }
}

static int check_combination(const struct arguments *given, const struct bench_options *options) {
  for (size_t i = 0; i < LENGTH(rivals); i++)
    if (given->values[rivals[i][0]] && given->values[rivals[i][1]])
      return usage_error(given->command, "%s does not go with %s", syntax.flags[rivals[i][0]].name,
                         syntax.flags[rivals[i][1]].name);
  for (int flag = 0; options->batch && flag < FLAG_LIMIT; flag++)
    if (flag != FLAG_BATCH && given->values[flag])
      return usage_error(given->command,
                         "%s does not go with --batch, whose lines give the options",
                         syntax.flags[flag].name);
  if (options->cuda && options->group_memory)
    return usage_error(given->command, "--cuda does not go with --memory group");
  return USAGE_GO_ON;
}

static int settle_sizes(struct range range, struct bench_options *options) {
  if (options->benchmark == BENCH_BARRIER) {
    options->sizes[0] = 0;
    options->size_count = 1;
  }
  if (options->size_count > 0)
    return USAGE_GO_ON;
  if (range.least > range.most)
    return usage_error(options->command, "--min-bytes (%zu) is above --max-bytes (%zu)",
                       range.least, range.most);
  /* A size has fewer bits than MOST_SIZES. */
  for (size_t size = range.least; size <= range.most; size *= (size_t)range.factor)
    options->sizes[options->size_count++] = size;
  return USAGE_GO_ON;
}

int bench_parse(const char *command, int argc, char **argv, struct bench_options *out) {
  struct arguments given;
  int status = usage_parse(command, &syntax, argc, argv, &given);
  if (status != USAGE_GO_ON)
    return status;
  *out = (struct bench_options){.command = command,
                                .dtype = C10D_FLOAT32,
                                .work = given.values[FLAG_WORK] != NULL,
                                .listens = given.values[FLAG_LISTEN] != NULL,
                                .cuda = given.values[FLAG_CUDA] != NULL,
                                .json = given.values[FLAG_JSON] != NULL,
                                .quiet = given.values[FLAG_QUIET] != NULL,
                                .batch = given.values[FLAG_BATCH] != NULL};
  struct range range = {8, 64 * MIB, 2};
  for (int flag = 0; flag < FLAG_LIMIT; flag++)
    if (given.values[flag] && syntax.flags[flag].value &&
        !parse_value(flag, given.values[flag], &range, out))
      return usage_bad_value(&given, flag);
  status = check_combination(&given, out);
  return status == USAGE_GO_ON ? settle_sizes(range, out) : status;
}

int bench_parse_line(const char *command, char *line, struct bench_options *out) {
  char *words[MOST_WORDS + 1] = {"bench"}, *rest;
  int count = 1;
  for (char *word = strtok_r(line, " \t\r\n", &rest); word;
       word = strtok_r(NULL, " \t\r\n", &rest)) {
    if (count == MOST_WORDS)
      return usage_error(command, "a line has too many options");
    words[count++] = word;
  }
  int status = count > 1 ? bench_parse(command, count, words, out) : EXIT_SUCCESS;
  if (status == USAGE_GO_ON && (out->cuda || out->batch))
    return usage_error(command, "%s cannot be in a line of --batch",
                       out->cuda ? "--cuda" : "--batch");
  return status;
}
