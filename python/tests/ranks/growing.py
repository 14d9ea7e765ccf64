"""Rank 1 dies and is restarted. Then one more process joins by a URL."""

import os
import signal
import subprocess
import sys

import c10d

url = f"tcp://127.0.0.1:{os.environ['MASTER_PORT']}"
if sys.argv[1:]:
    group = c10d.Group.join(url, rank=7)
else:
    group = c10d.Group()
    if "C10D_RESTART" not in os.environ:
        try:
            if group.rank == 1:
                os.kill(os.getpid(), signal.SIGKILL)
            group.barrier()
        except c10d.PeerError:
            with group, group.shrink() as survivors:
                group = survivors.grow(wait=30, restore_ranks=True)
    assert [group.parent_rank(rank) for rank in range(3)] == [0, None, 1]
    assert group.rank == group.job_local_rank == int(os.environ["RANK"])
    assert group.grow(url) is None
    if group.rank == 0:
        newcomer = subprocess.Popen([sys.executable, __file__, "newcomer"])
    while not group.count_newcomers(url):
        pass
    group = group.grow(url, count=1)
assert group.allgather_object(group.job_rank(group.rank)) == [0, 1, 2, 7]
within, across = group.split_by_host()
assert (within.size, across.size) == (4, 1)
assert group.rank or newcomer.wait() == 0
