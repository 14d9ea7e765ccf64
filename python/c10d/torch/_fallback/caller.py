"""A group's calls in their order, its messages, and its end."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Callable, Iterable
from concurrent import futures
from datetime import timedelta
from types import SimpleNamespace
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

from ..._calls import CallOptions
from ..._errors import ArgumentError
from ..._exit import is_failing
from ..._group import Group
from ..._tensors import CPU
from ..._work import Work as Call
from .._rendezvous import NAME
from .methods import never_compiled
from .staging import Staging, copy
from .work import Work, Worker, pytorchs_errors

Tensors = list[Tensor]
Launch = Callable[[CallOptions], Call]
Transfers = list[tuple[Tensor, int, int]]


def only(items: list[Any]) -> Any:
    if len(items) != 1:
        raise ArgumentError(f"a rank has one tensor in each call, but {len(items)} were given")
    return items[0]


def _stop(group: Group, workers: list[Worker], queued: set[Any]) -> None:
    if is_failing() and queued:
        group.abort()
    workers[0].stop()
    group.close()
    for worker in workers[1:]:
        worker.stop()


@never_compiled
class Caller(dist.ProcessGroup):
    def __init__(self, device_types: Iterable[str], store: dist.Store, **options: Any) -> None:
        super().__init__(options["rank"], options["size"])
        self._group, self._store, self._timeout = Group(**options), store, options["timeout"]
        self._devices = [torch.device(kind) for kind in device_types]
        self._workers = [Worker(), Worker()]  # for calls, for callbacks, and for messages' futures
        self._queued: set[futures.Future[None]] = set()
        self._batch: SimpleNamespace | None = None
        self._is_bound = False
        self._name = self._description = ""
        self._stop = weakref.finalize(self, _stop, self._group, self._workers, self._queued)

    def _collective(self, opts: Any, result: Tensors, stage: Callable[[Staging], Launch]) -> Work:
        staging, seconds = Staging(), opts.timeout.total_seconds() if opts else 0
        options: CallOptions = {"timeout": seconds if seconds > 0 else self._timeout}
        with pytorchs_errors():
            try:
                launch = stage(staging)
            except Exception:
                self._add(self._group._caller.skip)
                raise
            if staging.gpu == CPU and getattr(opts, "asyncOp", True):
                wait = self._add(lambda: staging.around(lambda: launch(options)))
                return self._started(Work(result, wait, self._workers[1].add))
            futures.wait(tuple(self._queued))
            if staging.gpu != CPU:
                return self._started(self._on_gpu(result, staging, launch, options))
            staging.around(lambda: launch(options))
            return Work(result)

    def _add(self, call: Callable[[], object]) -> Callable[[float | None], bool]:
        future: futures.Future[None] = futures.Future()
        queued = self._queued

        def run() -> None:
            try:
                call()
                future.set_result(None)
            except Exception as error:
                future.set_exception(error)
            queued.discard(future)

        queued.add(future)
        self._workers[0].add(run)
        return lambda seconds: bool(futures.wait([future], seconds).done) and not future.result()

    def _started(self, work: Work) -> Work:
        if self._batch:
            self._batch.works.append(work)
        return work

    def _on_gpu(
        self, result: Tensors, staging: Staging, launch: Launch, options: CallOptions
    ) -> Work:
        if not self._is_bound:
            self._group.bind(staging.gpu, unordered=True)
            self._is_bound = True
        with torch.cuda.device(staging.gpu):
            stream = torch.cuda.current_stream()
            options["stream"] = stream.cuda_stream
            options["capturing"] = torch.cuda.is_current_stream_capturing()
        return Work(result, staging.around(lambda: launch(options)).wait, stream=stream)

    def send(self, tensors: Tensors, to: int, tag: int) -> Work | None:
        return self._message([(only(tensors), to, tag)], [])

    def recv(self, tensors: Tensors, source: int, tag: int) -> Work | None:
        return self._message([], [(only(tensors), source, tag)])

    def recv_anysource(self, tensors: Tensors, tag: int) -> Work | None:
        return self.recv(tensors, None, tag)  # type: ignore[arg-type]

    def _message(self, sends: Transfers, receives: Transfers) -> Work | None:
        if not (sends + receives)[0][0].is_cuda:
            return self._started(self._exchange(sends, receives))
        if (
            self._batch
        ):  # on a stream, messages that were posted one by one could wait for each other
            self._batch.sends += sends
            self._batch.receives += receives
            return None
        if not self._is_bound and self._group.size > 2:
            raise ArgumentError("a lone message cannot be the group's first call on CUDA tensors")
        return self._exchange(sends, receives)

    def _exchange(self, sends: Transfers, receives: Transfers) -> Work:
        staging, result, workers = Staging(), [each[0] for each in receives], self._workers
        with pytorchs_errors():
            outs = [(staging.input(tensor), *rest) for tensor, *rest in sends]
            ins = [(staging.output(tensor), *rest) for tensor, *rest in receives]
            exchange: Any = self._group._exchange
            if staging.gpu != CPU:
                options: CallOptions = {"timeout": self._timeout}
                return self._on_gpu(result, staging, lambda o: exchange(outs, ins, o), options)
            copy(staging.loads)
            call = exchange(outs, ins, {"timeout": self._timeout, "async_op": True})
        storing = threading.Lock()

        def wait(seconds: float | None) -> bool:
            has_ended: bool = call.wait(seconds)
            with storing:
                copy(staging.stores if has_ended else [])
            return has_ended

        def watch(complete: Callable[[], None]) -> None:
            workers[2:] = [*filter(Worker.is_alive, workers[2:]), worker := Worker()]
            worker.add(lambda: (complete(), worker.stop()))  # type: ignore[func-returns-value]

        work = Work(result, wait, watch)
        work.source = lambda: call.source
        return work

    def _start_coalescing(self, device: torch.device) -> None:
        self._batch = SimpleNamespace(works=[], sends=[], receives=[])

    def _end_coalescing(self, device: torch.device) -> Work:
        """PyTorch keeps only this work, so the others are waited for here."""
        batch, self._batch = self._batch, None
        assert batch, "coalescing has not been started"
        if batch.sends or batch.receives:
            batch.works.append(self._exchange(batch.sends, batch.receives))
        *others, last = batch.works or [Work([])]
        for work in others:
            work.wait()
        return last  # type: ignore[no-any-return]

    def _get_backend(self, device: torch.device) -> SimpleNamespace:
        return SimpleNamespace(
            name=lambda: NAME,
            options=SimpleNamespace(backend=NAME, _timeout=timedelta(seconds=self._timeout)),
            supports_coalescing=device.type == "cuda",
            supports_splitting=False,
            supports_tensor_alloc=lambda _: False,
        )

    @property
    def _device_types(self) -> list[torch.device]:
        return self._devices

    def getBackendName(self) -> str:
        return NAME

    def getGroupName(self) -> str:
        return self._name

    def setGroupName(self, name: str) -> None:
        self._name = name

    def getGroupDesc(self) -> str:
        return self._description

    def setGroupDesc(self, description: str) -> None:
        self._description = description

    def get_group_store(self) -> dist.Store:
        return self._store

    def set_timeout(self, timeout: timedelta) -> None:
        self._timeout = timeout.total_seconds()

    def abort(self) -> None:
        self._group.abort()

    def shutdown(self) -> None:
        self._stop()
