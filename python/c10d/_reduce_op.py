"""ReduceOp: an immutable value that says how to combine the ranks' elements."""

from __future__ import annotations

import numbers
from collections.abc import Callable
from typing import ClassVar, final

from . import _native
from ._errors import ArgumentError, TensorTypeError
from ._tensors import Tensor, View, view_of

_KINDS = ("SUM", "AVG", "PRODUCT", "MIN", "MAX", "BAND", "BOR", "BXOR", "PREMUL_SUM")
_NEEDS_A_FACTOR = "PREMUL_SUM needs a factor, as in ReduceOp.PREMUL_SUM(0.5)"


@final
class ReduceOp:
    """`ReduceOp.SUM` and its siblings, or `ReduceOp.PREMUL_SUM(factor)`."""

    __slots__ = ("_factor", "_kind", "_value", "_view")
    _factor: float | Tensor | None
    _kind: int
    _value: bytes
    _view: View | None

    SUM: ClassVar[ReduceOp]
    AVG: ClassVar[ReduceOp]
    PRODUCT: ClassVar[ReduceOp]
    MIN: ClassVar[ReduceOp]
    MAX: ClassVar[ReduceOp]
    BAND: ClassVar[ReduceOp]
    BOR: ClassVar[ReduceOp]
    BXOR: ClassVar[ReduceOp]

    def __init__(self, *arguments: object) -> None:
        raise TypeError("use ReduceOp.SUM, one of its siblings, or ReduceOp.PREMUL_SUM(0.5)")

    @staticmethod
    def PREMUL_SUM(factor: float | Tensor | None = None) -> ReduceOp:
        """A sum in which this rank's elements are first multiplied by `factor`.

        That is a number, or a one-element tensor, which is read each time that the op is used.
        """
        if factor is None:
            raise TypeError(_NEEDS_A_FACTOR)
        kind = _KINDS.index("PREMUL_SUM")
        if isinstance(factor, numbers.Integral):
            if not -(2**63) <= int(factor) < 2**64:
                raise ArgumentError(f"the factor {factor} does not fit in 64 bits; use a float")
            return _make(kind, int(factor))
        if isinstance(factor, numbers.Real):
            return _make(kind, float(factor))
        return _make(kind, factor, view_of(factor, "the factor", written=False))

    @staticmethod
    def from_bytes(stored: bytes) -> ReduceOp:
        """Reads the C API's serialized form. A tensor factor comes back as its value."""
        kind, factor = _native.op_deserialize(bytes(stored))
        op: ReduceOp = getattr(ReduceOp, _KINDS[kind]) if factor is None else _make(kind, factor)
        return op

    def to_bytes(self) -> bytes:
        """The C API's serialized form, with a tensor factor's present value."""
        return _native.op_serialize(self._value)

    @property
    def kind(self) -> str:
        """A name such as "PREMUL_SUM"."""
        return _KINDS[self._kind]

    @property
    def factor(self) -> float | Tensor | None:
        return self._factor

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, ReduceOp):
            return NotImplemented
        return _native.op_equal(self._value, other._value)

    def __hash__(self) -> int:
        return _native.op_hash(self._value)

    def __repr__(self) -> str:
        return f"ReduceOp.{self.kind}" + ("" if self._factor is None else f"({self._factor!r})")

    def __copy__(self) -> ReduceOp:
        return self

    def __reduce__(self) -> tuple[Callable[[bytes], ReduceOp], tuple[bytes]]:
        return ReduceOp.from_bytes, (self.to_bytes(),)


def _make(kind: int, factor: float | Tensor | None = None, view: View | None = None) -> ReduceOp:
    op = object.__new__(ReduceOp)
    op._kind, op._factor, op._view = kind, factor, view
    op._value = _native.op_make(kind, factor if view is None else view)
    return op


for _kind, _name in enumerate(_KINDS[:-1]):
    setattr(ReduceOp, _name, _make(_kind))
ReduceOp.from_bytes.__module__ = "c10d"  # pickles name it


def value_of(op: object) -> bytes:
    """The c10d_reduce_op of an argument."""
    if isinstance(op, ReduceOp):
        return op._value
    if op is ReduceOp.PREMUL_SUM:
        raise TensorTypeError(_NEEDS_A_FACTOR)
    raise TensorTypeError(f"the op is {op!r}, but must be a c10d.ReduceOp, such as ReduceOp.SUM")
