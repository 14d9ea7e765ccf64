"""Checks where the progress of `c10d bench` goes. test_bench.c runs it, with c10d on the PATH.

Each run is held up for a while by a full pipe, which makes it a long one at no cost.
"""

from __future__ import annotations

import contextlib
import json
import os
import pty
import re
import subprocess
import time

LONG = 2.1  # seconds: just over the wait for the first progress
SIZES = range(4, 260, 4)  # their rows fill a pipe of one page several times
PROGRESS = r"c10d bench: size \d+ of 64, \d+ bytes: \d+%"
ERASE = "\r\x1b[K"


class Run:
    """Its standard error is a pipe, a terminal, or the same pipe as its output."""

    def __init__(self, errors: str, *flags: str) -> None:
        command = ["c10d", "bench", "-s", ",".join(map(str, SIZES)), "-i1", "--json", *flags]
        self.reader, writer = pty.openpty() if errors == "terminal" else os.pipe()
        self.process = subprocess.Popen(
            ["setsid", "--ctty", *command] if errors == "terminal" else command,
            stdin=writer,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT if errors == "output" else writer,
            env={**os.environ, "TERM": "xterm"},
            bufsize=0,
            pipesize=4096,
        )
        os.close(writer)
        assert self.process.stdout
        self.first_row = self.process.stdout.readline()

    def finish(self) -> str:
        """Checks that the output is only JSON, and returns the standard error."""
        output = self.first_row + self.process.communicate()[0]
        assert [json.loads(row)["bytes"] for row in output.splitlines()] == list(SIZES), output
        assert self.process.returncode == 0
        errors = b""
        with contextlib.suppress(OSError):  # how a terminal ends
            while more := os.read(self.reader, 4096):
                errors += more
        return errors.decode()


def main() -> None:
    expected = {
        Run("pipe"): f"({PROGRESS}\n)+",
        Run("terminal"): f"({re.escape(ERASE)}{PROGRESS})+{re.escape(ERASE)}",
        Run("pipe", "--quiet"): "",
        Run("output"): "",
    }
    time.sleep(LONG)
    for run, pattern in expected.items():
        errors = run.finish()
        assert re.fullmatch(pattern, errors), (run.process.args, errors)
    print("all as expected")


if __name__ == "__main__":
    main()
