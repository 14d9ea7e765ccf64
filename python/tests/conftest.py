import contextlib
import importlib.util
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
C10D = str(Path(sys.executable).with_name("c10d"))

needs_torch = pytest.mark.skipif(
    importlib.util.find_spec("torch") is None, reason="PyTorch is not installed"
)


def run(command, timeout=180, **environment):
    """Runs it under a deadline, in a process group of its own, and gives its output."""
    settings = {"C10D_TIMEOUT": "30", "OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": "lo"}
    process = subprocess.Popen(
        command,
        env=os.environ | settings | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    )
    try:
        output = process.communicate(timeout=timeout)[0]
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
    assert process.returncode == 0, output
    return output


@pytest.fixture
def job():
    """Runs the cases of a file in ranks/ on each of some ranks."""

    def start(ranks, file, **environment):
        program = [sys.executable, str(HERE / "ranks" / file)]
        return run([C10D, "run", "-n", str(ranks), *program], **environment)

    return start
