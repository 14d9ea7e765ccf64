"""Times a job from a rank's death to the first allreduce that its full-sized group finishes.

    python bench/recovery.py [--ranks 8] [--rounds 5]

With c10d the survivors shrink, and admit the rank that `c10d run` restarts. With Gloo, torchrun
restarts the whole job. Both run Python, and take turns in each round.
"""

from __future__ import annotations

import argparse
import array
import os
import signal
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def die(folder: Path) -> None:
    time.sleep(0.5)
    (folder / "death").write_text(repr(time.monotonic()))
    os.kill(os.getpid(), signal.SIGKILL)


def report(folder: Path, rank: int, total: float) -> None:
    if rank == 0 and total == int(os.environ["WORLD_SIZE"]):
        (folder / "time").write_text(str(time.monotonic() - float((folder / "death").read_text())))


def run_c10d_rank(folder: Path) -> None:
    import c10d

    group, total = c10d.Group(), array.array("f", [1])
    if "C10D_RESTART" not in os.environ:
        try:
            die(folder) if group.rank == 1 else group.barrier()
        except c10d.PeerError:
            survivors = group.shrink()
            group = survivors.grow(wait=60, restore_ranks=True) or survivors
    group.allreduce(total)
    report(folder, group.rank, total[0])


def run_gloo_rank(folder: Path) -> None:
    import torch
    import torch.distributed as dist

    # torchrun's store would still hold the addresses of the first run.
    restart, rank = os.environ["TORCHELASTIC_RESTART_COUNT"], int(os.environ["RANK"])
    dist.init_process_group(
        "gloo", f"file://{folder}/{restart}", rank=rank, world_size=int(os.environ["WORLD_SIZE"])
    )
    total = torch.ones(1)
    if restart == "0" and rank == 1:
        die(folder)
    dist.all_reduce(total)
    report(folder, rank, total.item())
    dist.destroy_process_group()


def measure(backend: str, ranks: int) -> float:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"--master-addr=127.0.0.1 --master-port={probe.getsockname()[1]}"
    c10d = str(Path(sys.executable).with_name("c10d"))
    torchrun = f"-m torch.distributed.run --nproc-per-node={ranks} --max-restarts=1 {address}"
    launchers = {
        "c10d": [c10d, "run", "-n", str(ranks), "--restarts", "1", sys.executable],
        "gloo": [sys.executable, *torchrun.split()],
    }
    with tempfile.TemporaryDirectory() as folder:
        command = [*launchers[backend], __file__, "--as-rank", backend, folder]
        environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
        subprocess.run(command, env=environment, capture_output=True, check=True, timeout=300)
        return float(Path(folder, "time").read_text())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ranks", type=int, default=8)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--as-rank", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.as_rank:
        backend, folder = options.as_rank
        (run_c10d_rank if backend == "c10d" else run_gloo_rank)(Path(folder))
        return
    backends = ("c10d", "gloo")
    rounds = [[measure(each, options.ranks) for each in backends] for _ in range(options.rounds)]
    for backend, times in zip(backends, zip(*rounds, strict=True), strict=True):
        print(f"{backend}: {statistics.median(times):.3f} s ({min(times):.3f} to {max(times):.3f})")
    print(f"ratio: {statistics.median(theirs / own for own, theirs in rounds):.0f}")


if __name__ == "__main__":
    main()
