#include "bench/bench.h"

#include "base/numbers.h"
#include "base/text.h"
#include "reduce_op/reduce_op.h"
#include "tensor/dtype.h"
#include "usage.h"

#include <getopt.h>
#include <stdio.h>
#include <string.h>

static const char help[] =
    "Usage: %s [OPTION...]\n"
    "\n"
    "Times a collective and checks its results. Start it with mpirun or `c10d run`.\n"
    "The input is rewritten before each call, a barrier comes first, and the time shown is the\n"
    "slowest rank's median. Allreduce and broadcast run in place. A size is that of the larger\n"
    "tensor.\n"
    "\n"
    "  -c, --collective NAME   allreduce (the default), reduce, reduce_scatter, broadcast,\n"
    "                          allgather, gather, scatter, alltoall or barrier; an uneven form,\n"
    "                          such as alltoall_uneven, with equal counts; or allreduce_many, on\n"
    "                          the tensor cut into pieces of 1 KiB\n"
    "  -s, --sizes LIST        such as 8,1K,64MiB\n"
    "  -b, --min-bytes SIZE    or a range: from 8 bytes,\n"
    "  -e, --max-bytes SIZE    to 64M,\n"
    "  -f, --factor N          each 2 times the last\n"
    "  -d, --dtype NAME        float32 (the default), float64, float16, bfloat16, float8_e4m3,\n"
    "                          float8_e5m2, int8 to int64, uint8 to uint64, complex64,\n"
    "                          complex128 or bool\n"
    "  -o, --op NAME           sum (the default), avg, product, min, max, band, bor, bxor or\n"
    "                          premul_sum\n"
    "  -i, --iterations N      calls at each size; by default fewer for larger sizes\n"
    "      --budget MS         or as many as fit in this time, from 3 to 2000\n"
    "      --memory KIND       own (the default): the heap; or group: from c10d_group_alloc\n"
    "      --work              make each call with `work`, and wait for it at once\n"
    "      --cuda              use the GPU of each rank's local rank\n"
    "      --json              print one JSON object a line\n"
    "      --batch             each rank reads lines of options from its standard input, the same\n"
    "                          on all ranks, and runs them in turn\n"
    "  -h, --help              show this text\n";

const char *benchmark_name(enum benchmark benchmark) {
  static const char *const names[BENCH_LIMIT] = {"allreduce", "reduce",    "reduce_scatter",
                                                 "broadcast", "allgather", "gather",
                                                 "scatter",   "alltoall",  "barrier"};
  return names[benchmark];
}

struct parser {
  struct bench_options *options;
  size_t least, most;
  int factor;
};

static bool parse_sizes(char *list, struct bench_options *options) {
  options->size_count = 0;
  for (char *start = list, *comma = list; comma; start = comma + 1) {
    comma = strchr(start, ',');
    if (comma)
      *comma = '\0';
    bool good = options->size_count < MOST_SIZES &&
                parse_size(start, &options->sizes[options->size_count++]);
    if (!comma || !good)
      return good;
  }
  return false;
}

#define FIND_BY_NAME(variable, first, limit, name_of)                                              \
  for ((variable) = (first); (int)(variable) < (int)(limit); (variable)++)                         \
    if (span_is(span_of(value), name_of(variable)))                                                \
  return true

static bool parse_collective(const char *text, struct bench_options *options) {
  struct span name = span_of(text);
  options->uneven = span_take_suffix(&name, "_uneven");
  options->many = !options->uneven && span_take_suffix(&name, "_many");
  enum benchmark found = 0;
  while (found < BENCH_LIMIT && !span_is(name, benchmark_name(found)))
    found++;
  options->benchmark = found;
  bool has_parts =
      found == BENCH_REDUCE_SCATTER || (found >= BENCH_ALLGATHER && found <= BENCH_ALLTOALL);
  return found < BENCH_LIMIT && (has_parts || !options->uneven) &&
         (found == BENCH_ALLREDUCE || !options->many);
}

static bool parse_value(struct parser *parser, int option, char *value) {
  struct bench_options *options = parser->options;
  switch (option) {
  case 'c': return parse_collective(value, options);
  case 'd': FIND_BY_NAME(options->dtype, C10D_BOOL, DTYPE_LIMIT, c10d_dtype_name); return false;
  case 'o': FIND_BY_NAME(options->op_kind, 0, OP_KIND_LIMIT, c10d_op_kind_name); return false;
  case 's': return parse_sizes(value, options);
  case 'b': return parse_size(value, &parser->least) && parser->least > 0;
  case 'e': return parse_size(value, &parser->most);
  case 'f': return parse_count(value, 1024, &parser->factor) && parser->factor > 1;
  case 'i': return parse_count(value, 10000000, &options->iterations);
  case 'T': return parse_count(value, 3600000, &options->budget_ms);
  case 'B': return options->batch = true;
  case 'M':
    options->group_memory = strcmp(value, "group") == 0;
    return options->group_memory || strcmp(value, "own") == 0;
  case 'W': return options->work = true;
  case 'C': return options->cuda = true;
  default: return options->json = true;
  }
}

static const struct option known[] = {{"collective", required_argument, NULL, 'c'},
                                      {"sizes", required_argument, NULL, 's'},
                                      {"min-bytes", required_argument, NULL, 'b'},
                                      {"max-bytes", required_argument, NULL, 'e'},
                                      {"factor", required_argument, NULL, 'f'},
                                      {"dtype", required_argument, NULL, 'd'},
                                      {"op", required_argument, NULL, 'o'},
                                      {"iterations", required_argument, NULL, 'i'},
                                      {"budget", required_argument, NULL, 'T'},
                                      {"batch", no_argument, NULL, 'B'},
                                      {"memory", required_argument, NULL, 'M'},
                                      {"work", no_argument, NULL, 'W'},
                                      {"cuda", no_argument, NULL, 'C'},
                                      {"json", no_argument, NULL, 'J'},
                                      {"help", no_argument, NULL, 'h'},
                                      {0}};

static int bad_value(const char *command, int option) {
  const struct option *entry = known;
  while (entry->val != option)
    entry++;
  return usage_error(command, "\"%s\" is not a value for --%s", optarg, entry->name);
}

int bench_parse(const char *command, int argc, char **argv, struct bench_options *out) {
  struct parser parser = {out, 8, 64 * MIB, 2};
  *out = (struct bench_options){.dtype = C10D_FLOAT32};
  optind = 0; /* getopt starts afresh */
  for (int option; (option = getopt_long(argc, argv, ":c:s:b:e:f:d:o:i:h", known, NULL)) != -1;) {
    if (option == 'h') {
      printf(help, command);
      return 0;
    }
    if (option == '?' || option == ':')
      return usage_bad_option(command, option, argv);
    if (!parse_value(&parser, option, optarg))
      return bad_value(command, option);
  }
  if (optind < argc)
    return usage_error(command, "unexpected \"%s\"", argv[optind]);
  if (out->cuda && (out->group_memory || out->batch))
    return usage_error(command, "--cuda does not go with %s",
                       out->batch ? "--batch" : "--memory group");
  if (out->benchmark == BENCH_BARRIER)
    out->sizes[0] = 0, out->size_count = 1;
  if (out->size_count == 0)
    for (size_t size = parser.least; size <= parser.most; size *= (size_t)parser.factor)
      out->sizes[out->size_count++] = size;
  return out->size_count ? BENCH_GO_ON : usage_error(command, "--min-bytes is above --max-bytes");
}
