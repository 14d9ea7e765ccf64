#!/usr/bin/env python3
"""Compares c10d with Open MPI, MPICH and PyTorch's Gloo, and with its own targets.

It prints Markdown, and saves the samples. docs/performance.md has the method. The suites:

  host         allreduce on one host, in the caller's memory and in the group's
  tcp          allreduce with everyone on TCP
  ucx          allreduce on UCX's TCP and shared memory, against Open MPI on the same
  encrypted    allreduce over TCP with C10D_ENCRYPT, against the same without
  crowded      allreduce with twice as many ranks as cores, against Open MPI
  collectives  the other collectives
  messages     a swap and a ping-pong, against the MPIs
  reductions   scans, an indexed MAX, LOR and a user's op, against the MPIs
  listening    a ping-pong while a receive with `work` is pending, against a plain one
  busy         three collectives, with a busy process on each core
  ops          AVG, PREMUL_SUM, bfloat16 and float16, against float32 SUM
  work         a call with `work`, against a blocking one
  cliffs       sizes between the powers of two, with 2 to 9 ranks
  large        640 MiB against 64 MiB, in time and memory
"""

from __future__ import annotations

import argparse
import platform
import re
import signal
import subprocess
import sys
from contextlib import closing
from pathlib import Path

from comparison.chart import svg
from comparison.contenders import ROOT, Field, note
from comparison.jobs import Failure, Jobs, cores
from comparison.results import Results
from comparison.suites import COLLECTIVES, SUITES, Choices, run_suite
from comparison.tables import markdown


def count(text: str) -> int:
    if int(text) < 1:
        raise ValueError
    return int(text)


def sizes(text: str) -> list[int]:
    def size(word: str) -> int:
        if not (match := re.fullmatch(r"(\d+)(?:([KMG])I?)?B?", word.upper())):
            raise ValueError
        return count(match[1]) << 10 * " KMG".index(match[2] or " ")

    return sorted({size(word) for word in text.split(",")})


def pattern(text: str) -> str:
    try:
        return re.compile(text).pattern
    except re.error as error:
        raise argparse.ArgumentTypeError(f"not a regular expression: {error}") from None


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("suites", nargs="*", metavar="SUITE", help="by default, all")
    add("--build", type=Path, default=ROOT / "build/release", help="by default, build/release")
    add("--mpi", type=Path, action="append", default=[], metavar="PREFIX", help="one more MPI")
    add("--torch", metavar="PYTHON", help="a Python that has PyTorch; by default, python3")
    add("--peers", type=pattern, default="", metavar="REGEX", help="only the peers that match")
    add("--rounds", type=count, default=7, help="by default, 7")
    add("--budget", type=count, metavar="MS", help="for each measurement; by default, the suite's")
    add("--sizes", type=sizes, help="such as 8,1K,64M; by default, the suite's")
    add("--ranks", type=count, help="by default, the suite's")
    add("--collectives", default=",".join(COLLECTIVES), help="such as gather,barrier")
    add("--save", type=Path, metavar="JSON", help="by default, comparison.json in the build folder")
    add("--load", type=Path, nargs="+", metavar="JSON", help="show saved samples; measure nothing")
    add("--chart", type=Path, metavar="SVG", help="draw the suites host and tcp")
    arguments = parser.parse_args()
    arguments.collectives = arguments.collectives.split(",")
    for given, known in ((arguments.suites, list(SUITES)), (arguments.collectives, COLLECTIVES)):
        for name in given:
            if name not in known:
                parser.error(f"{name} is not one of {', '.join(known)}")
    return arguments


def machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return f"{model[1] if model else platform.machine()}, {len(cores())} cores"


def measure(arguments: argparse.Namespace) -> Results:
    field = Field(arguments.build, arguments.mpi, arguments.torch, arguments.peers)
    choices = Choices(field, arguments.sizes, arguments.collectives, arguments.ranks)
    results, path = Results(machine()), arguments.save or arguments.build / "comparison.json"
    with closing(Jobs()) as jobs:
        for name in arguments.suites or SUITES:
            results.suites[name] = run_suite(
                name, choices, jobs, arguments.rounds, arguments.budget
            )
            results.save(path)
    note(f"the samples are in {path}")
    return results


def main() -> None:
    arguments = parse_arguments()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the jobs are ended
    try:
        results = Results.load(arguments.load) if arguments.load else measure(arguments)
        print(markdown(results))
        if arguments.chart:
            arguments.chart.write_text(svg(results))
    except (Failure, OSError, ValueError, subprocess.SubprocessError) as error:
        sys.exit(f"compare.py: {error}")
    except KeyboardInterrupt:
        sys.exit("compare.py: interrupted")


if __name__ == "__main__":
    main()
