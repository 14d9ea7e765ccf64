"""Rank 0 raises an exception with a send pending. Rank 1 must learn of it before any timeout."""

import sys

import torch
import torch.distributed as dist
from cases import raises

import c10d.torch

rank = int(sys.argv[2])
dist.init_process_group("c10d", f"file://{sys.argv[1]}", rank=rank, world_size=2)
if rank == 0:
    work = dist.isend(torch.ones(1 << 18), 1)
    raise ValueError("rank 0 fails")
with raises((c10d.AbortedError, c10d.PeerError), "rank 0"):
    dist.barrier()
