"""Starting a group through PyTorch's store, and finding that store under mpirun."""

from __future__ import annotations

import importlib
import inspect
import itertools
import os
import secrets
import socket
import struct
import time
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlparse

import torch.distributed as dist

from .._errors import RendezvousError, TimedOutError
from .._group import Group

NAME = "c10d"
_LAUNCHERS_RANKS = ("OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "SLURM_PROCID")


def _network_identity() -> bytes:
    """Equal for processes that share a loopback interface."""
    try:
        boot = Path("/proc/sys/kernel/random/boot_id").read_text()
        return f"{boot} {os.stat('/proc/self/ns/net').st_ino}".encode()
    except OSError:
        return socket.gethostname().encode()


def _announce(store: dist.Store, prefix: str, size: int, timeout: timedelta) -> None:
    """Answers each rank's latest greeting, which may be a stale one, until all have confirmed."""
    deadline, pause = time.monotonic() + timeout.total_seconds(), 0.0005
    missing = list(range(1, size))
    while missing := [peer for peer in missing if not store.check([f"{prefix}/seen/{peer}"])]:
        if time.monotonic() > deadline:
            raise TimedOutError(f"the ranks {missing} have not joined the group within {timeout}")
        for greeting in (f"c10d/greeting/{peer}" for peer in missing):
            if store.check([greeting]):
                store.set(store.get(greeting).decode(), prefix)
        time.sleep(pause)
        pause = min(2 * pause, 0.05)


def _fresh_prefix(store: dist.Store, rank: int, size: int, timeout: timedelta) -> str:
    """A store may hold the keys of earlier groups and failed attempts, and torchrun's count of
    restarts differs between hosts. So rank 0 draws a prefix, and tells each rank at a new key."""
    drawn = f"c10d/{secrets.token_hex(16)}"
    if rank == 0:
        _announce(store, drawn, size, timeout)
        return drawn
    store.set(f"c10d/greeting/{rank}", drawn)
    try:
        store.wait([drawn], timeout)
    except RuntimeError as error:
        raise RendezvousError(f"rank 0 has not joined the group: {error}") from error
    prefix: str = store.get(drawn).decode()
    store.set(f"{prefix}/seen/{rank}", "yes")
    return prefix


def group_options(store: dist.Store, rank: int, size: int, timeout: timedelta) -> dict[str, Any]:
    """The keywords of a Group that starts through the store."""
    prefix, turns = _fresh_prefix(store, rank, size, timeout), itertools.count()

    def allgather(own: bytes) -> list[bytes]:
        turn = next(turns)
        keys = [f"{prefix}/{turn}/{peer}" for peer in range(size)]
        store.set(keys[rank], own)
        store.wait(keys, timeout)
        return [store.get(key) for key in keys]

    stays_local = len(set(allgather(_network_identity()))) == 1
    return dict(
        rank=rank,
        size=size,
        allgather=lambda own: b"".join(allgather(own)),
        timeout=timeout.total_seconds(),
        interface="lo" if stays_local and "C10D_INTERFACE" not in os.environ else None,
    )


def _open_store(job: Group, timeout: timedelta) -> dist.Store:
    """Rank 0 serves it on a free port, on loopback if all ranks are there."""
    address = bytearray(258)
    listener = None
    if job.rank == 0:
        is_local = job.local_size == job.size
        host = "127.0.0.1" if is_local else os.environ.get("MASTER_ADDR") or socket.getfqdn()
        listener = socket.create_server((host if is_local else "", 0))
        struct.pack_into("H256p", address, 0, listener.getsockname()[1], host.encode())
    job.broadcast(address)
    port, name = struct.unpack("H256p", address)
    return dist.TCPStore(
        name.decode(),
        port,
        job.size,
        is_master=job.rank == 0,
        timeout=timeout,
        master_listen_fd=listener.detach() if listener else None,
    )


def _is_for_this_backend() -> bool:
    """PyTorch does not tell a rendezvous its backend, so this asks the caller's frame."""
    frame = inspect.currentframe()
    while frame and frame.f_code.co_name != "init_process_group":
        frame = frame.f_back
    backends = str(frame.f_locals.get("backend") if frame else "").lower().split(",")
    return NAME in (each.rpartition(":")[2] for each in backends)


def _ask_launcher(given: dict[str, int], timeout: timedelta) -> tuple[dist.Store, int, int] | None:
    """None if the job that the program describes is not the launcher's."""
    with Group(timeout=timeout.total_seconds()) as job:
        rank = given.get("rank", job.rank)
        if given.get("world_size", job.size) != job.size or rank >= job.size:
            return None
        store = _open_store(job, timeout)
    os.environ.setdefault("LOCAL_RANK", str(job.local_rank))
    return store, rank, job.size


def serve_other_launchers() -> None:
    """PyTorch's env:// needs torchrun's variables. Where it would fail for want of them, a group of
    this backend asks the launcher instead."""
    handlers = importlib.import_module("torch.distributed.rendezvous")._rendezvous_handlers
    pytorchs = handlers["env"]

    def meet(
        url: str, timeout: timedelta = dist.constants.default_pg_timeout, **options: Any
    ) -> Iterator[tuple[dist.Store, int, int]]:
        query = dict(parse_qsl(urlparse(url).query))
        texts = {key: query.get(key, os.environ.get(key.upper())) for key in ("rank", "world_size")}
        has_all = all((*texts.values(), *map(os.environ.get, ("MASTER_ADDR", "MASTER_PORT"))))
        has_launcher = any(name in os.environ for name in _LAUNCHERS_RANKS)
        if not has_all and has_launcher and _is_for_this_backend():
            given = {key: int(text) for key, text in texts.items() if text}
            if found := _ask_launcher(given, timeout):
                yield found
                return
        yield from pytorchs(url, timeout=timeout, **options)

    handlers["env"] = meet
