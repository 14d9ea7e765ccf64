"""Each of PyTorch's collectives as a call of the library."""

from __future__ import annotations

import math
from collections.abc import Sequence
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor
from torch.distributed.distributed_c10d import AllgatherOptions

from ..._errors import ArgumentError, UnsupportedError
from ..._reduce_op import ReduceOp
from .caller import Caller, Launch, Tensors, only
from .methods import never_compiled, with_short_form
from .staging import Staging, op_of
from .work import Work


def _counts(tensors: Sequence[Tensor]) -> list[int]:
    return [tensor.numel() for tensor in tensors]


def _if_uneven(tensors: Sequence[Tensor]) -> list[int] | None:
    return _counts(tensors) if len(set(_counts(tensors))) > 1 else None


@never_compiled
class FallbackGroup(Caller):
    def _call(
        self, name: str, opts: Any, outputs: Tensors | None, inputs: Tensors | None, **more: Any
    ) -> Work:
        """`name` is a method of c10d.Group. The lists go end to end, and None is left out."""

        def stage(staging: Staging) -> Launch:
            sides = ((outputs, staging.output), (inputs, staging.input))
            views = [add(*side) if side else None for side, add in sides if side is not None]
            op = [op_of(opts)] if "reduce" in name else []
            return lambda options: getattr(group, name)(*views, *op, **more, **options)

        group = self._group
        return self._collective(opts, outputs or inputs or [], stage)

    def _many(self, name: str, opts: Any, outputs: Tensors, inputs: Tensors | None) -> Work:
        if inputs and len(inputs) == len(outputs) == 1:
            return self._call(name, opts, outputs, inputs)

        def stage(staging: Staging) -> Launch:
            lists = [[staging.output(each) for each in outputs]]
            lists += [[staging.input(each) for each in inputs]] if inputs is not None else []
            op = [op_of(opts)] if "reduce" in name else []
            return lambda options: getattr(group, f"{name}_many")(*lists, *op, **options)

        group = self._group
        return self._collective(opts, outputs, stage)

    def _one_each(self, items: list[Any]) -> list[Any]:
        if len(items) != self._group.size:
            self._add(self._group._caller.skip)
            raise ArgumentError(f"the list has {len(items)} items for {self._group.size} ranks")
        return items

    def _on_root(self, opts: Any, lists: list[Tensors]) -> Tensors:
        return self._one_each(only(lists)) if opts.rootRank == self._group.rank else []

    @with_short_form(dist.AllreduceOptions, "tensor", "op", "timeout")
    def allreduce(self, tensors: Tensors, opts: Any) -> Work:
        if only(tensors).is_sparse:
            return self._allreduce_sparse(tensors[0], opts)
        return self._call("allreduce", opts, tensors, None)

    def _allreduce_sparse(self, tensor: Tensor, opts: Any) -> Work:
        def allgather(rows: Tensor) -> Tensor:
            parts = [rows.new_empty((length, *rows.shape[1:])) for length in lengths.tolist()]
            self._call("allgather", None, parts, [rows], counts=_counts(parts)).wait()
            return torch.cat(parts)

        if op_of(opts) != ReduceOp.SUM:
            raise UnsupportedError("a sparse tensor takes only ReduceOp.SUM")
        own = tensor.detach().coalesce()
        lengths = torch.empty(self._group.size, dtype=torch.int64, device="cpu")
        self._call("allgather", None, [lengths], [lengths.new_tensor(own._nnz())]).wait()
        indices, values = allgather(own.indices().t()).t(), allgather(own.values())
        total = torch.sparse_coo_tensor(indices, values, own.shape, check_invariants=True)
        with torch.no_grad():
            return Work([tensor.copy_(total.coalesce())])

    def allreduce_coalesced(self, tensors: Tensors, opts: Any = None) -> Work:
        return self._many("allreduce", opts, tensors, None)

    @with_short_form(dist.ReduceOptions, "tensor", "root", "op", "timeout")
    def reduce(self, tensors: Tensors, opts: Any) -> Work:
        return self._call("reduce", opts, [only(tensors)], None, root=opts.rootRank)

    @with_short_form(dist.ReduceScatterOptions, "output", "input", "op", "timeout")
    def reduce_scatter(self, outputs: Tensors, inputs: list[Tensors], opts: Any) -> Work:
        parts = self._one_each(only(inputs))
        return self._call("reduce_scatter", opts, outputs, parts, counts=_if_uneven(parts))

    def reduce_scatter_single(self, output: Tensor, input: Tensor, opts: Any = None) -> Work:
        return self._call("reduce_scatter", opts, [output], [input])

    def reduce_scatter_single_coalesced(
        self, outs: Tensors, ins: Tensors, opts: Any = None
    ) -> Work:
        return self._many("reduce_scatter", opts, outs, ins)

    @with_short_form(dist.BroadcastOptions, "tensor", "root", "timeout")
    def broadcast(self, tensors: Tensors, opts: Any) -> Work:
        sides = (None, tensors) if opts.rootRank == self._group.rank else (tensors, None)
        return self._call("broadcast", opts, *sides, root=opts.rootRank)

    @with_short_form(AllgatherOptions, "output", "input", "timeout")
    def allgather(self, outputs: list[Tensors], inputs: Tensors, opts: Any) -> Work:
        parts = self._one_each(only(outputs))
        return self._call("allgather", opts, parts, inputs, counts=_if_uneven(parts))

    def allgather_coalesced(
        self, outputs: list[Tensors], inputs: Tensors, opts: Any = None
    ) -> Work:
        work = Work([])
        for *parts, input in zip(*self._one_each(outputs), inputs, strict=True):
            work = self._call("allgather", opts, parts, [input], counts=_if_uneven(parts))
        work._result = [tensor for each in outputs for tensor in each]
        return work

    def all_gather_single(self, output: Tensor, input: Tensor, opts: Any = None) -> Work:
        return self._call("allgather", opts, [output], [input])

    def all_gather_single_coalesced(self, outs: Tensors, ins: Tensors, opts: Any = None) -> Work:
        return self._many("allgather", opts, outs, ins)

    @with_short_form(dist.GatherOptions, "output", "input", "root", "timeout")
    def gather(self, outputs: list[Tensors], inputs: Tensors, opts: Any) -> Work:
        return self._call("gather", opts, self._on_root(opts, outputs), inputs, root=opts.rootRank)

    def gather_single(self, output: Tensor, input: Tensor, opts: Any) -> Work:
        outputs = [output] * (opts.rootRank == self._group.rank)
        return self._call("gather", opts, outputs, [input], root=opts.rootRank)

    @with_short_form(dist.ScatterOptions, "output", "input", "root", "timeout")
    def scatter(self, outputs: Tensors, inputs: list[Tensors], opts: Any) -> Work:
        return self._call("scatter", opts, outputs, self._on_root(opts, inputs), root=opts.rootRank)

    def alltoall(self, outputs: Tensors, inputs: Tensors, opts: Any = None) -> Work:
        got, sent = _counts(outputs), _counts(inputs)
        return self._call("alltoall", opts, outputs, inputs, out_counts=got, in_counts=sent)

    def all_to_all_single(
        self,
        output: Tensor,
        input: Tensor,
        out_rows: list[int],
        in_rows: list[int],
        opts: Any = None,
    ) -> Work:
        size = self._group.size
        got, sent = (
            [count * math.prod(tensor.shape[1:]) for count in rows or [len(tensor) // size] * size]
            for tensor, rows in ((output, out_rows), (input, in_rows))
        )
        return self._call("alltoall", opts, [output], [input], out_counts=got, in_counts=sent)

    @with_short_form(dist.BarrierOptions, "timeout")
    def barrier(self, opts: Any) -> Work:
        return self._call("barrier", opts, None, None)

    def monitored_barrier(
        self, timeout: timedelta | None = None, wait_all_ranks: bool = False
    ) -> None:
        self.barrier(timeout).wait()

    # The names that PyTorch 2.10 calls.
    _allgather_base = all_gather_single
    _reduce_scatter_base = reduce_scatter_single
    allgather_into_tensor_coalesced = all_gather_single_coalesced
    reduce_scatter_tensor_coalesced = reduce_scatter_single_coalesced
    alltoall_base = all_to_all_single
