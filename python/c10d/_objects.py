"""Collectives on pickles: one call for their lengths, and one for their bytes."""

from __future__ import annotations

import pickle
from array import array
from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, Any

from ._errors import ArgumentError

if TYPE_CHECKING:
    from ._group import Group

_FAILED = -1  # as a length


class _Pickles:
    """A failure to pickle waits until the other ranks have heard of it, or they would hang."""

    def __init__(self, values: Iterable[object], count: int) -> None:
        self.error: Exception | None = None
        try:
            parts = [pickle.dumps(value, pickle.HIGHEST_PROTOCOL) for value in values]
            if len(parts) != count:
                raise ArgumentError(f"there are {len(parts)} values for {count} ranks")
        except Exception as error:
            self.error, parts = error, []
        self.data = b"".join(parts)
        self.lengths = array("q", [_FAILED] * count if self.error else map(len, parts))

    def check(self, lengths: Sequence[int], sender: int | None = None) -> None:
        """The lengths are from each rank, or all from the one sender."""
        if self.error:
            raise self.error
        if _FAILED in lengths:
            rank = lengths.index(_FAILED) if sender is None else sender
            raise ArgumentError(f"rank {rank} could not pickle what it was to send")


def _zeros(count: int) -> array[int]:
    return array("q", [0] * count)


def _unpickled(data: bytearray, lengths: Iterable[int]) -> list[Any]:
    bounds = pairwise(accumulate(lengths, initial=0))
    return [pickle.loads(memoryview(data)[start:end]) for start, end in bounds]


def broadcast(group: Group, value: object, root: int, timeout: float | None) -> Any:
    is_root = group.rank == root
    own = _Pickles([value if is_root else None], 1)
    group.broadcast(own.lengths, root=root, timeout=timeout)
    own.check(own.lengths, root)
    data = own.data if is_root else bytearray(own.lengths[0])
    group.broadcast(data, root=root, timeout=timeout)
    return pickle.loads(data)


def gather(
    group: Group, value: object, root: int | None, timeout: float | None
) -> list[Any] | None:
    """With no root, every rank gets the list."""
    own, lengths = _Pickles([value], 1), _zeros(group.size)
    group.allgather(lengths, own.lengths, timeout=timeout)
    own.check(lengths)
    gets_list = root in (None, group.rank)
    data = bytearray(sum(lengths) if gets_list else 0)
    if root is None:
        group.allgather(data, own.data, counts=lengths, timeout=timeout)
    else:
        group.gather(data, own.data, root=root, counts=lengths, timeout=timeout)
    return _unpickled(data, lengths) if gets_list else None


def scatter(group: Group, values: Iterable[object] | None, root: int, timeout: float | None) -> Any:
    if group.rank != root:
        values = [None] * group.size
    own = _Pickles(() if values is None else values, group.size)
    group.broadcast(own.lengths, root=root, timeout=timeout)
    own.check(own.lengths, root)
    data = bytearray(own.lengths[group.rank])
    group.scatter(data, own.data, root=root, counts=own.lengths, timeout=timeout)
    return pickle.loads(data)


def alltoall(group: Group, values: Iterable[object], timeout: float | None) -> list[Any]:
    own, lengths = _Pickles(values, group.size), _zeros(group.size)
    group.alltoall(lengths, own.lengths, timeout=timeout)
    own.check(lengths)
    data = bytearray(sum(lengths))
    group.alltoall(data, own.data, out_counts=lengths, in_counts=own.lengths, timeout=timeout)
    return _unpickled(data, lengths)
