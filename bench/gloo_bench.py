"""The loop of `c10d bench --batch --json` (tools/bench/loop.c) on PyTorch's Gloo, for float32 SUM.

Start it with `c10d run`, and give it the path of a new file for the ranks to meet in.
"""

from __future__ import annotations

import argparse
import json
import os
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial

import torch
import torch.distributed as dist

LEAST_CALLS, MOST_CALLS = 3, 2000
PIECE = 256  # elements in a tensor of allreduce_many
PERIOD = 509  # of the values: a prime, so that a misplaced chunk does not look right
TILE = torch.arange(PERIOD, dtype=torch.float32)
RANK, RANKS = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])


def tiles(tensor: torch.Tensor, first: int) -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
    """Views that cover the tensor, each with the values that count up from `first`."""
    whole = len(tensor) // PERIOD * PERIOD
    yield tensor[:whole].view(-1, PERIOD), TILE + first
    yield tensor[whole:], TILE[: len(tensor) - whole] + first


class Trial:
    def __init__(self, collective: str, size: int) -> None:
        self.collective = collective
        self.kind = collective.removesuffix("_uneven").removesuffix("_many")
        self.reduces = "reduce" in self.kind
        self.splits = self.kind in ("reduce_scatter", "scatter", "alltoall")
        self.joins = self.kind in ("allgather", "gather", "alltoall")
        part = -(-(size // 4) // RANKS) if self.splits or self.joins else size // 4
        self.inputs = torch.empty(RANKS if self.splits else 1, part)
        self.outputs = self.inputs  # PyTorch's reduce is in place too
        if self.splits or self.joins:
            self.outputs = torch.empty(RANKS if self.joins else 1, part)
        self.call = self.bind()

    def bind(self) -> Callable[[], object]:
        source, out = self.inputs.view(-1), self.outputs.view(-1)
        if self.collective == "allreduce_many":
            return partial(dist.all_reduce_coalesced, list(out.split(PIECE)))
        counts = [self.inputs.shape[1]] * RANKS
        return {
            "allreduce": partial(dist.all_reduce, out),
            "reduce": partial(dist.reduce, out, 0),
            "broadcast": partial(dist.broadcast, out, 0),
            "reduce_scatter": partial(dist.reduce_scatter_tensor, out, source),
            "allgather": partial(dist.all_gather_into_tensor, out, source),
            "gather": partial(dist.gather, source, None if RANK else list(self.outputs), 0),
            "scatter": partial(dist.scatter, out, None if RANK else list(self.inputs), 0),
            "alltoall": partial(dist.all_to_all_single, out, source),
            "alltoall_uneven": partial(dist.all_to_all_single, out, source, counts, counts),
            "barrier": partial(dist.barrier),
        }[self.collective]

    def time_call(self, turn: int) -> float:
        for index, part in enumerate(self.inputs):
            for view, values in tiles(part, turn + RANK * RANKS + index):
                view.copy_(values)
        dist.barrier()
        start = time.perf_counter_ns()
        self.call()
        return (time.perf_counter_ns() - start) / 1000

    def count_wrong(self, turn: int) -> int:
        if RANK and self.kind in ("reduce", "gather"):
            return 0
        wrong = 0
        for sender, part in enumerate(self.outputs):
            for view, values in tiles(part, turn + sender * RANKS + (RANK if self.splits else 0)):
                if self.reduces:
                    values = sum(values + rank * RANKS for rank in range(RANKS))
                if not torch.equal(view, values.expand_as(view)):
                    wrong += int((view != values).sum())
        return wrong


def maximum(value: float) -> float:
    tensor = torch.tensor([value], dtype=torch.float64)
    dist.all_reduce(tensor, dist.ReduceOp.MAX)
    return float(tensor)


def measure(trial: Trial, budget_ms: int) -> dict[str, float]:
    trial.time_call(0)
    wrong = trial.count_wrong(0)
    times: list[float] = []
    calls, wanted, start = 0, LEAST_CALLS, time.perf_counter()
    while wanted > calls:
        calls = wanted
        while len(times) < calls + calls // 10 + 1:
            times.append(trial.time_call(len(times) + 1))
        spent_ms = maximum(time.perf_counter() - start) * 1000
        wanted = min(MOST_CALLS, int(calls * min(4, budget_ms / spent_ms)))
    wrong += trial.count_wrong(len(times))
    median = sorted(times[-calls:])[calls // 2]
    return {"microseconds": maximum(median), "calls": calls, "wrong": maximum(wrong)}


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--collective")
    parser.add_argument("--sizes", type=int)
    parser.add_argument("--budget", type=int)
    warnings.simplefilter("ignore", FutureWarning)
    torch.set_num_threads(1)  # as torchrun does
    dist.init_process_group("gloo", f"file://{sys.argv[1]}", rank=RANK, world_size=RANKS)
    for line in sys.stdin:
        options = parser.parse_args(line.split())
        result = measure(Trial(options.collective, options.sizes), options.budget)
        if RANK == 0:
            print(json.dumps(result), flush=True)
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
