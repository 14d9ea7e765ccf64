#!/usr/bin/env python3
"""Compares c10d with Open MPI, on the same benchmark loop.

Each round runs both, one after the other, so that a noisy machine slows both alike. A speed-up is
the median of the rounds' ratios, and the range beside it is their least and greatest.
"""

from __future__ import annotations

import argparse
import json
import os
import statistics
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

WITH_PARTS = ["reduce_scatter", "allgather", "gather", "scatter", "alltoall"]
ALL = ["allreduce", "allreduce_many", "reduce", "broadcast", *WITH_PARTS]
ALL += [f"{name}_uneven" for name in WITH_PARTS] + ["barrier"]

Times = dict[int, float]  # microseconds, by size in bytes


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=ROOT / "build/release", help="build folder")
    parser.add_argument("--ranks", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--sizes", default="8,1K,16K,256K,1M,4M,64M")
    parser.add_argument("--collectives", default="allreduce", help="apart by commas, or all")
    parser.add_argument("--tcp", action="store_true", help="make both use TCP on loopback")
    arguments = parser.parse_args()
    if arguments.rounds < 1 or arguments.ranks < 1:
        parser.error("--rounds and --ranks must be at least 1")
    return arguments


def mpirun_command(arguments: argparse.Namespace) -> list[str]:
    command = ["mpirun", "-np", str(arguments.ranks)]
    if os.geteuid() == 0:
        command.append("--allow-run-as-root")
    if arguments.ranks > len(os.sched_getaffinity(0)):
        command.append("--oversubscribe")
    if arguments.tcp:
        command += ["--mca", "pml", "ob1", "--mca", "btl", "self,tcp"]
        command += ["--mca", "btl_tcp_if_include", "lo", "-x", "C10D_TRANSPORT=tcp"]
    return command


def measure(program: list[str], collective: str, arguments: argparse.Namespace) -> Times:
    options = ["--json", "--collective", collective, "--sizes", arguments.sizes]
    command = mpirun_command(arguments) + program + options
    result = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    if result.returncode != 0:
        sys.exit(f"failed with status {result.returncode}: {' '.join(command)}")
    rows = [json.loads(line) for line in result.stdout.splitlines()]
    return {row["bytes"]: row["microseconds"] for row in rows}


def size_text(size: int) -> str:
    for unit, shift in (("MiB", 20), ("KiB", 10)):
        if size and size % (1 << shift) == 0:
            return f"{size >> shift} {unit}"
    return f"{size} B"


def print_rows(collective: str, rounds: list[tuple[Times, Times]]) -> None:
    for size in rounds[0][0]:
        ours = statistics.median(c10d[size] for c10d, _ in rounds)
        theirs = statistics.median(mpi[size] for _, mpi in rounds)
        ratios = [mpi[size] / c10d[size] for c10d, mpi in rounds]
        print(
            f"| {collective} | {size_text(size)} | {ours:.2f} | {theirs:.2f} "
            f"| {statistics.median(ratios):.2f} | {min(ratios):.2f} to {max(ratios):.2f} |",
            flush=True,
        )


def main() -> None:
    arguments = parse_arguments()
    c10d = [str(arguments.build / "bin/c10d"), "bench"]
    mpi = [str(arguments.build / "bin/mpi_bench")]
    for program in (c10d[0], mpi[0]):
        if not Path(program).exists():
            sys.exit(f"{program} is missing; run scripts/test first, or pass --build")
    print("| collective | size | c10d (µs) | Open MPI (µs) | speed-up | range |")
    print("|---|--:|--:|--:|--:|--:|")
    for collective in ALL if arguments.collectives == "all" else arguments.collectives.split(","):
        rounds = [
            (measure(c10d, collective, arguments), measure(mpi, collective, arguments))
            for _ in range(arguments.rounds)
        ]
        print_rows(collective, rounds)


if __name__ == "__main__":
    main()
