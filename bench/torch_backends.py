"""Compares the c10d backend with others through torch.distributed, in the same processes.

    c10d run -n 2 python bench/torch_backends.py [--cuda]

The peers are Gloo and PyTorch's "fake" backend, which does nothing; with --cuda, NCCL. Each round
times all, one after the other. A time is the slowest rank's median, with fresh input and a barrier
before each call. A speed-up is the median of the rounds' ratios, with their range. On a GPU the
times are the host's, but for the rows that wait.
"""

from __future__ import annotations

import argparse
import os
import statistics
import time
from collections.abc import Callable
from functools import partial

import torch
import torch.distributed as dist
from torch.testing._internal.distributed import fake_pg  # noqa: F401

import c10d.torch  # noqa: F401

ROUNDS = 7
SIZES = {"8 B": 8, "1 KiB": 1 << 10, "16 KiB": 16 << 10, "1 MiB": 1 << 20, "64 MiB": 64 << 20}

Trial = tuple[Callable[[], object], Callable[[], object]]  # what prepares a call, and the call


def all_reduce(size: int, async_op: bool, group: dist.ProcessGroup) -> Trial:
    tensor = torch.ones(size // 4)

    def call() -> None:
        if work := dist.all_reduce(tensor, group=group, async_op=async_op):
            work.wait()

    call()
    if dist.get_backend(group) != "fake" and not (tensor == group.size()).all():
        raise SystemExit(f"{dist.get_backend(group)} gave a wrong sum")
    return lambda: tensor.fill_(1), call


def to_its_end(make: Callable[[dist.ProcessGroup], Trial], group: dist.ProcessGroup) -> Trial:
    prepare, call = make(group)
    return prepare, lambda: (call(), torch.cuda.synchronize())


def ddp_step(width: int, group: dist.ProcessGroup) -> Trial:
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
        dist.barrier()  # which also waits for a GPU
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    slowest = torch.tensor(1e6 * statistics.median(times[2:]), device="cpu")
    dist.all_reduce(slowest, dist.ReduceOp.MAX)
    return float(slowest)


def compare(name: str, trials: list[Trial], calls: int) -> None:
    """The first is c10d's, the second its peer's, and a third is one that does nothing."""
    rounds = [[measure(trial, calls) for trial in trials] for _ in range(ROUNDS)]
    ratios = [times[1] / times[0] for times in rounds]
    cells = [f"{statistics.median(each):,.1f}" for each in list(zip(*rounds, strict=True))[:2]]
    cells.append(f"{statistics.median(ratios):.1f} ({min(ratios):.1f} to {max(ratios):.1f})")
    extra = [times[0] - times[2] for times in rounds if len(times) > 2]
    cells.append(f"{statistics.median(extra):.1f}" if extra else "")
    if dist.get_rank() == 0:
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def compare_on_cpu() -> None:
    groups = dist.group.WORLD, dist.new_group(backend="gloo"), dist.new_group(backend="fake")
    for name, size in SIZES.items():
        trials = [all_reduce(size, False, group) for group in groups[: 2 + (size <= 16 << 10)]]
        compare(f"`all_reduce`, {name}", trials, 100 if size <= 1 << 20 else 5)
    compare("async and `wait`, 8 B", [all_reduce(8, True, group) for group in groups], 100)
    for width in (128, 1024):
        trials = [ddp_step(width, group) for group in groups[:2]]
        compare(f"DDP step, 4 layers of {width} x {width}", trials, 10)


def compare_on_gpu() -> None:
    torch.cuda.set_device(int(os.environ["LOCAL_RANK"]) % torch.cuda.device_count())
    torch.set_default_device("cuda")
    groups = dist.group.WORLD, dist.new_group(backend="nccl")
    for name, make, calls in (
        ("`all_reduce`, 1 KiB", partial(all_reduce, 1 << 10, False), 20),
        ("async and `wait`, 1 KiB", partial(all_reduce, 1 << 10, True), 20),
        ("4 MiB, waiting for the GPU", partial(to_its_end, partial(all_reduce, 4 << 20, False)), 2),
        ("DDP step, waiting for the GPU", partial(to_its_end, partial(ddp_step, 512)), 2),
    ):
        compare(name, [make(group) for group in groups], calls)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cuda", action="store_true", help="compare with NCCL on CUDA tensors")
    on_gpu = parser.parse_args().cuda
    os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo")
    torch.set_num_threads(1)
    dist.init_process_group("c10d")
    if dist.get_rank() == 0:
        print(f"PyTorch {torch.__version__}, {dist.get_world_size()} ranks\n")
        peer = "NCCL" if on_gpu else "Gloo"
        print(f"| | c10d, µs | {peer}, µs | speed-up | µs over doing nothing |\n|---|" + "--:|" * 4)
    compare_on_gpu() if on_gpu else compare_on_cpu()
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
