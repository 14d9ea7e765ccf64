/* How long one collective routine takes, as a ratio to another in the same run. */
#pragma once

#include "../examples/check.h"

#include <time.h>

typedef void routine(const void *trial);

/* The slowest rank's. */
static inline double seconds_of(c10d_group *group, routine *run, const void *trial, size_t calls) {
  struct timespec start, end;
  check(c10d_barrier(group, NULL));
  clock_gettime(CLOCK_MONOTONIC, &start);
  for (size_t call = 0; call < calls; call++)
    run(trial);
  clock_gettime(CLOCK_MONOTONIC, &end);
  double seconds =
      (double)(end.tv_sec - start.tv_sec) + 1e-9 * (double)(end.tv_nsec - start.tv_nsec);
  check(c10d_allreduce(group, C10D_TENSOR(&seconds, 1), C10D_TENSOR(&seconds, 1), C10D_MAX, NULL));
  return seconds;
}

static inline int compare_doubles(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static inline double median_ratio(c10d_group *group, routine *run, routine *peer, const void *trial,
                                  size_t calls) {
  enum { ROUNDS = 31 };
  double ratios[ROUNDS];
  for (int round = 0; round < ROUNDS; round++)
    ratios[round] = seconds_of(group, run, trial, calls) / seconds_of(group, peer, trial, calls);
  qsort(ratios, ROUNDS, sizeof *ratios, compare_doubles);
  return ratios[ROUNDS / 2];
}
