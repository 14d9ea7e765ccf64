"""Collective communications. `import c10d.torch` adds a backend to PyTorch."""

from . import _native
from ._calls import CallOptions
from ._errors import (
    AbortedError,
    ArgumentError,
    DeviceError,
    Error,
    FormatError,
    MismatchError,
    OutOfMemoryError,
    PeerError,
    RendezvousError,
    SystemCallError,
    TensorTypeError,
    TimedOutError,
    UnsupportedError,
)
from ._group import Group
from ._pieces import Accumulator
from ._reduce_op import ReduceOp
from ._work import Message, Work, wait_any

__version__ = _native.version
__all__ = [
    "AbortedError",
    "Accumulator",
    "ArgumentError",
    "CallOptions",
    "DeviceError",
    "Error",
    "FormatError",
    "Group",
    "Message",
    "MismatchError",
    "OutOfMemoryError",
    "PeerError",
    "ReduceOp",
    "RendezvousError",
    "SystemCallError",
    "TensorTypeError",
    "TimedOutError",
    "UnsupportedError",
    "Work",
    "wait_any",
]

for _name in __all__:  # pickles and tracebacks then have the names that will stay
    globals()[_name].__module__ = __name__
