"""An exception for each status of the C API."""


class Error(RuntimeError):
    """A call failed. The message says what went wrong, on which rank, and what to do."""


class ArgumentError(Error, ValueError):
    """A bad rank, unequal lengths, a partial overlap, a strided or read-only tensor."""


class TensorTypeError(Error, TypeError):
    """The op, the factor, the dtype and the device do not go together."""


class FormatError(Error, ValueError):
    """Bytes that do not decode."""


class UnsupportedError(Error):
    """Valid, but not in this build or on this machine."""


class OutOfMemoryError(Error):
    """The host or the GPU is out of memory."""


class SystemCallError(Error):
    """A system call failed."""


class DeviceError(Error):
    """CUDA or NCCL failed."""


class RendezvousError(Error):
    """The ranks could not find each other."""


class MismatchError(Error):
    """The ranks made different calls."""


class TimedOutError(Error, TimeoutError):
    """A rank did not come in time."""


class PeerError(Error):
    """Another rank died, left or failed."""


class AbortedError(Error):
    """This rank aborted the group, or was interrupted."""


_BY_STATUS = {
    1: ArgumentError,
    2: TensorTypeError,
    3: FormatError,
    4: UnsupportedError,
    5: OutOfMemoryError,
    6: SystemCallError,
    7: DeviceError,
    8: RendezvousError,
    9: MismatchError,
    10: TimedOutError,
    11: PeerError,
    12: AbortedError,
}


def class_of(status: int) -> type[Error]:
    return _BY_STATUS.get(status, Error)
