"""A group's reductions of pieces, whose bits do not depend on the number of ranks."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Sequence
from typing import Unpack

from . import _native
from ._calls import Call, Caller, CallOptions, Collective, Description
from ._errors import ArgumentError
from ._reduce_op import ReduceOp, value_of
from ._tensors import CPU, Tensor, view_of
from ._work import Work

Counts = Sequence[int] | None


class Accumulator:
    """Folds this rank's pieces as they are produced. `Group.accumulator` makes one."""

    def __init__(self, handle: object, op: ReduceOp) -> None:
        self._handle, self._op = handle, op  # which may hold a factor's memory
        self._work: Work | None = None

    def add(self, piece: Tensor, *, stream: int = 0) -> None:
        """Afterwards its memory is free for the next one."""
        view = view_of(piece, "the piece", written=False, stream=stream)
        if self._work and view.gpu == CPU:  # which still reads the buffers
            self._work._settle()
        _native.accumulator_add(self._handle, view, stream)


class Pieces:
    rank: int
    size: int
    _caller: Caller

    def allreduce_pieces(
        self,
        out: Tensor,
        pieces: Iterable[Tensor] | Accumulator,
        op: ReduceOp | None = None,
        *,
        counts: Counts = None,
        **options: Unpack[CallOptions],
    ) -> Work:
        """Every rank gets all ranks' pieces combined, as if each piece were a rank.

        Rank r has `counts[r]` of them, or by default as many as this one. The op is SUM by default.
        An accumulator brings its own op and counts.
        """
        return self._pieces(Collective.ALLREDUCE, out, pieces, op, counts, options)

    def reduce_scatter_pieces(
        self,
        out: Tensor,
        pieces: Iterable[Tensor] | Accumulator,
        op: ReduceOp | None = None,
        *,
        counts: Counts = None,
        **options: Unpack[CallOptions],
    ) -> Work:
        """Rank r gets part r of that result."""
        return self._pieces(Collective.REDUCE_SCATTER, out, pieces, op, counts, options)

    def accumulator(
        self, like: Tensor, counts: Sequence[int], op: ReduceOp = ReduceOp.SUM
    ) -> Accumulator:
        """For this rank's pieces, each with the length, dtype and device of `like`."""
        arguments = view_of(like, "`like`", written=False), self._checked(counts), value_of(op)
        return Accumulator(_native.accumulator_create(self._caller.handle, *arguments), op)

    def _checked(self, counts: Counts) -> tuple[int, ...]:
        checked = () if counts is None else tuple(map(operator.index, counts))
        if len(checked) != self.size or min(checked) < 0:
            raise ArgumentError(f"{counts} is not one count for each of {self.size} ranks")
        return checked

    def _pieces(
        self,
        kind: Collective,
        out: Tensor,
        pieces: Iterable[Tensor] | Accumulator,
        op: ReduceOp | None,
        counts: Counts,
        options: CallOptions,
    ) -> Work:
        def describe(call: Call) -> Description:
            target = call.view(out, "`out`", written=True)
            value = value_of(ReduceOp.SUM if op is None else op)
            if isinstance(pieces, Accumulator):
                if op is not None or counts is not None:
                    raise ArgumentError("an accumulator has its op and its counts already")
                return target, (kind, target, pieces._handle, None, value)
            views = tuple(call.view(each, "a piece", written=False) for each in pieces)
            checked = self._checked([len(views)] * self.size if counts is None else counts)
            if checked[self.rank] != len(views):
                raise ArgumentError(
                    f"this rank has {len(views)} pieces, but the counts are {counts}"
                )
            return target, (kind, target, views, checked, value)

        work = self._caller.collective(_native.pieces, describe, options, (op, pieces))
        if isinstance(pieces, Accumulator) and work._borrowed:
            pieces._work = work
        return work
