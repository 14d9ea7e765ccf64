#include "bench/bench.h"

const struct benchmark_traits benchmarks[BENCH_LIMIT] = {
    [BENCH_ALLREDUCE] = {.name = "allreduce", .reduces = true, .in_place = true},
    [BENCH_REDUCE] = {.name = "reduce", .reduces = true, .to_root = true},
    [BENCH_REDUCE_SCATTER] = {.name = "reduce_scatter", .reduces = true, .splits = true},
    [BENCH_BROADCAST] = {.name = "broadcast", .in_place = true},
    [BENCH_ALLGATHER] = {.name = "allgather", .joins = true},
    [BENCH_GATHER] = {.name = "gather", .joins = true, .to_root = true},
    [BENCH_SCATTER] = {.name = "scatter", .splits = true},
    [BENCH_ALLTOALL] = {.name = "alltoall", .splits = true, .joins = true},
    [BENCH_SCAN] = {.name = "scan", .reduces = true, .scans = true},
    [BENCH_EXSCAN] = {.name = "exscan", .reduces = true, .scans = true},
    [BENCH_INDEXED] = {.name = "allreduce_indexed", .reduces = true},
    [BENCH_BARRIER] = {.name = "barrier"},
    [BENCH_SWAP] = {.name = "swap", .paired = true},
    [BENCH_PING_PONG] = {.name = "ping_pong", .paired = true},
};
