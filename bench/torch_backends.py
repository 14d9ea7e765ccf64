"""Compares the c10d backend with Gloo through torch.distributed, in the same processes.

    c10d run -n 2 python bench/torch_backends.py

Each round times both, one after the other. A time is the slowest rank's median, with fresh input
and a barrier before each call. A speed-up is the median of the rounds' ratios, with their range.
"""

from __future__ import annotations

import os
import statistics
import time
from collections.abc import Callable

import torch
import torch.distributed as dist

import c10d.torch  # noqa: F401

ROUNDS = 7
SIZES = {"8 B": 8, "1 KiB": 1 << 10, "16 KiB": 16 << 10, "1 MiB": 1 << 20, "64 MiB": 64 << 20}

Trial = tuple[Callable[[], object], Callable[[], object]]  # what prepares a call, and the call


def all_reduce(group: dist.ProcessGroup, size: int) -> Trial:
    tensor = torch.ones(size // 4)
    dist.all_reduce(tensor, group=group)
    if not (tensor == group.size()).all():
        raise SystemExit(f"{dist.get_backend(group)} gave a wrong sum")
    return lambda: tensor.fill_(1), lambda: dist.all_reduce(tensor, group=group)


def ddp_step(group: dist.ProcessGroup, width: int) -> Trial:
    layers = [each for _ in range(4) for each in (torch.nn.Linear(width, width), torch.nn.ReLU())]
    model = torch.nn.parallel.DistributedDataParallel(
        torch.nn.Sequential(*layers), process_group=group
    )
    optimizer, batch = torch.optim.SGD(model.parameters(), lr=1e-3), torch.randn(32, width)

    def step() -> None:
        model(batch).square().mean().backward()
        optimizer.step()

    return optimizer.zero_grad, step


def measure(trial: Trial, calls: int) -> float:
    """In microseconds."""
    prepare, call = trial
    times = []
    for _ in range(calls + 2):
        prepare()
        dist.barrier()
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    slowest = torch.tensor(1e6 * statistics.median(times[2:]))
    dist.all_reduce(slowest, dist.ReduceOp.MAX)
    return float(slowest)


def compare(name: str, ours: Trial, gloos: Trial, calls: int) -> None:
    rounds = [(measure(ours, calls), measure(gloos, calls)) for _ in range(ROUNDS)]
    ratios = [theirs / own for own, theirs in rounds]
    own, theirs = (statistics.median(each) for each in zip(*rounds, strict=True))
    spread = f"{statistics.median(ratios):.1f} ({min(ratios):.1f} to {max(ratios):.1f})"
    if dist.get_rank() == 0:
        print(f"| {name} | {own:,.0f} | {theirs:,.0f} | {spread} |", flush=True)


def main() -> None:
    os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo")
    torch.set_num_threads(1)
    dist.init_process_group("c10d")
    groups = dist.group.WORLD, dist.new_group(backend="gloo")
    if dist.get_rank() == 0:
        print(f"PyTorch {torch.__version__}, {dist.get_world_size()} ranks\n")
        print("| | c10d (µs) | Gloo (µs) | speed-up |\n|---|--:|--:|--:|")
    for name, size in SIZES.items():
        ours, gloos = (all_reduce(group, size) for group in groups)
        compare(f"`all_reduce`, {name}", ours, gloos, 100 if size <= 1 << 20 else 5)
    for width in (128, 1024):
        ours, gloos = (ddp_step(group, width) for group in groups)
        compare(f"DDP step, 4 layers of {width} x {width}", ours, gloos, 10)
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
