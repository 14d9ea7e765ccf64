/* The fold kernels against a copy within the GPU. Bandwidth counts the bytes read and written. */
#include "gpu_bench.h"

#include "base/clock.h"
#include "base/numbers.h"
#include "kernels/gpu_launch.h"

#define TARGET_PERCENT 80.0

enum { ROUNDS = 9, LAUNCHES = 8, MOST_SOURCES = 8 };

static const struct row {
  c10d_dtype dtype;
  c10d_op_kind kind;
  int sources;
} rows[] = {
    {C10D_FLOAT32, C10D_OP_SUM, 2},        {C10D_FLOAT32, C10D_OP_SUM, MOST_SOURCES},
    {C10D_BFLOAT16, C10D_OP_SUM, 2},       {C10D_BFLOAT16, C10D_OP_AVG, MOST_SOURCES},
    {C10D_FLOAT16, C10D_OP_PREMUL_SUM, 1}, {C10D_FLOAT8_E4M3, C10D_OP_SUM, 2},
    {C10D_UINT8, C10D_OP_BXOR, 2},         {C10D_INT32, C10D_OP_AVG, 2},
};

struct workload {
  struct bench *bench;
  struct gpu_kernels kernels;
  char *out, *in;
  size_t bytes; /* of each source */
};

static void enqueue_fold(const struct workload *work, const struct row *row) {
  c10d_factor factor = row->kind == C10D_OP_PREMUL_SUM ? c10d_factor_real(0.5) : C10D_NO_FACTOR;
  c10d_reduce_op op = c10d_reduce_op_of(row->kind, factor);
  struct reduction reduction;
  struct fold_source sources[MOST_SOURCES];
  must(reduction_lower(&op, row->dtype, work->bench->device, &reduction));
  for (int i = 0; i < row->sources; i++)
    sources[i] = (struct fold_source){work->in + (size_t)i * work->bytes, 1, false};
  struct fold fold = {work->out,    true, sources,
                      row->sources, NULL, work->bytes / reduction.raw_size};
  must(gpu_fold(&work->kernels, &reduction, &fold, work->bench->stream));
}

/* In GB/s. Without a row, of the copy. */
static double bandwidth_of(const struct workload *work, const struct row *row) {
  CUstream stream = work->bench->stream;
  double moved = (double)work->bytes * LAUNCHES * (1 + (row ? row->sources : 1));
  double samples[ROUNDS];
  for (int round = 0; round < ROUNDS; round++) {
    int64_t start = clock_now();
    for (int launch = 0; launch < LAUNCHES; launch++) {
      if (row)
        enqueue_fold(work, row);
      else
        MUST_SUCCEED(cuMemcpyAsync((uintptr_t)work->out, (uintptr_t)work->in, work->bytes, stream));
    }
    MUST_SUCCEED(cuStreamSynchronize(stream));
    samples[round] = moved / (double)(clock_now() - start);
  }
  return median(samples, ROUNDS);
}

void measure_folds(struct bench *bench) {
  /* Several times any GPU's cache. */
  struct workload work = {.bench = bench, .bytes = bench->rehearsal ? KIB : 256 * MIB};
  must(gpu_kernels_load(bench->device.index, &work.kernels));
  work.out = device_bytes(bench, work.bytes, 0);
  work.in = device_bytes(bench, MOST_SOURCES * work.bytes, 0x3c);
  report(bench, "Bandwidth of a fold, in GB/s (target: at least %g%% of a copy's)\n",
         TARGET_PERCENT);
  report(bench, "%12s %12s %8s %9s %9s %7s\n", "dtype", "op", "sources", "copy", "fold", "share");
  for (const struct row *row = rows; row < rows + LENGTH(rows); row++) {
    double copy = bandwidth_of(&work, NULL), fold = bandwidth_of(&work, row);
    report(bench, "%12s %12s %8d %9.1f %9.1f %6.0f%%  %s\n", c10d_dtype_name(row->dtype),
           c10d_op_kind_name(row->kind), row->sources, copy, fold, 100 * fold / copy,
           verdict(bench, 100 * fold / copy >= TARGET_PERCENT));
  }
  MUST_SUCCEED(cuMemFree((uintptr_t)work.out));
  MUST_SUCCEED(cuMemFree((uintptr_t)work.in));
}
