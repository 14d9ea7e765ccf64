"""PyTorch's Work and its future."""

from __future__ import annotations

import contextlib
import queue
import threading
from collections.abc import Callable, Iterator
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist

from ..._errors import Error, TimedOutError
from .._errors import for_pytorch
from .methods import never_compiled

Wait = Callable[[float | None], bool]
"""Waits for up to so many seconds, says whether a call has ended, and raises its error."""


@contextlib.contextmanager
def pytorchs_errors() -> Iterator[None]:
    try:
        yield
    except Error as error:
        raise for_pytorch(error) from error.__cause__


class Worker(threading.Thread):
    """Runs functions in order. Unlike the standard executor, it works while Python exits."""

    def __init__(self) -> None:
        super().__init__(name="c10d-torch", daemon=True)
        self._jobs: queue.SimpleQueue[Callable[[], object] | None] = queue.SimpleQueue()
        self._is_stopped = False
        self.start()

    def add(self, job: Callable[[], object]) -> None:
        """A job that adds another may be about to wait for it."""
        if self._is_stopped or threading.current_thread() is self:
            job()
        else:
            self._jobs.put(job)

    def run(self) -> None:
        while job := self._jobs.get():
            job()
            del job

    def stop(self) -> None:
        """A thread that is inside PyTorch while Python exits would abort the process."""
        self._is_stopped = True
        self._jobs.put(None)
        if threading.current_thread() is not self:
            self.join()


@never_compiled
class Work(dist.Work):
    """`watch` sees a function to its end on another thread. Without it, that runs at once."""

    source: Callable[[], int]

    def __init__(
        self,
        result: list[torch.Tensor],
        wait: Wait = lambda _: True,
        watch: Callable[[Callable[[], None]], None] | None = None,
        stream: Any = None,
    ) -> None:
        super().__init__()
        self._result, self._wait, self._watch, self._stream = result, wait, watch, stream
        self._event = stream and stream.record_event()
        self._future: torch.futures.Future[Any] | None = None
        self._triggers: list[torch.futures.Future[None]] = []

    def wait(self, timeout: timedelta | None = None) -> bool:
        seconds = timeout.total_seconds() if timeout and timeout > timedelta(0) else None
        self.synchronize()
        with pytorchs_errors():
            if not self._wait(seconds or (0 if self._stream else None)) and seconds:
                raise TimedOutError(f"the call has not ended after {seconds} s, and goes on")
        self._watch = None
        if self._future is not None:  # as with Gloo, it has its value by the end of this
            self._complete()
            self._future.wait()
        return True

    def synchronize(self) -> None:
        if self._stream:
            torch.cuda.current_stream(self._stream.device).wait_event(self._event)

    block_current_stream = synchronize

    def _complete(self) -> None:
        with contextlib.suppress(Error, IndexError):
            try:
                self._wait(None)
            finally:
                self._triggers.pop().set_result(None)

    def get_future(self) -> torch.futures.Future[Any]:
        if self._stream:
            future: torch.futures.Future[Any] = torch.futures.Future(devices=[self._stream.device])
            with torch.cuda.stream(self._stream):
                future.set_result(self._result)
            return future
        if self._future is None:
            # Only an exception from a callback reaches PyTorch's C++ side as an error.
            self._triggers.append(torch.futures.Future())
            wait, result = self._wait, self._result
            self._future = self._triggers[0].then(lambda _: wait(None) and result)
            self._watch(self._complete) if self._watch else self._complete()
        return self._future

    def result(self) -> list[torch.Tensor]:
        self.wait()
        return self._result

    def is_completed(self) -> bool:
        return self.exception() is not None or self._wait(0)

    def is_success(self) -> bool:
        return self.exception() is None

    def exception(self) -> Error | None:
        try:
            self._wait(0)
        except Error as error:
            return for_pytorch(error)
        return None

    def _source_rank(self) -> int:
        self.wait()
        return self.source()

    source_rank = _source_rank
