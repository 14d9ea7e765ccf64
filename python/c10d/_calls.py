"""The way of a call from Python: its turn, its options, and keeping its tensors alive."""

from __future__ import annotations

import threading
from collections.abc import Callable
from concurrent import futures
from contextlib import AbstractContextManager, nullcontext
from enum import IntEnum
from typing import TYPE_CHECKING, Any, TypedDict, TypeVar

from . import _native
from ._errors import ArgumentError, Error
from ._exit import has_crashed, is_failing
from ._tensors import CPU, RowMajorCopy, Tensor, View, view_of
from ._work import Pending, Work, milliseconds

if TYPE_CHECKING:
    from ._native import GroupHandle, WorkHandle

Result = TypeVar("Result")
_NO_TURN = nullcontext()

# As native/native.h has them.
Collective = IntEnum(
    "Collective",
    "BARRIER ALLREDUCE REDUCE REDUCE_SCATTER BROADCAST ALLGATHER GATHER SCATTER ALLTOALL "
    "SCAN EXSCAN",
    start=0,
)


class CallOptions(TypedDict, total=False):
    """The keyword arguments that every call of a group takes."""

    async_op: bool
    """Return at once, and let the Work say when the call has ended. CUDA calls always do."""
    timeout: float | None
    """In seconds, from when the call starts to run. By default it is the group's."""
    stream: int
    """The cudaStream_t for CUDA tensors."""
    capturing: bool
    """The stream is being captured in a CUDA graph, for which the caller keeps the tensors."""


Description = tuple[View | None, tuple[Any, ...]]
"""One of a call's tensors, and the native function's own arguments."""
Describer = Callable[["Call"], Description]


class Caller:
    """Makes one group's calls."""

    def __init__(self, handle: GroupHandle) -> None:
        self.handle = handle
        self._turn = threading.Lock()  # collectives come from one thread at a time
        self._threads: set[int] = set()  # those inside a call
        self._queued = Pending()  # collectives on the CPU
        self._others = Pending()

    def _inside(
        self, lock: AbstractContextManager[object], function: Callable[..., Result], *arguments: Any
    ) -> Result:
        """A signal handler runs within its thread's call, so a second call there would hang."""
        thread = threading.get_ident()
        if thread in self._threads:
            raise ArgumentError(
                "a signal handler cannot use the group whose call it interrupted, but for aborting "
                "or closing it; let the handler set a flag, and make the call later"
            )
        try:
            self._threads.add(thread)
            with lock:
                return function(*arguments)
        finally:
            self._threads.discard(thread)

    def collective(
        self,
        function: Callable[..., WorkHandle],
        describe: Describer,
        options: CallOptions,
        op: object = None,
    ) -> Work:
        return self._inside(self._turn, self._collective, function, describe, options, op)

    def _collective(
        self,
        function: Callable[..., WorkHandle],
        describe: Describer,
        options: CallOptions,
        op: object,
    ) -> Work:
        """One that is refused here takes its place in the order, as in the library."""
        try:
            call = self._prepare(describe, options)
        except BaseException:
            _native.group_skip(self.handle)
            raise
        try:
            return call.make(
                function, self.handle, self._others if call.on_gpu else self._queued, op
            )
        except (TypeError, OverflowError) as error:
            if not isinstance(error, Error):  # an argument did not convert
                _native.group_skip(self.handle)
            raise

    def skip(self) -> None:
        """For a collective that was refused before it came here."""
        self._inside(self._turn, _native.group_skip, self.handle)

    def messages(
        self, function: Callable[..., WorkHandle], describe: Describer, options: CallOptions
    ) -> Work:
        return self._inside(_NO_TURN, self._messages, function, describe, options)

    def _messages(
        self, function: Callable[..., WorkHandle], describe: Describer, options: CallOptions
    ) -> Work:
        call = Call(describe, options)
        if call.copies:
            self._queued.wait()  # the library cannot see that a copy overlaps one of their tensors
        return call.make(function, self.handle, self._others, None)

    def out_of_turn(self, function: Callable[..., Result], *arguments: object) -> Result:
        return self._inside(_NO_TURN, function, self.handle, *arguments)

    def _prepare(self, describe: Describer, options: CallOptions) -> Call:
        call = Call(describe, options)
        if self._queued.works and not call.has_work:
            self._queued.wait()  # the library would too, but deaf to Ctrl-C
        return call

    def in_turn(self, function: Callable[..., Result], *arguments: object) -> Result:
        """For the blocking collectives that have no tensors."""

        def call() -> Result:
            self._queued.wait()
            return function(self.handle, *arguments)

        return self._inside(self._turn, call)

    def shrink(self) -> GroupHandle:
        return self._inside(self._turn, lambda: interruptibly(_native.group_shrink, self.handle))

    def sync(self) -> None:
        self._others.wait()
        self.in_turn(_native.group_sync)

    def close(self) -> None:
        # The other ranks may be waiting for a call that will not come, and so never get to these.
        is_busy = self._queued.is_busy() or self._others.is_busy()
        if has_crashed() or (is_busy and is_failing()):
            _native.group_abort(self.handle)
        try:
            for work in tuple(self._queued.works):
                work._settle()
        except BaseException:
            _native.group_abort(self.handle)
            raise
        finally:
            if _native.group_close(self.handle):
                self._queued.works.clear()
                self._others.works.clear()


class Call:
    __slots__ = ("arguments", "copies", "has_work", "on_gpu", "stream", "timeout_ms")

    def __init__(self, describe: Describer, options: CallOptions) -> None:
        if options and (unknown := options.keys() - CallOptions.__optional_keys__):
            raise TypeError(f"unexpected keyword argument {unknown.pop()!r}")
        self.stream = options.get("stream", 0)
        self.timeout_ms = milliseconds(options.get("timeout"))
        self.copies: list[RowMajorCopy] | None = None if options.get("async_op") else []
        view, self.arguments = describe(self)
        self.on_gpu = view is not None and view.gpu != CPU
        if self.on_gpu:
            self.has_work = not options.get("capturing", False)
        else:
            self.has_work = options.get("async_op", False)

    def view(self, tensor: Tensor, role: str, written: bool, only_moved: bool = False) -> View:
        return view_of(
            tensor,
            role,
            written=written,
            stream=self.stream,
            only_moved=only_moved,
            copies=self.copies,
        )

    def make(
        self, function: Callable[..., WorkHandle], group: GroupHandle, pending: Pending, op: object
    ) -> Work:
        # Pending from before the call, so that no exception can free the tensors under it.
        work = Work((self.arguments, op) if self.has_work else None)
        if self.has_work:
            pending.add(work)
        for copy in self.copies or ():
            copy.load()
        try:
            work._handle = function(
                group, self.has_work, self.stream, self.timeout_ms, *self.arguments
            )
        except (Error, TypeError, ValueError, OverflowError):
            work._borrowed = None
            raise
        for copy in self.copies or ():
            copy.store()
        return work


def interruptibly(function: Callable[..., Result], *arguments: object) -> Result:
    """For a call that cannot be interrupted. After Ctrl-C it runs on until its timeout, unseen."""
    future: futures.Future[Result] = futures.Future()

    def run() -> None:
        try:
            future.set_result(function(*arguments))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, name="c10d-python", daemon=True).start()
    while not future.done():
        futures.wait([future], timeout=0.05)
    return future.result()
