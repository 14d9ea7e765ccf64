"""Importing this lets PyTorch use the library: `dist.init_process_group("c10d")`."""

import torch.distributed as dist

from ._backend import DEVICE_TYPES, NAME, decline_flight_recorder
from ._process_group import ProcessGroup
from ._rendezvous import serve_other_launchers

__all__ = ["ProcessGroup"]

dist.Backend.register_backend(NAME, ProcessGroup, devices=list(DEVICE_TYPES))
decline_flight_recorder()
serve_other_launchers()
