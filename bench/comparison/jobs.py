"""Running a contender, and asking it for a measurement.

A job lives through the whole run. Between its turns its ranks sleep on their pipes, so contenders
can alternate within milliseconds, which is faster than the machine's speed drifts.
"""

from __future__ import annotations

import json
import os
import select
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

RANK_SCRIPT = Path(__file__).with_name("rank.sh")
TIME_LIMIT = 120  # seconds for one measurement


class Failure(Exception):
    pass


@cache
def cores() -> list[int]:
    """One CPU of each core that this process may use."""
    by_core: dict[str, int] = {}
    for cpu in sorted(os.sched_getaffinity(0)):
        siblings = Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list")
        by_core.setdefault(siblings.read_text() if siblings.exists() else str(cpu), cpu)
    return list(by_core.values())


def loopback_bytes() -> int:
    lines = Path("/proc/net/dev").read_text().splitlines()
    return next(
        int(line.split(":")[1].split()[0]) for line in lines if line.split(":")[0].strip() == "lo"
    )


@dataclass(frozen=True)
class Contender:
    label: str
    launcher: tuple[str, ...]
    program: tuple[str, ...]  # {folder} stands for a folder of the job's own
    settings: tuple[str, ...] = ()  # NAME=VALUE
    ranks: int = 2
    bound: bool = True  # each rank to a core, if there are enough
    over_tcp: bool = False
    lacks: tuple[str, ...] = ()  # collectives


@dataclass(frozen=True)
class Case:
    size: int
    collective: str = "allreduce"
    options: str = ""  # of `c10d bench`


@dataclass(frozen=True)
class Limit:
    """A measurement of limits.c."""

    program: Path
    kind: str

    def measure(self, size: int, budget_ms: int) -> float:
        command = [self.program, self.kind, size, budget_ms, *cores()[:2]]
        return float(subprocess.check_output([str(word) for word in command], timeout=TIME_LIMIT))


@contextmanager
def busy_cores() -> Iterator[None]:
    """Keeps a process computing on each core, for as long as this one lives."""
    loop = f"import os\nwhile os.getppid() == {os.getpid()}: sum(range(100000))"
    processes = [subprocess.Popen([sys.executable, "-c", loop]) for _ in cores()]
    try:
        for process, core in zip(processes, cores(), strict=True):
            os.sched_setaffinity(process.pid, {core})
        yield
    finally:
        for process in processes:
            process.kill()
            process.wait()


class Job:
    def __init__(self, contender: Contender) -> None:
        self.contender = contender
        self.folder = tempfile.TemporaryDirectory(prefix="c10d-compare-")
        folder = Path(self.folder.name)
        self.pipes = []
        for rank in range(contender.ranks):
            os.mkfifo(folder / str(rank))
            self.pipes.append(os.open(folder / str(rank), os.O_RDWR))
        bound = contender.bound and contender.ranks <= len(cores())
        command = ["env", *contender.settings, *contender.launcher, "-n", str(contender.ranks)]
        command += [str(RANK_SCRIPT), str(folder), ",".join(map(str, cores())) if bound else "any"]
        command += [word.replace("{folder}", str(folder)) for word in contender.program]
        self.log = folder / "log"
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=log, bufsize=0
            )

    def fail(self, what: str) -> Failure:
        return Failure(f"{self.contender.label} {what}\n{self.log.read_text()[-2000:]}".rstrip())

    def read_result(self, request: str) -> dict[str, float]:
        output = self.process.stdout
        assert output
        while select.select([output], [], [], TIME_LIMIT)[0]:
            line = output.readline()
            if not line:
                raise self.fail(f"ended at {request}")
            if line.startswith(b"{"):  # some libraries print notes of their own
                return dict(json.loads(line))
        raise self.fail(f"took over {TIME_LIMIT} s at {request}")

    def measure(self, case: Case, budget_ms: int) -> dict[str, float]:
        request = f"--collective {case.collective} --sizes {case.size} {case.options}"
        before = loopback_bytes()
        for pipe in self.pipes:
            os.write(pipe, f"{request} --json --budget {budget_ms}\n".encode())
        result = self.read_result(request)
        if result["wrong"]:
            raise self.fail(f"gave wrong results at {request}")
        if self.contender.over_tcp and loopback_bytes() - before < case.size * result["calls"]:
            raise self.fail(f"did not send its data through loopback at {request}")
        return result

    def ask_to_end(self) -> None:
        while self.pipes:
            os.close(self.pipes.pop())

    def wait(self) -> None:
        for insist in (self.process.terminate, self.process.kill):
            try:
                self.process.communicate(timeout=3)
                break
            except subprocess.TimeoutExpired:
                insist()
        self.folder.cleanup()


class Jobs:
    """Starts each contender once, however many suites it is in."""

    def __init__(self) -> None:
        self.running: dict[Contender, Job] = {}

    def start(self, contenders: Iterable[Contender]) -> None:
        new = [each for each in dict.fromkeys(contenders) if each not in self.running]
        for contender in new:
            self.running[contender] = Job(contender)
        for contender in new:
            self.running[contender].measure(Case(8), 1)  # nothing is timed until all have started

    def close(self) -> None:
        for job in self.running.values():
            job.ask_to_end()
        for job in self.running.values():
            job.wait()
