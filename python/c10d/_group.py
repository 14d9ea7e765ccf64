"""Process groups."""

from __future__ import annotations

import operator
import weakref
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, Self, Unpack

from . import _native, _objects
from ._calls import Call, Caller, CallOptions, Collective, Description, interruptibly
from ._errors import ArgumentError, TensorTypeError
from ._exit import at_worker_exit, is_failure
from ._messages import Messages
from ._pieces import Counts, Pieces
from ._reduce_op import ReduceOp, value_of
from ._tensors import Tensor, View, units_of
from ._work import Work, milliseconds

if TYPE_CHECKING:
    from ._native import GroupHandle

_UNUSED = object()  # in the place of a tensor that this rank does not use

_MOVES = {Collective[name] for name in ("BROADCAST", "ALLGATHER", "GATHER", "SCATTER", "ALLTOALL")}


class Group(Messages, Pieces):
    """The ranks of a job, or some of them.

    All ranks make a group's collectives in the same order. A tensor is anything that offers DLPack
    or the buffer protocol, in row-major order without gaps, or in Fortran's order. `counts` gives
    each rank's number of elements where they differ, and is the same on all ranks.
    """

    rank: int
    size: int
    local_rank: int
    """Among the group's ranks on this host."""
    local_size: int
    job_local_rank: int
    """The local rank in the job's first group, and so the GPU to use."""
    backend: str
    """What serves CPU tensors: "shm", "gloo_tcp" or "ucx"."""

    def __init__(
        self,
        *,
        rank: int | None = None,
        size: int | None = None,
        url: str | None = None,
        allgather: Callable[[bytes], bytes] | None = None,
        timeout: float | None = None,
        reproducible: bool = False,
        interface: str | None = None,
        secret: str | None = None,
    ) -> None:
        """Finds the job's other ranks and connects to them. The launcher fills in what is left out.

        The ranks meet at `url` ("tcp://host:port" or "file:///path"), or through `allgather`, which
        takes this rank's bytes and gives all ranks', joined. `timeout` is in seconds.
        """
        if (rank is None) != (size is None) or (allgather and size is None):
            raise ArgumentError("`rank` and `size` go together, and `allgather` needs both")
        if size == 0:  # which in C leaves it to the launcher
            raise ArgumentError("`size` is 0, but a group has at least one rank")
        settings = (url, milliseconds(timeout), reproducible, interface, secret, allgather)
        self._adopt(interruptibly(_native.group_create, False, rank or 0, size or 0, *settings))

    @classmethod
    def join(
        cls,
        url: str | None = None,
        *,
        rank: int | None = None,
        timeout: float | None = None,
        reproducible: bool = False,
        interface: str | None = None,
        secret: str | None = None,
    ) -> Self:
        """Waits until a running job admits this process. `rank` is the job rank it would like."""
        place = (0, 0) if rank is None else (rank, rank + 1)
        settings = (url, milliseconds(timeout), reproducible, interface, secret, None)
        return object.__new__(cls)._adopt(
            interruptibly(_native.group_create, True, *place, *settings)
        )

    def _adopt(self, handle: GroupHandle) -> Self:
        self._caller = Caller(handle)
        self._close = weakref.finalize(self, self._caller.close)
        at_worker_exit(self._close)
        *numbers, self.backend = _native.group_describe(handle)
        self.rank, self.size, self.local_rank, self.local_size, self.job_local_rank = numbers
        return self

    def __repr__(self) -> str:
        return f"<c10d.Group, rank {self.rank} of {self.size}>"

    def __reduce__(self) -> str:
        raise TypeError("a group belongs to its process, and cannot be copied or pickled")

    # Reductions.

    def allreduce(
        self,
        tensor: Tensor,
        op: ReduceOp = ReduceOp.SUM,
        *,
        out: Tensor = None,
        **options: Unpack[CallOptions],
    ) -> Work:
        """Every rank gets all ranks' tensors combined: in `out`, or in place."""
        return self._call(Collective.ALLREDUCE, tensor if out is None else out, tensor, options, op)

    def reduce(
        self,
        tensor: Tensor,
        op: ReduceOp = ReduceOp.SUM,
        *,
        root: int = 0,
        out: Tensor = None,
        **options: Unpack[CallOptions],
    ) -> Work:
        """Only the root gets the result."""
        out = self._on_root(root, tensor if out is None else out)
        return self._call(Collective.REDUCE, out, tensor, options, op, root)

    def reduce_scatter(
        self,
        out: Tensor,
        tensor: Tensor,
        op: ReduceOp = ReduceOp.SUM,
        *,
        counts: Counts = None,
        **options: Unpack[CallOptions],
    ) -> Work:
        """Rank r gets part r of the result."""
        return self._call(Collective.REDUCE_SCATTER, out, tensor, options, op, counts=counts)

    def scan(
        self,
        tensor: Tensor,
        op: ReduceOp = ReduceOp.SUM,
        *,
        out: Tensor = None,
        **options: Unpack[CallOptions],
    ) -> Work:
        """Rank r gets the result over ranks 0 to r."""
        return self._call(Collective.SCAN, tensor if out is None else out, tensor, options, op)

    def exscan(
        self,
        tensor: Tensor,
        op: ReduceOp = ReduceOp.SUM,
        *,
        out: Tensor = None,
        **options: Unpack[CallOptions],
    ) -> Work:
        """Rank r gets the result over ranks 0 to r - 1, and rank 0 nothing."""
        return self._call(Collective.EXSCAN, tensor if out is None else out, tensor, options, op)

    def allreduce_indexed(
        self,
        tensor: Tensor,
        index: Tensor,
        op: ReduceOp,
        *,
        out: Tensor = None,
        out_index: Tensor = None,
        **options: Unpack[CallOptions],
    ) -> Work:
        """MIN or MAX, with the int64 index that came with each winner; the lowest in a tie."""

        def describe(call: Call) -> Description:
            given = {
                "`out`": tensor if out is None else out,
                "`out_index`": index if out_index is None else out_index,
                "the tensor": tensor,
                "the index": index,
            }
            views = [call.view(each, role, written="out" in role) for role, each in given.items()]
            return views[0], (*views, value_of(op))

        return self._caller.collective(_native.indexed, describe, options)

    def allreduce_many(
        self,
        tensors: Iterable[Tensor],
        op: ReduceOp = ReduceOp.SUM,
        **options: Unpack[CallOptions],
    ) -> Work:
        """An allreduce of each in place, with small ones sharing messages."""
        return self._many(Collective.ALLREDUCE, None, tensors, options, op)

    def reduce_scatter_many(
        self,
        outs: Iterable[Tensor],
        tensors: Iterable[Tensor],
        op: ReduceOp = ReduceOp.SUM,
        **options: Unpack[CallOptions],
    ) -> Work:
        """A reduce_scatter of each, with small ones sharing messages."""
        return self._many(Collective.REDUCE_SCATTER, outs, tensors, options, op)

    # Moving data.

    def broadcast(self, tensor: Tensor, *, root: int = 0, **options: Unpack[CallOptions]) -> Work:
        """Every rank gets the root's tensor, which may be read-only there."""
        out = _UNUSED if root == self.rank else tensor
        return self._call(Collective.BROADCAST, out, tensor, options, root=root)

    def allgather(
        self, out: Tensor, tensor: Tensor, *, counts: Counts = None, **options: Unpack[CallOptions]
    ) -> Work:
        """Every rank gets rank r's tensor as part r of `out`."""
        return self._call(Collective.ALLGATHER, out, tensor, options, counts=counts)

    def allgather_many(
        self, outs: Iterable[Tensor], tensors: Iterable[Tensor], **options: Unpack[CallOptions]
    ) -> Work:
        """An allgather of each, with small ones sharing messages."""
        return self._many(Collective.ALLGATHER, outs, tensors, options)

    def gather(
        self,
        out: Tensor,
        tensor: Tensor,
        *,
        root: int = 0,
        counts: Counts = None,
        **options: Unpack[CallOptions],
    ) -> Work:
        """Only the root gets them. Elsewhere `out` is ignored, and may be None."""
        out = self._on_root(root, out)
        return self._call(Collective.GATHER, out, tensor, options, root=root, counts=counts)

    def scatter(
        self,
        out: Tensor,
        tensor: Tensor,
        *,
        root: int = 0,
        counts: Counts = None,
        **options: Unpack[CallOptions],
    ) -> Work:
        """Rank r gets part r of the root's tensor. Elsewhere that is ignored, and may be None."""
        tensor = self._on_root(root, tensor)
        return self._call(Collective.SCATTER, out, tensor, options, root=root, counts=counts)

    def alltoall(
        self,
        out: Tensor,
        tensor: Tensor,
        *,
        out_counts: Counts = None,
        in_counts: Counts = None,
        **options: Unpack[CallOptions],
    ) -> Work:
        """Part r of the tensor goes to rank r, and part r of `out` comes from rank r.

        Rank a's `in_counts[b]` is rank b's `out_counts[a]`.
        """
        return self._call(
            Collective.ALLTOALL, out, tensor, options, counts=out_counts, in_counts=in_counts
        )

    def barrier(self, **options: Unpack[CallOptions]) -> Work:
        """Ends on no rank before all have called it."""
        return self._call(Collective.BARRIER, _UNUSED, _UNUSED, options)

    def _on_root(self, root: int, tensor: Tensor) -> Tensor:
        return tensor if root == self.rank else _UNUSED

    def _call(
        self,
        kind: Collective,
        out: Tensor,
        tensor: Tensor,
        options: CallOptions,
        op: ReduceOp = ReduceOp.SUM,
        root: int = 0,
        counts: Counts = None,
        in_counts: Counts = None,
    ) -> Work:
        def describe(call: Call) -> Description:
            source = target = first = second = None
            if tensor is not _UNUSED:
                source = call.view(tensor, "the tensor", out is tensor, kind in _MOVES)
            if out is tensor or kind is Collective.BROADCAST:
                target = source
            elif out is not _UNUSED:
                target = call.view(out, "`out`", True, kind in _MOVES)
            if source and target and units_of(source) != units_of(target):
                raise TensorTypeError("`out` and the tensor have elements of different sizes")
            if counts is not None or in_counts is not None:
                units = units_of(source or target)
                first = tuple(units * count for count in self._checked(counts))
                if kind is Collective.ALLTOALL:
                    second = tuple(units * count for count in self._checked(in_counts))
            return source or target, (kind, target, source, value_of(op), root, first, second)

        return self._caller.collective(_native.collective, describe, options, op)

    def _many(
        self,
        kind: Collective,
        outs: Iterable[Tensor] | None,
        tensors: Iterable[Tensor],
        options: CallOptions,
        op: ReduceOp = ReduceOp.SUM,
    ) -> Work:
        def describe(call: Call) -> Description:
            def views(items: Iterable[Tensor], role: str, written: bool) -> tuple[View, ...]:
                return tuple(
                    call.view(item, f"{role} {index}", written, kind in _MOVES)
                    for index, item in enumerate(items)
                )

            sources = views(tensors, "tensor", written=outs is None)
            targets = sources if outs is None else views(outs, "output", written=True)
            if len(targets) != len(sources):
                raise ArgumentError(f"there are {len(targets)} outputs for {len(sources)} tensors")
            return sources[0] if sources else None, (kind, targets, sources, value_of(op))

        return self._caller.collective(_native.many, describe, options, op)

    # Pickled objects. These block, and unpickling runs whatever the sender wants.

    def broadcast_object(
        self, value: object = None, *, root: int = 0, timeout: float | None = None
    ) -> Any:
        """Every rank gets a copy of the root's value."""
        return _objects.broadcast(self, value, root, timeout)

    def allgather_object(self, value: object, *, timeout: float | None = None) -> list[Any]:
        """Every rank gets the list of all ranks' values."""
        return _objects.gather(self, value, None, timeout) or []

    def gather_object(
        self, value: object, *, root: int = 0, timeout: float | None = None
    ) -> list[Any] | None:
        """Only the root gets the list."""
        return _objects.gather(self, value, operator.index(root), timeout)

    def scatter_object(
        self, values: Iterable[object] | None = None, *, root: int = 0, timeout: float | None = None
    ) -> Any:
        """Rank r gets the root's value r."""
        return _objects.scatter(self, values, root, timeout)

    def alltoall_object(
        self, values: Iterable[object], *, timeout: float | None = None
    ) -> list[Any]:
        """Value r goes to rank r, and entry r of the result comes from rank r."""
        return _objects.alltoall(self, values, timeout)

    # The group itself.

    def split(self, color: int, key: int = 0) -> Group | None:
        """One group of each color, in the order of `key`. A negative color gives None."""
        return _adopted(self._caller.in_turn(_native.group_split, color, key))

    def split_by_host(self) -> tuple[Group, Group]:
        """A group of this host's ranks, and one of each host's rank with this local rank."""
        within, across = self._caller.in_turn(_native.group_split_by_host)
        return object.__new__(Group)._adopt(within), object.__new__(Group)._adopt(across)

    def from_ranks(self, ranks: Iterable[int]) -> Group | None:
        """A group of these ranks. Only they need call it; any other that does gets None."""
        return _adopted(interruptibly(_native.group_from_ranks, self._caller.handle, tuple(ranks)))

    def shrink(self) -> Group:
        """A group of a failed one's survivors, all of which call it."""
        return object.__new__(Group)._adopt(self._caller.shrink())

    def grow(
        self,
        url: str | None = None,
        *,
        count: int = 0,
        wait: float = 0,
        restore_ranks: bool = False,
    ) -> Group | None:
        """A group of these ranks and of processes that wait in `join`, or None if there are none.

        It waits up to `wait` seconds for `count` of them, and admits no more; 0 is any number.
        With `restore_ranks` they take the places of lost ranks.
        """
        wait_ms = milliseconds(wait) if wait else 0
        return _adopted(
            self._caller.in_turn(_native.group_grow, url, wait_ms, count, restore_ranks)
        )

    def count_newcomers(self, url: str | None = None) -> int:
        """How many processes wait in `join`. All ranks call it, and get the same number."""
        return self._caller.in_turn(_native.group_count_newcomers, url)

    def parent_rank(self, rank: int) -> int | None:
        """What it was in the group that this one was made from. None for a newcomer."""
        parent_rank = self._describe(rank)[0]
        return parent_rank if parent_rank >= 0 else None

    def job_rank(self, rank: int) -> int:
        """What it was in the job's first group."""
        return self._describe(rank)[1]

    def _describe(self, rank: int) -> tuple[int, int]:
        if not 0 <= rank < self.size:
            raise ArgumentError(f"there is no rank {rank} in a group of {self.size}")
        return _native.group_describe_rank(self._caller.handle, rank)

    def bind(self, gpu: int, *, unordered: bool = False) -> None:
        """Ties the group to this rank's GPU. The first CUDA collective does it too.

        An `unordered` group's calls do not wait for those of other groups on that GPU.
        """
        if not 0 <= gpu < 2**16:
            raise ArgumentError(f"{gpu} is no GPU's index")
        self._caller.in_turn(_native.group_bind, gpu, unordered)

    def sync(self) -> None:
        """Waits for all that this rank has under way, and raises the group's failure."""
        self._caller.sync()

    def abort(self) -> None:
        """Fails the group on all ranks. Any thread may call it."""
        _native.group_abort(self._caller.handle)

    def close(self) -> None:
        """Lets what is under way finish, and leaves the group. Exit does it too."""
        self._close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if is_failure(error):
            self.abort()  # the other ranks may be waiting for a call that will not come
        self.close()


def _adopted(handle: GroupHandle | None) -> Group | None:
    return None if handle is None else object.__new__(Group)._adopt(handle)
