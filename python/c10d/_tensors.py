"""Finding the memory of anything that offers the buffer protocol or DLPack."""

from __future__ import annotations

from enum import IntEnum
from typing import Any, NamedTuple

from . import _native
from ._errors import ArgumentError, TensorTypeError

Tensor = Any
"""An object with the buffer protocol or `__dlpack__`, which no one type covers in Python 3.11."""

CPU = -1

# c10d_dtype, by PyTorch's names.
Dtype = IntEnum(
    "Dtype",
    "bool int8 uint8 int16 uint16 int32 uint32 int64 uint64 float8_e4m3fn float8_e5m2 float16 "
    "bfloat16 float32 float64 complex64 complex128",
)


class View(NamedTuple):
    """A c10d_tensor, with the object that holds its memory."""

    address: int
    length: int
    dtype: int
    gpu: int
    owner: object


_FAMILIES = {
    **dict.fromkeys("bhilqn", "int"),
    **dict.fromkeys("BHILQNc", "uint"),
    **dict.fromkeys("efd", "float"),
    **dict.fromkeys(("Zf", "Zd"), "complex"),
}


class RowMajorCopy:
    """Stands in for an array in Fortran's order, as other ranks' arrays may be in C's."""

    def __init__(self, memory: memoryview, is_written: bool) -> None:
        self._memory, self._is_written, self.itemsize = memory, is_written, memory.itemsize
        self.data = memoryview(bytearray(memory.nbytes))

    def load(self) -> None:
        self.data[:] = self._memory.tobytes()

    def store(self) -> None:
        if self._is_written:
            _native.buffer_fill(self._memory, self.data)


Copies = list[RowMajorCopy] | None


def _dtype_of(memory: memoryview, role: str, only_moved: bool) -> tuple[int, int]:
    """Also gives the length. What is only moved needs no dtype, unless it holds objects."""
    code = memory.format.lstrip("@=<")
    name = "bool" if code == "?" else f"{_FAMILIES.get(code)}{8 * memory.itemsize}"
    if name in Dtype.__members__:
        return Dtype[name], memory.nbytes // memory.itemsize
    if only_moved and "O" not in "".join(code.split(":")[::2]):  # names lie between colons
        return Dtype["uint8"], memory.nbytes
    raise TensorTypeError(f"{role} has the format {memory.format!r}, which is no dtype of c10d")


def _memory_of(tensor: Tensor) -> memoryview:
    try:
        return memoryview(tensor)
    except ValueError:
        # NumPy exports no buffer of times, but does of their bytes.
        if not hasattr(tensor, "__array_interface__") or tensor.dtype.hasobject:
            raise
        return memoryview(tensor.view(f"V{tensor.itemsize}"))


def _view_of_buffer(
    memory: memoryview, role: str, written: bool, only_moved: bool, copies: Copies
) -> View:
    dtype, length = _dtype_of(memory, role, only_moved)
    if memory.c_contiguous:
        return View(_native.buffer_address(memory), length, dtype, CPU, memory)
    if copies is None or not memory.f_contiguous:
        raise ArgumentError(
            f"{role} has the strides {memory.strides}, but must be in row-major order without "
            "gaps, or in Fortran's in a blocking call; pass a contiguous copy"
        )
    copies.append(copy := RowMajorCopy(memory, written))
    return View(_native.buffer_address(copy.data), length, dtype, CPU, copy)


def units_of(view: View | None) -> int:
    """How many of its elements make one of the caller's."""
    return getattr(view.owner, "itemsize", 1) if view and view.dtype == Dtype["uint8"] else 1


def _view_of_dlpack(tensor: Tensor, stream: int) -> tuple[View, bool]:
    cuda, managed = 2, 13
    # The producer makes this stream wait for its own. DLPack calls the default stream 1.
    on_gpu = tensor.__dlpack_device__()[0] in (cuda, managed)
    options = {"stream": stream or 1} if on_gpu else {}
    try:
        capsule = tensor.__dlpack__(max_version=(1, 0), **options)
    except TypeError:  # a producer from before DLPack 1.0
        capsule = tensor.__dlpack__(**options)
    address, length, dtype, gpu, read_only = _native.read_dlpack(capsule)
    return View(address, length, dtype, gpu, capsule), read_only


def view_of(
    tensor: Tensor,
    role: str,
    *,
    written: bool,
    stream: int = 0,
    only_moved: bool = False,
    copies: Copies = None,
) -> View:
    """`copies` gets what the caller must load before the call, and store after it."""
    if type(tensor) is View:
        return tensor
    try:
        memory = _memory_of(tensor)
    except (TypeError, ValueError, BufferError) as error:
        if not hasattr(tensor, "__dlpack__"):
            raise TensorTypeError(
                f"{role} is a {type(tensor).__name__}, which offers neither DLPack nor a buffer"
            ) from error
        if getattr(getattr(tensor, "dtype", None), "hasobject", False):
            raise TensorTypeError(f"{role} holds objects, and has no dtype of c10d") from error
        view, read_only = _view_of_dlpack(tensor, stream)
    else:
        view, read_only = (
            _view_of_buffer(memory, role, written, only_moved, copies),
            memory.readonly,
        )
    if written and read_only:
        raise ArgumentError(f"{role} is read-only, but the call writes to it")
    return view
