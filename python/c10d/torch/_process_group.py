"""The process group that PyTorch calls."""

from __future__ import annotations

import math
import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor
from torch.distributed.distributed_c10d import AllgatherOptions

from .._calls import CallOptions
from .._errors import ArgumentError
from .._group import Group
from .._tensors import CPU
from .._work import Work as Call
from ._backend import DEVICE_TYPES, NAME, BackendFacts
from ._methods import never_compiled, with_short_form
from ._rendezvous import group_through
from ._sparse import allreduce_sparse
from ._staging import Staging, only, op_of
from ._work import Completer, HostWork, StreamWork

Tensors = list[Tensor]
Step = Callable[[CallOptions], Call]
"""Makes one call of the library, whose tensors have been staged."""


def _counts_of(tensors: Sequence[Tensor]) -> list[int] | None:
    counts = [tensor.numel() for tensor in tensors]
    return None if len(set(counts)) == 1 else counts


@dataclass
class _Batch:
    """What a coalescing manager has gathered. Its collectives have started, but no message has."""

    works: list[dist.Work] = field(default_factory=list)
    sends: list[tuple[Tensor, int, int]] = field(default_factory=list)
    receives: list[tuple[Tensor, int, int]] = field(default_factory=list)


@never_compiled
class ProcessGroup(dist.ProcessGroup):
    """What `dist.init_process_group("c10d")` and `dist.new_group` make."""

    def __init__(self, store: dist.Store, rank: int, size: int, timeout: timedelta) -> None:
        super().__init__(rank, size)
        self._group = group_through(store, rank, size, timeout)
        self._store = store
        self._first_timeout = timeout
        self._timeout: float | None = None
        self._batch: _Batch | None = None
        self._is_bound = False  # to a GPU
        self._name = self._description = ""
        self._completer = Completer()
        self._finished = HostWork([], [], None, HostWork.complete)
        self._with_last_steps: weakref.WeakSet[HostWork] = weakref.WeakSet()
        # Before the group's own, which leaves no thread in Python's code while Python exits.
        self._stop = weakref.finalize(self, _stop, self._group, self._completer)

    def _run(
        self,
        opts: Any,
        result: Tensors,
        stage: Callable[[Staging], list[Step]],
        is_message: bool = False,
        is_batch: bool = False,
    ) -> dist.Work:
        staging = Staging()
        try:
            steps = stage(staging)
        except Exception:
            if not is_message:
                self._group._caller.skip()
            raise
        async_op = getattr(opts, "asyncOp", True)
        timeout = getattr(opts, "timeout", None)
        seconds = timeout.total_seconds() if timeout is not None else 0
        options = staging.options(async_op, seconds if seconds > 0 else self._timeout)
        if is_message and staging.gpu != CPU and not self._is_bound:
            self._bind_for_messages(staging.gpu, is_batch)
        calls = [step(options) for step in steps]
        if staging.gpu != CPU:
            self._is_bound = True
            staging.copy_back()
            return self._started(StreamWork(calls, result, staging.gpu))
        if not async_op:
            for earlier in tuple(self._with_last_steps) if self._with_last_steps else ():
                earlier.finish()
            if staging.has_copies:
                staging.copy_back()
            return self._finished
        last_step = staging.copy_back if staging.has_copies else None
        watch = self._completer.add_alone if is_message else self._completer.add
        work = HostWork(calls, result, last_step, watch)
        if last_step and not is_message:
            self._with_last_steps.add(work)
        return self._started(work)

    def _started(self, work: dist.Work) -> dist.Work:
        if self._batch:
            self._batch.works.append(work)
        return work

    # Reductions.

    @with_short_form(dist.AllreduceOptions, "tensor", "op", "timeout")
    def allreduce(self, tensors: Tensors, opts: Any) -> dist.Work:
        if len(tensors) == 1 and tensors[0].is_sparse:
            allreduce_sparse(self, tensors[0], op_of(opts))
            return HostWork([], tensors, None, HostWork.complete)

        def stage(staging: Staging) -> list[Step]:
            view, op = staging.output(only(tensors)), op_of(opts)
            return [lambda options: self._group.allreduce(view, op, **options)]

        return self._run(opts, tensors, stage)

    def allreduce_coalesced(self, tensors: Tensors, opts: Any = None) -> dist.Work:
        def stage(staging: Staging) -> list[Step]:
            views, op = [staging.output(tensor) for tensor in tensors], op_of(opts)
            return [lambda options: self._group.allreduce_many(views, op, **options)]

        return self._run(opts, tensors, stage)

    @with_short_form(dist.ReduceOptions, "tensor", "root", "op", "timeout")
    def reduce(self, tensors: Tensors, opts: Any) -> dist.Work:
        def stage(staging: Staging) -> list[Step]:
            view, op = staging.output(only(tensors)), op_of(opts)
            return [lambda options: self._group.reduce(view, op, root=opts.rootRank, **options)]

        return self._run(opts, tensors, stage)

    @with_short_form(dist.ReduceScatterOptions, "output", "input", "op", "timeout")
    def reduce_scatter(self, outputs: Tensors, inputs: list[Tensors], opts: Any) -> dist.Work:
        def stage(staging: Staging) -> list[Step]:
            parts, op = self._one_each(only(inputs)), op_of(opts)
            out, view = staging.output(only(outputs)), staging.input_list(parts)
            counts = _counts_of(parts)
            return [lambda o: self._group.reduce_scatter(out, view, op, counts=counts, **o)]

        return self._run(opts, outputs, stage)

    def reduce_scatter_single(self, output: Tensor, input: Tensor, opts: Any = None) -> dist.Work:
        return self.reduce_scatter_single_coalesced([output], [input], opts)

    def reduce_scatter_single_coalesced(
        self, outputs: Tensors, inputs: Tensors, opts: Any = None
    ) -> dist.Work:
        def step(staging: Staging, output: Tensor, input: Tensor) -> Step:
            out, view = staging.output(output), staging.input(input)
            op = op_of(opts)
            return lambda options: self._group.reduce_scatter(out, view, op, **options)

        return self._run(opts, outputs, _for_each_pair(step, outputs, inputs))

    # Moving data.

    @with_short_form(dist.BroadcastOptions, "tensor", "root", "timeout")
    def broadcast(self, tensors: Tensors, opts: Any) -> dist.Work:
        root = opts.rootRank

        def stage(staging: Staging) -> list[Step]:
            view = (staging.input if root == self._group.rank else staging.output)(only(tensors))
            return [lambda options: self._group.broadcast(view, root=root, **options)]

        return self._run(opts, tensors, stage)

    @with_short_form(AllgatherOptions, "output", "input", "timeout")
    def allgather(self, outputs: list[Tensors], inputs: Tensors, opts: Any) -> dist.Work:
        def stage(staging: Staging) -> list[Step]:
            return [self._allgather_step(staging, only(outputs), only(inputs))]

        return self._run(opts, [tensor for each in outputs for tensor in each], stage)

    def allgather_coalesced(
        self, outputs: list[Tensors], inputs: Tensors, opts: Any = None
    ) -> dist.Work:
        def stage(staging: Staging) -> list[Step]:
            by_input = zip(*self._one_each(outputs), strict=True)
            return [
                self._allgather_step(staging, parts, input)
                for parts, input in zip(by_input, inputs, strict=True)
            ]

        return self._run(opts, [tensor for each in outputs for tensor in each], stage)

    def _allgather_step(self, staging: Staging, parts: Sequence[Tensor], input: Tensor) -> Step:
        out, view = staging.output_list(self._one_each(parts)), staging.input(input)
        return lambda options: self._group.allgather(out, view, counts=_counts_of(parts), **options)

    def all_gather_single(self, output: Tensor, input: Tensor, opts: Any = None) -> dist.Work:
        return self.all_gather_single_coalesced([output], [input], opts)

    def all_gather_single_coalesced(
        self, outputs: Tensors, inputs: Tensors, opts: Any = None
    ) -> dist.Work:
        def step(staging: Staging, output: Tensor, input: Tensor) -> Step:
            out, view = staging.output(output), staging.input(input)
            return lambda options: self._group.allgather(out, view, **options)

        return self._run(opts, outputs, _for_each_pair(step, outputs, inputs))

    @with_short_form(dist.GatherOptions, "output", "input", "root", "timeout")
    def gather(self, outputs: list[Tensors], inputs: Tensors, opts: Any) -> dist.Work:
        def stage(staging: Staging) -> list[Step]:
            is_root = opts.rootRank == self._group.rank
            out = staging.output_list(self._one_each(only(outputs))) if is_root else None
            view = staging.input(only(inputs))
            return [lambda options: self._group.gather(out, view, root=opts.rootRank, **options)]

        return self._run(opts, [tensor for each in outputs for tensor in each], stage)

    def gather_single(self, output: Tensor, input: Tensor, opts: Any) -> dist.Work:
        def stage(staging: Staging) -> list[Step]:
            out = staging.output(output) if opts.rootRank == self._group.rank else None
            view = staging.input(input)
            return [lambda options: self._group.gather(out, view, root=opts.rootRank, **options)]

        return self._run(opts, [output], stage)

    @with_short_form(dist.ScatterOptions, "output", "input", "root", "timeout")
    def scatter(self, outputs: Tensors, inputs: list[Tensors], opts: Any) -> dist.Work:
        def stage(staging: Staging) -> list[Step]:
            is_root = opts.rootRank == self._group.rank
            view = staging.input_list(self._one_each(only(inputs))) if is_root else None
            out = staging.output(only(outputs))
            return [lambda options: self._group.scatter(out, view, root=opts.rootRank, **options)]

        return self._run(opts, outputs, stage)

    def alltoall(self, outputs: Tensors, inputs: Tensors, opts: Any = None) -> dist.Work:
        def stage(staging: Staging) -> list[Step]:
            out = staging.output_list(self._one_each(outputs))
            view = staging.input_list(self._one_each(inputs))
            got, sent = ([tensor.numel() for tensor in each] for each in (outputs, inputs))
            return [lambda o: self._group.alltoall(out, view, out_counts=got, in_counts=sent, **o)]

        return self._run(opts, outputs, stage)

    def all_to_all_single(
        self,
        output: Tensor,
        input: Tensor,
        output_split_sizes: list[int],
        input_split_sizes: list[int],
        opts: Any = None,
    ) -> dist.Work:
        def stage(staging: Staging) -> list[Step]:
            # Always the uneven form: one rank may give sizes where another gives none.
            got = self._counts_of_rows(output, output_split_sizes)
            sent = self._counts_of_rows(input, input_split_sizes)
            out, view = staging.output(output), staging.input(input)
            return [lambda o: self._group.alltoall(out, view, out_counts=got, in_counts=sent, **o)]

        return self._run(opts, [output], stage)

    @with_short_form(dist.BarrierOptions, "timeout")
    def barrier(self, opts: Any) -> dist.Work:
        return self._run(opts, [], lambda _: [lambda options: self._group.barrier(**options)])

    def monitored_barrier(
        self, timeout: timedelta | None = None, wait_all_ranks: bool = False
    ) -> None:
        """Any call's timeout names the ranks that have not come."""
        self.barrier(timeout).wait()

    def _one_each(self, items: Sequence[Any]) -> Sequence[Any]:
        if len(items) != self._group.size:
            raise ArgumentError(f"the list has {len(items)} items for {self._group.size} ranks")
        return items

    def _counts_of_rows(self, tensor: Tensor, split_sizes: Sequence[int]) -> list[int]:
        rows, size = len(tensor), self._group.size
        if not split_sizes and rows % size:
            raise ArgumentError(f"{rows} rows do not divide among {size} ranks")
        return [
            count * math.prod(tensor.shape[1:]) for count in split_sizes or [rows // size] * size
        ]

    # Messages.

    def send(self, tensors: Tensors, to: int, tag: int) -> dist.Work | None:
        if self._batch:
            self._batch.sends.append((only(tensors), to, tag))
            return None

        def stage(staging: Staging) -> list[Step]:
            view = staging.input(only(tensors))
            return [lambda options: self._group.send(view, to, tag=tag, **options)]

        return self._run(None, tensors, stage, is_message=True)

    def recv(self, tensors: Tensors, source: int | None, tag: int) -> dist.Work | None:
        if self._batch and source is not None:
            self._batch.receives.append((only(tensors), source, tag))
            return None

        def stage(staging: Staging) -> list[Step]:
            view = staging.output(only(tensors))
            return [lambda options: self._group.recv(view, source, tag=tag, **options)]

        return self._run(None, tensors, stage, is_message=True)

    def recv_anysource(self, tensors: Tensors, tag: int) -> dist.Work:
        return self.recv(tensors, None, tag)

    def _bind_for_messages(self, gpu: int, is_batch: bool) -> None:
        """Binding takes all ranks, as PyTorch says that a batch does if it is the first call."""
        if not is_batch and self._group.size > 2:
            raise ArgumentError(
                "a lone send or receive cannot be the group's first call on CUDA tensors; let all "
                "ranks make a collective on them first, such as an all_reduce of one element"
            )
        self._group.bind(gpu)

    # Batches.

    def _start_coalescing(self, device: torch.device) -> None:
        self._batch = _Batch()

    def _end_coalescing(self, device: torch.device) -> dist.Work:
        """PyTorch keeps only this work, so the others are waited for here."""
        batch, self._batch = self._batch or _Batch(), None
        if batch.sends or batch.receives:
            batch.works.append(self._exchange(batch))
        *others, last = batch.works or [self._finished]
        for work in others:
            work.wait()
        return last

    def _exchange(self, batch: _Batch) -> dist.Work:
        def stage(staging: Staging) -> list[Step]:
            sends = [(staging.input(tensor), peer, tag) for tensor, peer, tag in batch.sends]
            receives = [(staging.output(tensor), peer, tag) for tensor, peer, tag in batch.receives]
            return [lambda options: self._group.exchange(sends, receives, **options)]

        received = [each[0] for each in batch.receives]
        return self._run(None, received, stage, is_message=True, is_batch=True)

    # The names that PyTorch 2.10 calls.
    _allgather_base = all_gather_single
    _reduce_scatter_base = reduce_scatter_single
    allgather_into_tensor_coalesced = all_gather_single_coalesced
    reduce_scatter_tensor_coalesced = reduce_scatter_single_coalesced
    alltoall_base = all_to_all_single

    # The group itself.

    def getBackendName(self) -> str:
        return NAME

    @property
    def _device_types(self) -> list[torch.device]:
        return [torch.device(kind) for kind in DEVICE_TYPES]

    def _get_backend(self, device: torch.device) -> BackendFacts:
        timeout = timedelta(seconds=self._timeout) if self._timeout else self._first_timeout
        return BackendFacts(device, timeout)

    def getGroupName(self) -> str:
        return self._name

    def setGroupName(self, name: str) -> None:
        self._name = name

    def getGroupDesc(self) -> str:
        return self._description

    def setGroupDesc(self, description: str) -> None:
        self._description = description

    def get_group_store(self) -> dist.Store:
        return self._store

    def set_timeout(self, timeout: timedelta) -> None:
        self._timeout = timeout.total_seconds()

    def abort(self) -> None:
        self._group.abort()

    def shutdown(self) -> None:
        self._stop()


def _stop(group: Group, completer: Completer) -> None:
    try:
        group.close()
    finally:
        completer.stop()


def _for_each_pair(
    step: Callable[[Staging, Tensor, Tensor], Step], outputs: Tensors, inputs: Tensors
) -> Callable[[Staging], list[Step]]:
    return lambda staging: [step(staging, *pair) for pair in zip(outputs, inputs, strict=True)]
