"""Allreduce of a sparse tensor, such as an embedding's gradient. It blocks."""

from __future__ import annotations

import torch
import torch.distributed as dist

from .._errors import UnsupportedError
from .._reduce_op import ReduceOp


def _allgather(group: dist.ProcessGroup, rows: torch.Tensor, lengths: list[int]) -> torch.Tensor:
    parts = [rows.new_empty((length, *rows.shape[1:])) for length in lengths]
    group.allgather([parts], [rows]).wait()
    return torch.cat(parts)


def allreduce_sparse(group: dist.ProcessGroup, tensor: torch.Tensor, op: ReduceOp) -> None:
    """Every rank gets all ranks' entries, and adds those with equal indices."""
    if op != ReduceOp.SUM:
        raise UnsupportedError(f"a sparse tensor takes ReduceOp.SUM, but not {op}")
    own = tensor.detach().coalesce()
    length = torch.tensor([own.indices().shape[1]], device=own.device)
    lengths = _allgather(group, length, [1] * group.size()).tolist()
    indices = _allgather(group, own.indices().t(), lengths).t()
    values = _allgather(group, own.values(), lengths)
    total = torch.sparse_coo_tensor(indices, values, own.shape, check_invariants=True)
    with torch.no_grad():
        tensor.copy_(total.coalesce())
