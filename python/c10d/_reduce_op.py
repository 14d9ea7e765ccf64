"""ReduceOp: an immutable value that says how to combine the ranks' elements."""

from __future__ import annotations

import numbers
from collections.abc import Callable
from typing import ClassVar, final

from . import _native
from ._errors import ArgumentError, TensorTypeError
from ._tensors import Dtype, Tensor, View, view_of

_PREMUL_SUM, _USER = 8, 96
_PLAIN = dict(enumerate(("SUM", "AVG", "PRODUCT", "MIN", "MAX", "BAND", "BOR", "BXOR")))
_PLAIN |= enumerate(("LAND", "LOR", "LXOR"), 64)
_KINDS = _PLAIN | {_PREMUL_SUM: "PREMUL_SUM", _USER: "USER"}
_DEFINED: dict[bytes, ReduceOp] = {}
_NEEDS_A_FACTOR = "PREMUL_SUM needs a factor, as in ReduceOp.PREMUL_SUM(0.5)"


@final
class ReduceOp:
    """`ReduceOp.SUM` and its siblings, or `ReduceOp.PREMUL_SUM(factor)`."""

    __slots__ = ("_factor", "_kind", "_name", "_value", "_view")
    _factor: float | Tensor | None
    _kind: int
    _name: str | None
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
    LAND: ClassVar[ReduceOp]
    LOR: ClassVar[ReduceOp]
    LXOR: ClassVar[ReduceOp]

    def __init__(self, *arguments: object) -> None:
        raise TypeError("use ReduceOp.SUM, one of its siblings, or ReduceOp.PREMUL_SUM(0.5)")

    @staticmethod
    def PREMUL_SUM(factor: float | Tensor | None = None) -> ReduceOp:
        """A sum in which this rank's elements are first multiplied by `factor`.

        That is a number, or a one-element tensor, which is read each time that the op is used.
        """
        if factor is None:
            raise TypeError(_NEEDS_A_FACTOR)
        kind = _PREMUL_SUM
        if isinstance(factor, numbers.Integral):
            if not -(2**63) <= int(factor) < 2**64:
                raise ArgumentError(f"the factor {factor} does not fit in 64 bits; use a float")
            return _make(kind, int(factor))
        if isinstance(factor, numbers.Real):
            return _make(kind, float(factor))
        return _make(kind, factor, view_of(factor, "the factor", written=False))

    @staticmethod
    def define(
        name: str,
        function: Callable[[memoryview, memoryview, memoryview], object],
        dtype: str = "uint8",
        record_size: int = 0,
    ) -> ReduceOp:
        """An op for CPU tensors of `dtype`, in records of so many bytes, or else of one element.

        `function(out, left, right)` gets the bytes of a run of records, which it must not keep,
        and writes to `out`.
        `left` stands for the lower ranks. If it raises, the group fails.
        """
        if dtype not in Dtype.__members__ or not callable(function):
            raise TensorTypeError(
                f"an op needs a function, and one of {', '.join(Dtype.__members__)}"
            )
        op = object.__new__(ReduceOp)
        op._kind, op._factor, op._view, op._name = _USER, None, None, name
        op._value = _native.op_define(name, function, Dtype[dtype], record_size)
        return _DEFINED.setdefault(op._value, op)

    @staticmethod
    def from_bytes(stored: bytes) -> ReduceOp:
        """Reads the C API's serialized form. A tensor factor comes back as its value."""
        kind, factor, value = _native.op_deserialize(bytes(stored))
        if kind == _USER:
            return _DEFINED[value]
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

    @property
    def name(self) -> str | None:
        """Of an op from `define`."""
        return self._name

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, ReduceOp):
            return NotImplemented
        return _native.op_equal(self._value, other._value)

    def __hash__(self) -> int:
        return _native.op_hash(self._value)

    def __repr__(self) -> str:
        detail = self._name or self._factor
        return f"ReduceOp.{self.kind}" + ("" if detail is None else f"({detail!r})")

    def __copy__(self) -> ReduceOp:
        return self

    def __deepcopy__(self, memo: object) -> ReduceOp:
        return self if self._kind == _USER else ReduceOp.from_bytes(self.to_bytes())

    def __reduce__(self) -> tuple[Callable[[bytes], ReduceOp], tuple[bytes]]:
        return ReduceOp.from_bytes, (self.to_bytes(),)


def _make(kind: int, factor: float | Tensor | None = None, view: View | None = None) -> ReduceOp:
    op = object.__new__(ReduceOp)
    op._kind, op._factor, op._view, op._name = kind, factor, view, None
    op._value = _native.op_make(kind, factor if view is None else view)
    return op


for _kind, _name in _PLAIN.items():
    setattr(ReduceOp, _name, _make(_kind))
ReduceOp.from_bytes.__module__ = "c10d"  # pickles name it


def value_of(op: object) -> bytes:
    """The c10d_reduce_op of an argument."""
    if isinstance(op, ReduceOp):
        return op._value
    if op is ReduceOp.PREMUL_SUM:
        raise TensorTypeError(_NEEDS_A_FACTOR)
    raise TensorTypeError(f"the op is {op!r}, but must be a c10d.ReduceOp, such as ReduceOp.SUM")
