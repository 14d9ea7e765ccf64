#include "bench/bench.h"

const struct benchmark_traits benchmarks[BENCH_LIMIT] = {
    [BENCH_ALLREDUCE] = {"allreduce", .reduces = true, .in_place = true},
    [BENCH_REDUCE] = {"reduce", .reduces = true, .to_root = true},
    [BENCH_REDUCE_SCATTER] = {"reduce_scatter", .reduces = true, .splits = true},
    [BENCH_BROADCAST] = {"broadcast", .in_place = true},
    [BENCH_ALLGATHER] = {"allgather", .joins = true},
    [BENCH_GATHER] = {"gather", .joins = true, .to_root = true},
    [BENCH_SCATTER] = {"scatter", .splits = true},
    [BENCH_ALLTOALL] = {"alltoall", .splits = true, .joins = true},
    [BENCH_BARRIER] = {"barrier"},
};
