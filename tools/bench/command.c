/* `c10d bench`: this library as a contender. */
#include "base/error.h"
#include "base/numbers.h"
#include "bench/bench.h"
#include "commands.h"
#include "gpu_choice.h"
#include "output.h"

#include <stdio.h>
#include <stdlib.h>

#define COMMAND "c10d bench"

static c10d_group *group;
static c10d_reduce_op op;
static c10d_device gpu;
static c10d_tensor gpu_out, gpu_in;
static size_t *counts; /* one a rank */
static c10d_tensor *pieces;
static size_t piece_count;
static c10d_tensor indices[2]; /* out and in */

static bool succeeded(c10d_status status) {
  if (status != C10D_OK)
    failure(COMMAND, "%s", c10d_last_error());
  return status == C10D_OK;
}

static bool barrier(void) {
  return succeeded(c10d_barrier(group, NULL));
}

static bool maximum(double *values, int count) {
  c10d_tensor tensor = c10d_tensor_wrap(values, (size_t)count, C10D_FLOAT64, C10D_CPU);
  return succeeded(c10d_allreduce(group, tensor, tensor, C10D_MAX, NULL));
}

static c10d_status call_uneven(enum benchmark benchmark, c10d_tensor out, c10d_tensor in,
                               const c10d_call *call) {
  switch (benchmark) {
  case BENCH_REDUCE_SCATTER: return c10d_reduce_scatter_uneven(group, out, in, counts, op, call);
  case BENCH_ALLGATHER: return c10d_allgather_uneven(group, out, in, counts, call);
  case BENCH_GATHER: return c10d_gather_uneven(group, out, in, counts, 0, call);
  case BENCH_SCATTER: return c10d_scatter_uneven(group, out, in, counts, 0, call);
  default: return c10d_alltoall_uneven(group, out, in, counts, counts, call);
  }
}

static c10d_status call_collective(const struct bench_options *options, c10d_tensor out,
                                   c10d_tensor in, const c10d_call *call) {
  if (options->many)
    return c10d_allreduce_many(group, pieces, pieces, piece_count, op, call);
  if (options->uneven)
    return call_uneven(options->benchmark, out, in, call);
  switch (options->benchmark) {
  case BENCH_ALLREDUCE: return c10d_allreduce(group, out, in, op, call);
  case BENCH_REDUCE: return c10d_reduce(group, out, in, op, 0, call);
  case BENCH_REDUCE_SCATTER: return c10d_reduce_scatter(group, out, in, op, call);
  case BENCH_BROADCAST: return c10d_broadcast(group, out, 0, call);
  case BENCH_ALLGATHER: return c10d_allgather(group, out, in, call);
  case BENCH_GATHER: return c10d_gather(group, out, in, 0, call);
  case BENCH_SCATTER: return c10d_scatter(group, out, in, 0, call);
  case BENCH_ALLTOALL: return c10d_alltoall(group, out, in, call);
  case BENCH_SCAN: return c10d_scan(group, out, in, op, call);
  case BENCH_EXSCAN: return c10d_exscan(group, out, in, op, call);
  case BENCH_INDEXED:
    return c10d_allreduce_indexed(group, out, indices[0], in, indices[1], op, call);
  default: return c10d_barrier(group, call);
  }
}

static c10d_status wait_if_needed(const c10d_call *call, c10d_status status) {
  return call && status == C10D_OK ? c10d_work_wait(*call->work) : status;
}

static c10d_status run_pair(const struct trial *trial, c10d_tensor out, c10d_tensor in,
                            const c10d_call *call) {
  int partner = partner_of(trial);
  if (trial->options->benchmark == BENCH_SWAP || partner == trial->rank)
    return wait_if_needed(call, c10d_exchange(group, &(c10d_transfer){in, partner, 0}, 1,
                                              &(c10d_transfer){out, partner, 0}, 1, call));
  if (trial->rank < partner)
    TRY(wait_if_needed(call, c10d_send(group, in, partner, 0, call)));
  TRY(wait_if_needed(call, c10d_recv(group, out, partner, 0, call)));
  return trial->rank < partner ? C10D_OK
                               : wait_if_needed(call, c10d_send(group, in, partner, 0, call));
}

static c10d_status run_call(const struct trial *trial, c10d_tensor out, c10d_tensor in) {
  c10d_work *work;
  const c10d_call *call = trial->options->work ? &(c10d_call){.work = &work} : NULL;
  return benchmarks[trial->options->benchmark].paired
             ? run_pair(trial, out, in, call)
             : wait_if_needed(call, call_collective(trial->options, out, in, call));
}

/* Each line of --batch may differ. */
static c10d_status listen_if_asked(const struct trial *trial, bool listens) {
  static c10d_work *listener;
  static char byte;
  if (listens && !listener)
    return c10d_recv(group, c10d_tensor_wrap(&byte, 1, C10D_INT8, C10D_CPU), partner_of(trial), 1,
                     &(c10d_call){.work = &listener, .timeout_ms = C10D_FOREVER});
  if (listens || !listener)
    return C10D_OK;
  c10d_status status = c10d_work_cancel(listener, &(bool){false});
  c10d_work_release(listener);
  listener = NULL;
  return status;
}

static void *allocate(size_t bytes) {
  c10d_tensor tensor;
  return succeeded(c10d_group_alloc(group, bytes, C10D_UINT8, C10D_CPU, &tensor)) ? tensor.data
                                                                                  : NULL;
}

static bool release(void *data, size_t bytes) {
  return succeeded(c10d_group_free(group, c10d_tensor_wrap(data, bytes, C10D_UINT8, C10D_CPU)));
}

static bool call_on_cpu(const struct trial *trial) {
  return succeeded(run_call(trial, trial->out, trial->in));
}

static bool call_on_gpu(const struct trial *trial) {
  return succeeded(run_call(trial, gpu_out, gpu_in)) && succeeded(c10d_group_sync(group));
}

static void free_gpu_tensors(void) {
  if (gpu_out.data && gpu_out.data != gpu_in.data)
    c10d_tensor_free(gpu_out);
  if (gpu_in.data)
    c10d_tensor_free(gpu_in);
  gpu_out = gpu_in = (c10d_tensor){0};
}

static bool upload(const struct trial *trial) {
  if (!gpu_in.data || gpu_in.count != trial->in.count) {
    free_gpu_tensors();
    if (!succeeded(c10d_tensor_alloc(trial->in.count, trial->in.dtype, gpu, &gpu_in)))
      return false;
    if (trial->out.data == trial->in.data)
      gpu_out = gpu_in;
    else if (!succeeded(c10d_tensor_alloc(trial->out.count, trial->out.dtype, gpu, &gpu_out)))
      return false;
  }
  return succeeded(c10d_tensor_copy(gpu_in, trial->in));
}

static bool cut_into_pieces(c10d_tensor tensor) {
  size_t piece = PIECE_BYTES / c10d_dtype_size(tensor.dtype);
  piece_count = divide_up(tensor.count, piece);
  free(pieces);
  pieces = calloc(piece_count + 1, sizeof *pieces);
  for (size_t i = 0; pieces && i < piece_count; i++)
    pieces[i] =
        c10d_tensor_wrap((char *)tensor.data + i * PIECE_BYTES,
                         min_size(piece, tensor.count - i * piece), tensor.dtype, tensor.device);
  return succeeded(pieces ? C10D_OK : FAIL_MEMORY("the list"));
}

static void free_indices(void) {
  for (int i = 0; i < 2 && indices[i].data; i++)
    c10d_tensor_free(indices[i]);
  indices[0] = indices[1] = (c10d_tensor){0};
}

/* Their values matter to no check. On the CPU they are written each time, as the input is. */
static c10d_status make_indices(const struct trial *trial) {
  c10d_device device = trial->options->cuda ? gpu : C10D_CPU;
  if (!indices[1].data || indices[1].count != trial->in.count) {
    free_indices();
    for (int i = 0; i < 2; i++)
      TRY(c10d_tensor_alloc(trial->in.count, C10D_INT64, device, &indices[i]));
  }
  for (size_t i = 0; i < trial->in.count && !trial->options->cuda; i++)
    ((int64_t *)indices[1].data)[i] = trial->rank;
  return C10D_OK;
}

static c10d_status add(void *out, const void *left, const void *right, size_t count,
                       void *context) {
  (void)context;
  bench_add(out, left, right, count);
  return C10D_OK;
}

static bool prepare(const struct trial *trial) {
  const struct bench_options *options = trial->options;
  op = options->op_kind == C10D_OP_PREMUL_SUM ? C10D_PREMUL_SUM((int)BENCH_FACTOR)
                                              : c10d_reduce_op_of(options->op_kind, C10D_NO_FACTOR);
  if (options->op_kind == C10D_OP_USER &&
      !succeeded(c10d_reduce_op_define(&(c10d_user_op){"add", add, .dtype = C10D_FLOAT32}, &op)))
    return false;
  if (options->benchmark == BENCH_INDEXED && !succeeded(make_indices(trial)))
    return false;
  if (!counts && !(counts = calloc((size_t)trial->size, sizeof *counts)))
    return succeeded(FAIL_MEMORY("the counts"));
  for (int rank = 0; rank < trial->size; rank++)
    counts[rank] = trial->part;
  return succeeded(listen_if_asked(trial, options->listens)) && (!options->cuda || upload(trial)) &&
         (!options->many || cut_into_pieces(options->cuda ? gpu_in : trial->in));
}

static bool download(const struct trial *trial) {
  return succeeded(c10d_tensor_copy(trial->out, gpu_out));
}

static int run_in_group(const struct bench_options *options) {
  char name[64];
  struct contender contender = {.name = name,
                                .rank = c10d_group_rank(group),
                                .size = c10d_group_size(group),
                                .barrier = barrier,
                                .maximum = maximum,
                                .call = call_on_cpu,
                                .prepare = prepare,
                                .allocate = allocate,
                                .release = release};
  if (options->cuda) {
    gpu = C10D_CUDA(device_for_local_rank(c10d_group_local_rank(group)));
    if (!succeeded(c10d_group_bind(group, gpu)))
      return EXIT_FAILURE;
    contender.call = call_on_gpu;
    contender.download = download;
  }
  snprintf(name, sizeof name, "c10d %s", c10d_version());
  contender.backend = c10d_group_backend(group, options->cuda ? gpu : C10D_CPU);
  int status = bench_run(&contender, options);
  return succeeded(listen_if_asked(NULL, false)) && barrier() ? status : EXIT_FAILURE;
}

int command_bench(int argc, char **argv) {
  struct bench_options options;
  int status = bench_parse(COMMAND, argc, argv, &options);
  if (status != USAGE_GO_ON)
    return status;
  if (!succeeded(c10d_group_create(NULL, &group)))
    return EXIT_FAILURE;
  status = run_in_group(&options);
  if (!succeeded(c10d_group_destroy(group)))
    status = EXIT_FAILURE;
  free_gpu_tensors();
  free_indices();
  free(counts);
  free(pieces);
  return status;
}
