/* The benchmark loop. `c10d bench` and the programs that it is compared with all run this code, and
 * differ only in their struct contender. */
#pragma once

#include "usage.h"

#include <c10d/c10d.h>

enum { MOST_SIZES = 64, PIECE_BYTES = 1024 };

enum benchmark {
  BENCH_ALLREDUCE,
  BENCH_REDUCE,
  BENCH_REDUCE_SCATTER,
  BENCH_BROADCAST,
  BENCH_ALLGATHER,
  BENCH_GATHER,
  BENCH_SCATTER,
  BENCH_ALLTOALL,
  BENCH_SCAN,
  BENCH_EXSCAN,
  BENCH_INDEXED,
  BENCH_BARRIER,
  BENCH_SWAP,
  BENCH_PING_PONG,
  BENCH_LIMIT
};

struct benchmark_traits {
  const char *name;
  bool reduces, in_place;
  bool splits;  /* the input has a part for each rank */
  bool joins;   /* the output has a part from each rank */
  bool to_root; /* no other rank gets an output */
  bool scans;   /* over the ranks before this one, and in a scan itself */
  bool paired;  /* the output is the partner's input */
};

extern const struct benchmark_traits benchmarks[BENCH_LIMIT];

struct bench_options {
  const char *command; /* for messages */
  enum benchmark benchmark;
  c10d_dtype dtype;
  c10d_op_kind op_kind;
  bool uneven;       /* the uneven form, with equal counts */
  bool many;         /* an allreduce of a list: the tensor, cut into pieces of PIECE_BYTES */
  bool group_memory; /* tensors from c10d_group_alloc */
  bool work;         /* each call is made with `work`, and waited for at once */
  bool listens;      /* a receive with a work is pending all the while */
  bool cuda, json, quiet;
  bool batch;     /* the options of each run come from the standard input */
  int iterations; /* 0: by the budget, or else by the size */
  int budget_ms;
  size_t sizes[MOST_SIZES];
  size_t size_count;
};

/* Returns USAGE_GO_ON, or the status to exit with. */
int bench_parse(const char *command, int argc, char **argv, struct bench_options *out);

/* The same for a line of --batch, which it cuts up. A blank one gives EXIT_SUCCESS. */
int bench_parse_line(const char *command, char *line, struct bench_options *out);

/* One call's tensors, in host memory. They are the same tensor where the call is in place. The root
 * is rank 0, and PREMUL_SUM's factor is BENCH_FACTOR. */
struct trial {
  const struct bench_options *options;
  int rank, size;
  c10d_tensor out, in;
  size_t part; /* elements in one rank's part, where there are parts */
};

enum { BENCH_FACTOR = 2 };

/* What `--op user` does, to float32. */
static inline void bench_add(float *out, const float *left, const float *right, size_t count) {
  for (size_t i = 0; i < count; i++)
    out[i] = left[i] + right[i];
}

/* The last of an odd number of ranks is its own, and swaps with itself. */
static inline int partner_of(const struct trial *trial) {
  return (trial->rank ^ 1) < trial->size ? trial->rank ^ 1 : trial->rank;
}

/* Each function prints its own error, and returns false after one. */
struct contender {
  const char *name;
  const char *backend; /* may be NULL */
  int rank, size;
  bool (*supports)(const struct bench_options *options); /* may be NULL */
  bool (*barrier)(void);
  bool (*maximum)(double *values, int count);  /* over the ranks, in place */
  bool (*call)(const struct trial *trial);     /* the part that is timed */
  bool (*prepare)(const struct trial *trial);  /* before each call, and not timed */
  bool (*download)(const struct trial *trial); /* brings the output from a device; may be NULL */
  /* The contender's own host memory, for --memory group. All ranks call these together. */
  void *(*allocate)(size_t bytes);
  bool (*release)(void *data, size_t bytes);
};

/* Returns the status to exit with. */
int bench_run(const struct contender *contender, const struct bench_options *options);

/* ---- loop.c ---- */

/* The same on all ranks: each figure is the largest that any of them had. */
struct result {
  size_t bytes, count, wrong, peak_bytes;
  int calls;
  double microseconds;
  bool is_unwanted; /* a rank sets it beforehand, so that all stop together afterwards */
};

/* Times one size. False after an error, which has been printed. */
bool loop_measure(const struct contender *contender, const struct bench_options *options,
                  size_t bytes, struct result *result);

/* ---- results.c ---- */

void results_print_heading(const struct contender *contender, const struct bench_options *options);
void results_print(const struct contender *contender, const struct bench_options *options,
                   const struct result *result);

/* ---- pattern.c ---- */

/* Writes the input. Each `round` has other values. */
void pattern_write(const struct trial *trial, int round);

/* How many elements of the output are wrong. */
size_t pattern_check(const struct trial *trial, int round);
