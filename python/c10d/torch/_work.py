"""PyTorch's Work and its future, on the library's."""

from __future__ import annotations

import queue
import threading
from collections.abc import Callable
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist

from .._errors import Error, TimedOutError
from .._work import Work as Call
from ._methods import never_compiled


class Completer:
    """Threads that see a group's calls to their end, and run their callbacks."""

    def __init__(self) -> None:
        self._queue: queue.SimpleQueue[HostWork | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._run, name="c10d-futures", daemon=True)
        self._lone_threads: list[threading.Thread] = []
        self._stopped = False
        self._lock = threading.Lock()

    def add(self, work: HostWork) -> None:
        """For a collective. These end in order, so one thread serves them all."""
        with self._lock:
            # A callback that makes a call may be about to wait for it.
            if not self._stopped and threading.current_thread() is not self._thread:
                if self._thread.ident is None:
                    self._thread.start()
                self._queue.put(work)
                return
        work.complete()

    def add_alone(self, work: HostWork) -> None:
        """For a message, which may end in any order with the other calls."""
        thread = threading.Thread(target=work.complete, name="c10d-message", daemon=True)
        with self._lock:
            self._lone_threads = [*filter(threading.Thread.is_alive, self._lone_threads), thread]
            thread.start()

    def stop(self) -> None:
        """A thread that is inside PyTorch while Python exits would abort the process."""
        with self._lock:
            self._stopped = True
            self._queue.put(None)
        for thread in (self._thread, *self._lone_threads):
            if thread.is_alive() and thread is not threading.current_thread():
                thread.join()

    def _run(self) -> None:
        while (work := self._queue.get()) is not None:
            work.complete()
            del work


@never_compiled
class HostWork(dist.Work):
    """Calls on CPU tensors, and a last step that must follow them."""

    def __init__(
        self,
        calls: list[Call],
        result: list[torch.Tensor],
        last_step: Callable[[], None] | None,
        watch: Callable[[HostWork], None],
    ) -> None:
        super().__init__()
        self._calls = calls
        self._result = result
        self._last_step = last_step
        self._watch = watch
        self._lock = threading.Lock()
        self._ended: torch.futures.Future[None] | None = None
        self._future: torch.futures.Future[Any] | None = None
        self._was_waited_for = False
        if last_step:
            self.get_future()  # so that it runs even if nobody waits

    def wait(self, timeout: timedelta | None = None) -> bool:
        """As with Gloo, the future has its value by the end of this."""
        self.finish(timeout)
        self._was_waited_for = True
        if self._future is not None:
            self.complete()
            self._future.wait()  # another thread may be halfway through completing it
        return True

    def finish(self, timeout: timedelta | None = None) -> list[torch.Tensor]:
        """Waits for the calls, takes the last step, and runs no callback."""
        seconds = timeout.total_seconds() if timeout and timeout > timedelta(0) else None
        for call in self._calls:
            if not call.wait(seconds):
                raise TimedOutError(f"the call has not ended after {seconds} s, and goes on")
        with self._lock:
            if self._last_step:
                self._last_step()
                self._last_step = None
        return self._result

    def complete(self) -> None:
        for call in self._calls:
            call._settle()
        with self._lock:
            ended, self._ended = self._ended, None
        if ended is not None:
            ended.set_result(None)

    def get_future(self) -> torch.futures.Future[Any]:
        with self._lock:
            future, is_new = self._future, self._future is None
            if future is None:
                # Only an exception from a callback reaches PyTorch's C++ side as an error.
                self._ended = torch.futures.Future()
                future = self._future = self._ended.then(lambda _: self.finish())
        if self._was_waited_for:
            self.wait()
        elif is_new:
            self._watch(self)
        return future

    def result(self) -> list[torch.Tensor]:
        self.wait()
        return self._result

    def is_completed(self) -> bool:
        if not all(call.done() for call in self._calls):
            return False
        self.exception()
        return True

    def is_success(self) -> bool:
        return self.exception() is None

    def exception(self) -> Error | None:
        try:
            if all(call.done() for call in self._calls):
                self.wait()
        except Error as error:
            return error
        return None

    def _source_rank(self) -> int:
        return self._calls[0].source

    source_rank = _source_rank


@never_compiled
class StreamWork(dist.Work):
    """Calls on CUDA tensors, which are on the current stream. Waiting orders another stream after
    them, and does not hold the host."""

    def __init__(self, calls: list[Call], result: list[torch.Tensor], gpu: int) -> None:
        super().__init__()
        self._calls = calls
        self._result = result
        self._device = torch.device("cuda", gpu)
        self._stream = torch.cuda.current_stream(self._device)
        self._event = self._stream.record_event()

    def wait(self, timeout: timedelta | None = None) -> bool:
        torch.cuda.current_stream(self._device).wait_event(self._event)
        seconds = timeout.total_seconds() if timeout and timeout > timedelta(0) else 0
        for call in self._calls:
            if not call.wait(seconds) and seconds:  # it raises a failure that is known by now
                raise TimedOutError(f"the call has not ended after {seconds} s, and goes on")
        return True

    def synchronize(self) -> None:
        self.wait()

    block_current_stream = synchronize

    def get_future(self) -> torch.futures.Future[Any]:
        future: torch.futures.Future[Any] = torch.futures.Future(devices=[self._device])
        with torch.cuda.stream(self._stream):
            future.set_result(self._result)
        return future

    def result(self) -> list[torch.Tensor]:
        return self._result

    def is_completed(self) -> bool:
        return all(call.done() for call in self._calls)
