/* The loop of `c10d bench`, on MPI. MPI's default handler ends the job on any error. */
#include "base/numbers.h"
#include "bench/bench.h"
#include "usage.h"

#include <mpi.h>

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_RANKS = 4096 };

static bool barrier(void) {
  return MPI_Barrier(MPI_COMM_WORLD) == MPI_SUCCESS;
}

static bool maximum(double *values, int count) {
  return MPI_Allreduce(MPI_IN_PLACE, values, count, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD) ==
         MPI_SUCCESS;
}

static void add(void *left, void *right, int *count, MPI_Datatype *type) {
  (void)type;
  bench_add(right, left, right, (size_t)*count);
}

static MPI_Op users_op;

/* MPI wants each value beside its index. Programs keep them so, and it is not timed. */
static struct pair {
  float value;
  int index;
} * pairs;

static int run_allreduce(const struct trial *trial) {
  c10d_op_kind kind = trial->options->op_kind;
  return MPI_Allreduce(MPI_IN_PLACE, trial->out.data, (int)trial->out.count,
                       kind == C10D_OP_LOR ? MPI_INT : MPI_FLOAT,
                       kind == C10D_OP_LOR    ? MPI_LOR
                       : kind == C10D_OP_USER ? users_op
                                              : MPI_SUM,
                       MPI_COMM_WORLD);
}

static int run_collective(const struct trial *trial) {
  void *out = trial->out.data, *in = trial->in.data;
  int outs = (int)trial->out.count, ins = (int)trial->in.count, part = ins / trial->size;
  MPI_Comm world = MPI_COMM_WORLD;
  switch (trial->options->benchmark) {
  case BENCH_ALLREDUCE: return run_allreduce(trial);
  case BENCH_SCAN: return MPI_Scan(in, out, ins, MPI_FLOAT, MPI_SUM, world);
  case BENCH_EXSCAN: return MPI_Exscan(in, out, ins, MPI_FLOAT, MPI_SUM, world);
  case BENCH_INDEXED:
    return MPI_Allreduce(pairs, pairs + ins, ins, MPI_FLOAT_INT, MPI_MAXLOC, world);
  case BENCH_REDUCE: return MPI_Reduce(in, out, ins, MPI_FLOAT, MPI_SUM, 0, world);
  case BENCH_REDUCE_SCATTER:
    return MPI_Reduce_scatter_block(in, out, outs, MPI_FLOAT, MPI_SUM, world);
  case BENCH_BROADCAST: return MPI_Bcast(out, outs, MPI_FLOAT, 0, world);
  case BENCH_ALLGATHER: return MPI_Allgather(in, ins, MPI_FLOAT, out, ins, MPI_FLOAT, world);
  case BENCH_GATHER: return MPI_Gather(in, ins, MPI_FLOAT, out, ins, MPI_FLOAT, 0, world);
  case BENCH_SCATTER: return MPI_Scatter(in, outs, MPI_FLOAT, out, outs, MPI_FLOAT, 0, world);
  case BENCH_ALLTOALL: return MPI_Alltoall(in, part, MPI_FLOAT, out, part, MPI_FLOAT, world);
  default: return MPI_Barrier(world);
  }
}

static int counts[MOST_RANKS], starts[MOST_RANKS];

static bool pair_up(const struct trial *trial) {
  static size_t room;
  if (room <= trial->in.count) {
    free(pairs);
    pairs = calloc(2 * (room = trial->in.count + 1), sizeof *pairs);
  }
  for (size_t i = 0; pairs && i < trial->in.count; i++)
    pairs[i] = (struct pair){((float *)trial->in.data)[i], trial->rank};
  return pairs || !usage_error("mpi_bench", "out of memory");
}

static bool download(const struct trial *trial) {
  for (size_t i = 0; trial->options->benchmark == BENCH_INDEXED && i < trial->in.count; i++)
    ((float *)trial->out.data)[i] = pairs[trial->in.count + i].value;
  return true;
}

static bool prepare(const struct trial *trial) {
  if (trial->options->benchmark == BENCH_INDEXED && !pair_up(trial))
    return false;
  for (int rank = 0; rank < trial->size && rank < MOST_RANKS; rank++) {
    counts[rank] = (int)trial->part;
    starts[rank] = rank * counts[rank];
  }
  return trial->size <= MOST_RANKS || !usage_error("mpi_bench", "at most %d ranks", MOST_RANKS);
}

static int run_uneven(const struct trial *trial) {
  void *out = trial->out.data, *in = trial->in.data;
  MPI_Datatype type = MPI_FLOAT;
  MPI_Comm world = MPI_COMM_WORLD;
  switch (trial->options->benchmark) {
  case BENCH_REDUCE_SCATTER: return MPI_Reduce_scatter(in, out, counts, type, MPI_SUM, world);
  case BENCH_ALLGATHER: return MPI_Allgatherv(in, *counts, type, out, counts, starts, type, world);
  case BENCH_GATHER: return MPI_Gatherv(in, *counts, type, out, counts, starts, type, 0, world);
  case BENCH_SCATTER: return MPI_Scatterv(in, counts, starts, type, out, *counts, type, 0, world);
  default: return MPI_Alltoallv(in, counts, starts, type, out, counts, starts, type, world);
  }
}

/* MPI has no call for a list. */
static int run_many(const struct trial *trial) {
  size_t piece = PIECE_BYTES / sizeof(float), count = trial->in.count;
  int status = MPI_SUCCESS;
  for (size_t start = 0; start < count && status == MPI_SUCCESS; start += piece)
    status = MPI_Allreduce(MPI_IN_PLACE, (float *)trial->in.data + start,
                           (int)min_size(piece, count - start), MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
  return status;
}

static int run_pair(const struct trial *trial) {
  void *out = trial->out.data, *in = trial->in.data;
  int count = (int)trial->in.count, partner = partner_of(trial);
  MPI_Comm world = MPI_COMM_WORLD;
  if (trial->options->benchmark == BENCH_SWAP || partner == trial->rank)
    return MPI_Sendrecv(in, count, MPI_FLOAT, partner, 0, out, count, MPI_FLOAT, partner, 0, world,
                        MPI_STATUS_IGNORE);
  if (trial->rank < partner)
    MPI_Send(in, count, MPI_FLOAT, partner, 0, world);
  int status = MPI_Recv(out, count, MPI_FLOAT, partner, 0, world, MPI_STATUS_IGNORE);
  return trial->rank < partner ? status : MPI_Send(in, count, MPI_FLOAT, partner, 0, world);
}

static bool call(const struct trial *trial) {
  const struct bench_options *options = trial->options;
  if (benchmarks[options->benchmark].paired)
    return run_pair(trial) == MPI_SUCCESS;
  return (options->many     ? run_many
          : options->uneven ? run_uneven
                            : run_collective)(trial) == MPI_SUCCESS;
}

static bool supports(const struct bench_options *options) {
  c10d_op_kind kind = options->op_kind;
  bool has_op = kind == (options->benchmark == BENCH_INDEXED ? C10D_OP_MAX : C10D_OP_SUM) ||
                (options->benchmark == BENCH_ALLREDUCE && !options->many &&
                 (kind == C10D_OP_LOR || kind == C10D_OP_USER));
  bool good = has_op && options->dtype == (kind == C10D_OP_LOR ? C10D_INT32 : C10D_FLOAT32) &&
              !options->cuda && !options->group_memory && !options->work && !options->listens;
  for (size_t i = 0; i < options->size_count; i++)
    good &= options->sizes[i] <= INT_MAX;
  if (!good)
    usage_error("mpi_bench", "only blocking float32 SUM on the heap, below 2 GiB, is compared; and "
                             "an indexed MAX, and allreduces of int32 LOR and of a user's op");
  return good;
}

int main(int argc, char **argv) {
  struct bench_options options;
  int status = bench_parse("mpi_bench", argc, argv, &options);
  if (status != USAGE_GO_ON)
    return status;
  struct contender contender = {.name = "MPI",
                                .supports = supports,
                                .barrier = barrier,
                                .maximum = maximum,
                                .call = call,
                                .prepare = prepare,
                                .download = download};
  MPI_Init(NULL, NULL);
  MPI_Op_create(add, 0, &users_op);
  MPI_Comm_rank(MPI_COMM_WORLD, &contender.rank);
  MPI_Comm_size(MPI_COMM_WORLD, &contender.size);
  status = bench_run(&contender, &options);
  MPI_Finalize();
  return status;
}
