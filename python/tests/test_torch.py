import importlib.util
import shutil
import socket
import subprocess
import sys

import pytest
from conftest import C10D, HERE, ROOT, needs_torch, run

pytestmark = needs_torch
START = str(HERE / "ranks/torch_start.py")
WITHOUT_LAYER = "falls back to Python"


def test_every_case(job):
    assert WITHOUT_LAYER not in job(3, "torch_backend.py")


def test_what_needs_the_layer(job):
    job(3, "torch_layer.py")


def test_it_does_as_gloo_does(job):
    job(2, "torch_like_gloo.py")


def test_the_c_api_places_tensors_as_dtensor_does(job):
    job(6, "torch_dtensor.py")


def test_ranks_without_a_compiler_work_beside_others(tmp_path):
    but_on_rank_0 = '[ "$RANK" = 0 ] || export CXX=/missing TORCH_EXTENSIONS_DIR=$0; exec "$@"'
    program = [sys.executable, str(HERE / "ranks/torch_backend.py")]
    output = run([C10D, "run", "-n", "3", "sh", "-c", but_on_rank_0, str(tmp_path), *program])
    assert output.count(f"UserWarning: c10d.torch {WITHOUT_LAYER}") == 2


def test_ranks_share_one_build(job, tmp_path):
    compiler = tmp_path / "compiler"
    compiler.write_text(f"#!/bin/sh\necho >>{tmp_path}/runs; sleep 3; echo no headers >&2; exit 1")
    compiler.chmod(0o755)
    output = job(2, "torch_start.py", CXX=str(compiler), TORCH_EXTENSIONS_DIR=str(tmp_path))
    (log,) = tmp_path.glob("*/build.log")
    assert str(log) in output and "no headers" in log.read_text()
    assert (tmp_path / "runs").read_text() == "\n"


def test_an_exception_ends_a_pending_send(tmp_path):
    program = [sys.executable, str(HERE / "ranks/torch_fails.py"), str(tmp_path / "store")]
    with subprocess.Popen([*program, "0"], stderr=subprocess.DEVNULL) as failing:
        try:
            run([*program, "1"], timeout=60)  # where the group's timeout is 30 minutes
        finally:
            failing.kill()


def test_the_programs_rank_and_size_hold_against_a_launchers():
    program = """if True:
        import c10d.torch, pytest, torch.distributed as dist
        for backend in ("c10d", "gloo"):
            with pytest.raises(ValueError, match="MASTER_ADDR"):
                dist.init_process_group(backend, rank=1, world_size=2)
        with pytest.raises(ValueError, match="RANK"):
            dist.init_process_group("gloo")"""
    run([sys.executable, "-c", program], SLURM_PROCID="0", SLURM_NTASKS="1")


@pytest.mark.skipif(not importlib.util.find_spec("accelerate"), reason="there is no accelerate")
def test_accelerate_trains_on_it(job):
    job(2, "torch_accelerate.py")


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
