"""What PyTorch asks of the backend that it expects behind a group, one for each kind of device."""

from __future__ import annotations

from datetime import timedelta
from types import SimpleNamespace

import torch

NAME = "c10d"
DEVICE_TYPES = ("cpu", "cuda")


class BackendFacts:
    supports_splitting = False

    def __init__(self, device: torch.device, timeout: timedelta) -> None:
        # On a stream, messages that were posted one by one could wait for each other.
        self.supports_coalescing = device.type == "cuda"
        self.options = SimpleNamespace(backend=NAME, _timeout=timeout)

    def name(self) -> str:
        return NAME

    def supports_tensor_alloc(self, device: torch.device) -> bool:
        return False
