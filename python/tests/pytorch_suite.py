"""Runs the distributed test suite that ships inside PyTorch on Gloo and on c10d, and compares them.

It fails unless every test that passes on Gloo passes here too, demands a backend by name, or
expects Gloo's words in an error.
"""

import argparse
import contextlib
import json
import multiprocessing
import os
import re
import signal
import sys
import tempfile
import unittest
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

FORK = multiprocessing.get_context("fork")  # spawning would import PyTorch again for every rank
DEADLINE_SECONDS = 150
GROUP_SIZES = (3, 4, 8)  # a test runs with the first that it accepts
NAMES_A_SIZE = re.compile(r"world.size", re.IGNORECASE)
NAMES_A_BACKEND = re.compile(r"\b(gloo|nccl|mpi|ucc)\b", re.IGNORECASE)


class AlsoGloo(str):
    def __eq__(self, other):
        return other in ("gloo", str(self))

    __hash__ = str.__hash__


def load_suite(backend, ranks, options):
    """The suite reads these on import, so a process can load it only once."""
    os.environ["BACKEND"] = "gloo" if options.waive_names else backend
    os.environ["WORLD_SIZE"] = str(ranks)
    from torch.testing._internal.common_distributed import DistTestCases

    if backend == "c10d":
        import c10d.torch  # noqa: F401

        for feature in ("ddp", "subgroup", "plugin", "gpu", "cuda"):
            DistTestCases.backend_feature[feature].add(backend)
    from torch.testing._internal.distributed import distributed_test

    distributed_test.BACKEND = AlsoGloo(backend) if options.waive_names else backend
    distributed_test.PROFILING_SUPPORTED_BACKENDS.append(backend)

    class Suite(distributed_test.TestDistBackend, distributed_test.DistributedTest._DistTestBase):
        def setUp(self):
            super().setUp()
            self._start_processes(FORK.Process)

    return Suite


def run_test(suite, name, log, pipe):
    os.setsid()
    with log.open("w") as file:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(file.fileno(), stream.fileno())
    result = unittest.TestResult()
    unittest.TestSuite([suite(name)]).run(result)
    if faults := result.errors + result.failures:
        pipe.send(("failed", faults[0][1]))
    else:
        pipe.send(("skipped", result.skipped[0][1]) if result.skipped else ("passed", ""))


def outcome_of(suite, name, log):
    test = getattr(suite, name)
    if getattr(test, "__unittest_skip__", False):
        return "skipped", test.__unittest_skip_why__
    ours, theirs = FORK.Pipe(duplex=False)
    process = FORK.Process(target=run_test, args=(suite, name, log, theirs))
    process.start()
    theirs.close()
    try:
        return ours.recv() if ours.poll(DEADLINE_SECONDS) else ("failed", "it ran out of time")
    except EOFError:
        return "failed", "its process died"
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.join()


def run_round(backend, ranks, settled, options):
    suite = load_suite(backend, ranks, options)
    return {
        name: outcome_of(suite, name, options.logs / f"{backend}-{name}.log")
        for name in unittest.defaultTestLoader.getTestCaseNames(suite)
        if re.search(options.only, name) and name not in settled
    }


def run_suite(backend, options):
    """Gives each test's outcome, and the reason for it."""
    outcomes = {}
    for ranks in GROUP_SIZES:
        settled = {
            name
            for name, (outcome, reason) in outcomes.items()
            if outcome != "skipped" or not NAMES_A_SIZE.search(reason)
        }
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
            outcomes |= fresh.submit(run_round, backend, ranks, settled, options).result()
    (options.logs / f"{backend}.json").write_text(json.dumps(outcomes, indent=1))
    return outcomes


def compare(gloo, ours):
    """Prints the counts, and gives whether c10d holds up."""
    for backend, outcomes in (("gloo", gloo), ("c10d", ours)):
        counts = Counter(outcome for outcome, _ in outcomes.values())
        tally = ", ".join(f"{counts[each]} {each}" for each in ("passed", "failed", "skipped"))
        print(f"{backend}: {len(outcomes)} tests, {tally}")
    passed = [name for name, (outcome, _) in gloo.items() if outcome == "passed"]
    missing = [name for name in passed if ours[name][0] != "passed"]
    by_name = [
        name
        for name in missing
        if ours[name][0] == "skipped" and NAMES_A_BACKEND.search(ours[name][1])
    ]
    by_words = [name for name in missing if '" does not match "' in ours[name][1]]
    faults = [name for name in missing if name not in by_name + by_words]
    for name in faults:
        print(f"\n{name} passes on Gloo, but {ours[name][0]} here: {ours[name][1]}")
    print(
        f"Of the {len(passed)} that pass on Gloo, {len(passed) - len(missing)} pass here, "
        f"{len(by_name)} demand a backend by name, {len(by_words)} expect Gloo's words, "
        f"and {len(faults)} fail or are skipped only here."
    )
    return len(passed) > len(missing) and not faults


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", type=Path, help="a folder for each test's output and outcome")
    parser.add_argument("--only", default="", metavar="REGEX", help="the tests to run")
    parser.add_argument(
        "--waive-names",
        action="store_true",
        help="also run those that demand Gloo",
    )
    options = parser.parse_args()
    options.logs.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor() as threads:
        os.environ.update(GLOO_SOCKET_IFNAME="lo", C10D_INTERFACE="lo", OMP_NUM_THREADS="1")
        os.environ.update(TMPDIR=scratch, CUDA_VISIBLE_DEVICES="")
        runs = [threads.submit(run_suite, backend, options) for backend in ("gloo", "c10d")]
        return 0 if compare(*(run.result() for run in runs)) else 1


if __name__ == "__main__":
    sys.exit(main())
