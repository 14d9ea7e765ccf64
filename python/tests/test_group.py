import signal
import subprocess
import sys

import pytest
from conftest import C10D, HERE, run

import c10d


@pytest.mark.parametrize(("ranks", "transport"), [(2, "tcp"), (3, "auto")])
def test_every_case(job, ranks, transport):
    job(ranks, "group.py", C10D_TRANSPORT=transport)
    job(ranks, "reductions.py", C10D_TRANSPORT=transport)
    job(ranks, "messages.py", C10D_TRANSPORT=transport)


def test_a_job_takes_newcomers():
    run([C10D, "run", "-n", "3", "--restarts", "1", sys.executable, str(HERE / "ranks/growing.py")])


def test_a_process_alone_is_a_group_of_one():
    with c10d.Group() as group:
        assert (group.rank, group.size, group.local_size) == (0, 1, 1)


def test_it_needs_no_other_package():
    run(
        [sys.executable, "-c", "import c10d, sys; assert not {'torch', 'numpy'} & set(sys.modules)"]
    )


def test_an_allgathers_exception_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        c10d.Group(rank=0, size=2, allgather=lambda _: 1 / 0, interface="lo")
    with pytest.raises(ValueError, match="bytes for each rank"):
        c10d.Group(rank=0, size=2, allgather=lambda own: own, interface="lo")


def test_ctrl_c_ends_a_rank_that_waits_to_start(tmp_path):
    program = f"""
import c10d, os, signal, threading
signal.signal(signal.SIGINT, signal.default_int_handler)
threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
c10d.Group(rank=0, size=2, url="file://{tmp_path}/store", interface="lo")
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=30)
    assert result.returncode == -signal.SIGINT


WORKERS = """
import c10d, concurrent.futures, multiprocessing, sys, time

def work(rank, ending):
    global group, pool
    group = c10d.Group(rank=rank, size=2, url=sys.argv[1], interface="lo")
    if ending == "pool":
        (pool := concurrent.futures.ThreadPoolExecutor()).submit(int)
    if rank == 1:
        return group.send(b"x", 0) if ending != "raise" else 1 / 0
    time.sleep(0.5)
    try:
        group.recv(bytearray(1))
        print("it arrived")
    except c10d.PeerError:
        print("it was noticed")

workers = [multiprocessing.get_context("fork").Process(target=work, args=(0, sys.argv[2]))]
if sys.argv[2] != "crash":
    workers += [multiprocessing.get_context("fork").Process(target=work, args=(1, sys.argv[2]))]
[each.start() for each in workers]
if sys.argv[2] == "crash":
    work(1, "raise")
"""


@pytest.mark.parametrize("ending", ["return", "pool", "raise", "crash"])
def test_a_process_leaves_as_it_ended(tmp_path, ending):
    command = [sys.executable, "-c", WORKERS, f"file://{tmp_path}/store", ending]
    output = run(["sh", "-c", '"$@"; true', "sh", *command], timeout=20)
    assert ("it arrived" if ending in ("return", "pool") else "it was noticed") in output
