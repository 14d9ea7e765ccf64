"""All that an import of the package changes in PyTorch."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Callable
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist

from .._errors import Error
from . import _build, _gaps
from ._errors import for_pytorch
from ._rendezvous import NAME, group_options, serve_other_launchers

# The count comes from NVML, and so does not keep a forked child from using CUDA.
DEVICE_TYPES = ["cpu", "cuda"] if torch.cuda.device_count() else ["cpu"]


@functools.cache
def _maker() -> Callable[..., Any]:
    try:
        layer = _build.load()
    except _build.BuildError as error:
        from ._fallback import LACKS, FallbackGroup

        warnings.warn(f"c10d.torch falls back to Python, as {error}. {LACKS}", stacklevel=1)
        _gaps.fill_for_fallback()
        return functools.partial(FallbackGroup, DEVICE_TYPES)
    _gaps.fill_for_backend()
    return lambda store, **options: layer.create(**options)


def create(store: dist.Store, rank: int, size: int, timeout: timedelta) -> Any:
    make = _maker()
    try:
        return make(store, **group_options(store, rank, size, timeout))
    except Error as error:
        raise for_pytorch(error).with_traceback(error.__traceback__) from error.__cause__


dist.Backend.register_backend(NAME, create, devices=DEVICE_TYPES)
_gaps.allow_monitored_barrier()
_gaps.keep_default_backends()
_gaps.keep_flight_recorder_away()
serve_other_launchers()
