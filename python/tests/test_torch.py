import shutil
import socket
import sys

import pytest
from conftest import HERE, ROOT, needs_torch, run

pytestmark = needs_torch
START = str(HERE / "ranks/torch_start.py")


def test_every_case(job):
    job(3, "torch_backend.py")


def test_torchrun_starts_it():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    address = ["--master-addr=127.0.0.1", f"--master-port={port}"]
    run([sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", *address, START])


def test_spawn_starts_it(tmp_path):
    run([sys.executable, START, str(tmp_path / "store")])


@pytest.mark.skipif(not shutil.which("mpirun"), reason="there is no mpirun")
def test_mpirun_starts_it():
    setup = ROOT / "scripts/mpirun.sh"
    run(["bash", "-c", '. "$0"; mpirun -np 2 "$@"', str(setup), sys.executable, START])
