/*   c10d run -n RANKS gpu_bench [--rehearse] (enqueue | own | fold | lists | sizes)...
 *
 * Each rank needs a GPU of its own, or an NCCL_HOSTID of its own. The status is 3 if a target was
 * missed. */
#include "gpu_bench.h"

#include "base/numbers.h"
#include "device/driver.h"
#include "gpu_choice.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { USAGE_STATUS = 2, MISSED_STATUS = 3 };

void must(c10d_status status) {
  if (status == C10D_OK)
    return;
  (void)fprintf(stderr, "gpu_bench: %s\n", c10d_last_error());
  exit(EXIT_FAILURE);
}

void must_be_zero(int result, const char *call) {
  if (result != 0)
    must(FAIL(C10D_E_DEVICE, "%s gave %d", call, result));
}

void *device_bytes(const struct bench *bench, size_t bytes, unsigned char value) {
  CUdeviceptr address = 0;
  MUST_SUCCEED(cuMemAlloc(&address, bytes));
  MUST_SUCCEED(cuMemsetD8Async(address, value, bytes, bench->stream));
  MUST_SUCCEED(cuStreamSynchronize(bench->stream));
  return (void *)address;
}

void bind_to_nccl(const struct bench *bench) {
  must(c10d_group_bind(bench->group, bench->device));
  const char *backend = c10d_group_backend(bench->group, bench->device);
  if (!backend || strcmp(backend, "nccl") != 0)
    must(FAIL(C10D_E_UNSUPPORTED, "the group does not use NCCL; give each rank its own GPU"));
}

static int compare_samples(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

double median(double *samples, int count) {
  qsort(samples, (size_t)count, sizeof *samples, compare_samples);
  return samples[count / 2];
}

const char *verdict(struct bench *bench, bool met) {
  if (bench->rehearsal)
    return "not judged";
  bench->misses += !met;
  return met ? "met" : "MISSED";
}

void report(const struct bench *bench, const char *format, ...) {
  if (c10d_group_rank(bench->group) != 0)
    return;
  va_list arguments;
  va_start(arguments, format);
  (void)vprintf(format, arguments);
  va_end(arguments);
  (void)fflush(stdout);
}

typedef void measurement(struct bench *bench);

static measurement *find_measurement(const char *name) {
  static const struct {
    const char *name;
    measurement *run;
  } known[] = {{"enqueue", measure_enqueue},
               {"own", measure_own_cost},
               {"fold", measure_folds},
               {"lists", measure_lists},
               {"sizes", measure_sizes}};
  for (size_t i = 0; name && i < LENGTH(known); i++)
    if (strcmp(name, known[i].name) == 0)
      return known[i].run;
  (void)fputs("usage: gpu_bench [--rehearse] (enqueue | own | fold | lists | sizes)...\n", stderr);
  exit(USAGE_STATUS);
}

int main(int argc, char **argv) {
  struct bench bench = {.rehearsal = argc > 1 && strcmp(argv[1], "--rehearse") == 0};
  int first = 1 + bench.rehearsal;
  bool measures_own_cost = false;
  for (int i = first; i == first || i < argc; i++)
    measures_own_cost |= find_measurement(argv[i]) == measure_own_cost;

  must(c10d_group_create(NULL, &bench.group));
  bench.device = C10D_CUDA(device_for_local_rank(c10d_group_local_rank(bench.group)));
  must(gpu_enter(bench.device.index));
  if (measures_own_cost)
    prepare_own_cost(bench.device.index);
  MUST_SUCCEED(cuStreamCreate(&bench.stream, CU_STREAM_NON_BLOCKING));
  for (int i = first; i < argc; i++)
    find_measurement(argv[i])(&bench);
  bool judges = c10d_group_rank(bench.group) == 0;
  must(c10d_group_destroy(bench.group));
  MUST_SUCCEED(cuStreamDestroy(bench.stream));
  gpu_leave();
  return judges && bench.misses > 0 ? MISSED_STATUS : EXIT_SUCCESS;
}
