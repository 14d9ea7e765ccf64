#!/usr/bin/env python3
"""Prints the instructions that a one-element float32 allreduce takes in a group of one.

Callgrind counts them, through the shared library, in two runs of different lengths. The difference
leaves out what only a first call does.
"""

import argparse
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

CALLS = 1000


def count(program: Path, function: str, arguments: list[str]) -> int:
    """The instructions in `function` and in all that it calls."""
    with tempfile.NamedTemporaryFile("r") as profile:
        options = [f"--toggle-collect={function}", f"--callgrind-out-file={profile.name}"]
        command = ["valgrind", "--quiet", "--tool=callgrind", *options, str(program), *arguments]
        subprocess.run(command, check=True, timeout=60)
        total = re.search(r"^totals: (\d+)", Path(profile.name).read_text(), re.MULTILINE)
    if not total or int(total[1]) == 0:
        raise SystemExit(f"callgrind counted nothing in {function}")
    return int(total[1])


def cost(program: Path, function: str, op: str, place: str) -> float:
    short, long = (count(program, function, [op, place, str(n)]) for n in (CALLS, 2 * CALLS))
    return (long - short) / CALLS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder of a release build")
    program = parser.parse_args().build / "bin" / "call_cost"
    if not program.exists():
        raise SystemExit(f"call_cost.py: {program} is missing; run scripts/build first")
    if not shutil.which("valgrind"):
        raise SystemExit("call_cost.py: valgrind is missing; install it first")
    print("| op | place | in the library | with the caller's op and arguments |\n|---|---|---|---|")
    for op in ("sum", "premul_sum"):
        for place, words in (("in", "in place"), ("out", "out of place")):
            library = cost(program, "c10d_allreduce", op, place)
            whole = cost(program, f"call_{op}", op, place)
            print(f"| {op.upper()} | {words} | {library:.0f} | {whole:.0f} |")


if __name__ == "__main__":
    main()
