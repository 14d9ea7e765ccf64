"""Where PyTorch serves only its own backends. Groups of other backends behave as without these."""

from __future__ import annotations

import functools
from collections.abc import Callable
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist
from torch.distributed import distributed_c10d

from ._rendezvous import NAME

_Type = dist.ProcessGroup.BackendType


def _around(owner: object, name: str, replacement: Callable[..., Any]) -> None:
    """The replacement gets the original as its first argument."""
    original = getattr(owner, name)

    @functools.wraps(original)
    def wrapper(*arguments: Any, **keywords: Any) -> Any:
        return replacement(original, *arguments, **keywords)

    setattr(owner, name, wrapper)


def keep_default_backends() -> None:
    """Once any backend is registered, PyTorch 2.10 gives "cpu:gloo" and the like no default."""

    def register(
        original: Any, group: Any, device: Any, backend_type: Any, backend: Any = None
    ) -> None:
        original(group, device, backend_type, backend)
        is_ours = backend is not None and backend_type == _Type.CUSTOM and backend.name() == NAME
        if group.name() == "undefined" and (is_ours or backend_type == _Type.GLOO):
            group._set_default_backend(backend_type)

    if not hasattr(distributed_c10d, "_get_default_backend_type_for_backend_config"):
        _around(dist.ProcessGroup, "_register_backend", register)


def allow_monitored_barrier() -> None:
    """PyTorch 2.10 keeps it for Gloo."""

    def barrier(
        original: Any, group: Any = None, timeout: Any = None, wait_all_ranks: bool = False
    ) -> None:
        chosen = group or dist.group.WORLD
        if isinstance(chosen, dist.ProcessGroup) and chosen.name() == NAME:
            limit = timedelta(seconds=timeout) if isinstance(timeout, float) else timeout
            chosen.monitored_barrier(dist.default_pg_timeout if limit is None else limit)
        else:
            original(group, timeout, wait_all_ranks)

    _around(dist, "monitored_barrier", barrier)


def fill_for_backend() -> None:
    name_of_type = dist.ProcessGroup.name

    def ask_backend(method: str, original: Any, group: Any) -> Any:
        """A group calls any such backend "custom", and in 2.10 denies it sequence numbers."""
        if type(group) is dist.ProcessGroup and name_of_type(group) == "custom":
            for backend in map(group._get_backend, group._device_types):
                if backend.name() == NAME:
                    return getattr(backend, method)()
        return original(group)

    for method in ("name", "_get_sequence_number_for_group", "_set_sequence_number_for_group"):
        if hasattr(dist.ProcessGroup, method):
            _around(dist.ProcessGroup, method, functools.partial(ask_backend, method))
    _around(dist.ProcessGroup, "_get_backend_name", functools.partial(ask_backend, "name"))

    def split_source(original: Any, *arguments: Any) -> Any:
        """With a `device_id`, new_group takes any backend that can split for NCCL."""
        source = original(*arguments)
        return None if source is not None and source.name() == NAME else source

    def set_timeout(original: Any, timeout: Any, group: Any = None) -> None:
        """In 2.10 it knows only Gloo and NCCL."""
        chosen = group or dist.group.WORLD
        if isinstance(chosen, dist.ProcessGroup) and chosen.name() == NAME:
            chosen.set_timeout(timeout)
        else:
            original(timeout, group)

    def logging_data(original: Any, model: Any) -> Any:
        is_ours = model.process_group.name() == NAME
        return original(model) | ({"backend_name": NAME} if is_ours else {})

    _around(torch.nn.parallel.DistributedDataParallel, "_get_ddp_logging_data", logging_data)
    _around(distributed_c10d, "_get_split_source", split_source)
    _around(distributed_c10d, "_set_pg_timeout", set_timeout)


def fill_for_fallback() -> None:
    def set_handle(original: Any, reducer: Any, work: Any, *rest: Any) -> None:
        """DDP's `join` asks this work for its result, which C++ cannot ask of one in Python."""
        if type(work) is not dist.Work:
            work = torch._C._distributed_c10d._create_work_from_future(work.get_future())
        original(reducer, work, *rest)

    _around(dist.Reducer, "_set_forward_pass_work_handle", set_handle)


def keep_flight_recorder_away() -> None:
    """Newer releases attach one to any other backend. The library has traces of its own."""
    if hasattr(distributed_c10d, "_FR_SELF_RECORDING_BACKENDS"):
        distributed_c10d._FR_SELF_RECORDING_BACKENDS |= {NAME}
