"""Calls under way, and the tensors that they borrow."""

from __future__ import annotations

import contextlib
import math
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from . import _native
from ._errors import AbortedError, ArgumentError, Error

if TYPE_CHECKING:
    from ._native import WorkHandle

_SLICE_MS = 50  # between two looks at Python's signals


@dataclass(frozen=True)
class Message:
    """What a rank sent."""

    source: int
    tag: int
    count: int
    """Of elements."""
    dtype: str


def _in_slices(test: Callable[[int], bool], timeout: float | None) -> bool:
    """Repeats a wait of some milliseconds until it gives True, or the time has passed."""
    deadline = math.inf if timeout is None else time.monotonic() + timeout
    while True:
        left_ms = max(0.0, min(_SLICE_MS, 1000 * (deadline - time.monotonic())))
        if test(math.ceil(left_ms)):
            return True
        if not left_ms:
            return False


class Work:
    """One call. A group's methods give these; a blocking call's has ended already."""

    __slots__ = ("_borrowed", "_cancelled", "_handle")

    _handle: WorkHandle  # set once the call has been made

    def __init__(self, borrowed: object) -> None:
        self._borrowed = borrowed
        self._cancelled = False

    def _test(self, wait_ms: int) -> bool:
        try:
            done = _native.work_test(self._handle, wait_ms)
        except Error:
            self._borrowed = None
            raise
        if done:
            self._borrowed = None
        return done

    def _settle(self) -> None:
        if hasattr(self, "_handle"):
            with contextlib.suppress(Error):
                self.wait()

    def done(self) -> bool:
        """Whether the call has ended, well or not."""
        try:
            return self._test(0)
        except Error:
            return True

    def wait(self, timeout: float | None = None) -> bool:
        """Waits until the call ends, and raises its error if it failed.

        It gives False if `timeout` seconds pass first. The call then goes on, as after Ctrl-C.
        """
        return _in_slices(self._test, timeout)

    def cancel(self) -> bool:
        """Ends a receive that nothing has matched, and says whether it did.

        The group goes on, and `wait` then raises AbortedError.
        """
        self._cancelled = True  # first, for a thread that is in wait_any
        return _native.work_cancel(self._handle)

    def wait_stream(self, stream: int) -> None:
        """Makes a CUDA stream wait for a call on CUDA tensors. The host does not wait."""
        _native.work_wait_stream(self._handle, stream)

    @property
    def source(self) -> int:
        """The rank whose message a `recv` got. It waits for that."""
        self.wait()
        if message := _native.work_message(self._handle):
            return message[0]
        source = _native.work_source(self._handle)
        if source < 0:
            raise ArgumentError("only the work of a `recv` has a source")
        return source

    @property
    def message(self) -> Message:
        """What a `recv_up_to` got. It waits for that."""
        self.wait()
        if message := _native.work_message(self._handle):
            return Message(*message)
        raise ArgumentError("only the work of a `recv_up_to` has a message")


def wait_any(works: Sequence[Work | None], timeout: float | None = None) -> int | None:
    """Waits until one of the calls has ended, and gives its index.

    It raises the call's error, unless it was cancelled.
    It skips entries that are None. It gives None if all are, or if `timeout` seconds pass first.
    """
    given = [(index, work) for index, work in enumerate(works) if work is not None]
    handles = tuple(work._handle for _, work in given)
    found = 0

    def test(wait_ms: int) -> bool:
        nonlocal found
        found = _native.work_test_any(handles, wait_ms)
        return found < len(handles)

    if not handles or not _in_slices(test, timeout):
        return None
    index, work = given[found]
    try:
        work.wait()
    except AbortedError:
        if not work._cancelled:
            raise
    return index


class Pending:
    """Works that may not have ended. They live here, as their caller may have dropped them."""

    def __init__(self) -> None:
        self.works: deque[Work] = deque()

    def add(self, work: Work) -> None:
        """Each also looks at two older ones, so that ended works do not pile up."""
        for _ in range(2):
            self._retire_oldest()
        self.works.append(work)

    def _retire_oldest(self) -> None:
        """It stays listed until it has ended, so that Ctrl-C cannot drop it at any point."""
        try:
            oldest = self.works[0]
        except IndexError:
            return
        if hasattr(oldest, "_handle"):
            oldest.done()
        if oldest._borrowed is not None:
            self.works.rotate(-1)
            return
        with contextlib.suppress(ValueError):  # another thread came first
            self.works.remove(oldest)

    def is_busy(self) -> bool:
        return not all(work.done() for work in tuple(self.works) if hasattr(work, "_handle"))

    def wait(self) -> None:
        """Waits for them all. Their errors are the group's, which its next call raises."""
        for work in tuple(self.works):
            work._settle()
        for _ in range(len(self.works)):
            self._retire_oldest()


def milliseconds(timeout: float | None) -> int:
    """A timeout as the C API takes it."""
    if timeout is None:
        return 0
    if not timeout > 0:
        raise ArgumentError(f"the timeout is {timeout}, but must be a positive number of seconds")
    return math.ceil(1000 * timeout) if timeout < 1e15 else 2**63 - 1
