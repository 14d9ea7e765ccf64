/* gpu_bench holds c10d's GPU code to its targets, against the driver and NCCL called by hand. */
#pragma once

#include <c10d/c10d.h>
#include <cuda.h>

struct bench {
  c10d_group *group;
  c10d_device device; /* current on the main thread */
  CUstream stream;
  bool rehearsal; /* tiny sizes, and no verdicts: the simulator's timings mean nothing */
  int misses;
};

/* Each ends the program on a failure. */
void must(c10d_status status);
#define MUST_SUCCEED(call) must_be_zero((int)(call), #call)
void must_be_zero(int result, const char *call);

void *device_bytes(const struct bench *bench, size_t bytes, unsigned char value);

/* Sorts the samples. */
double median(double *samples, int count);

/* The word for a table's last column. It also counts the misses. */
const char *verdict(struct bench *bench, bool met);

/* Only rank 0 prints. */
void report(const struct bench *bench, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Ends the program if the group would stage. */
void bind_to_nccl(const struct bench *bench);

void prepare_own_cost(int gpu);

void measure_enqueue(struct bench *bench);
void measure_own_cost(struct bench *bench);
void measure_lists(struct bench *bench);
void measure_sizes(struct bench *bench);
void measure_folds(struct bench *bench);
