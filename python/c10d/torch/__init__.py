"""Importing this lets PyTorch use the library: `dist.init_process_group("c10d")`."""

import torch.distributed as dist

from ._process_group import ProcessGroup
from ._rendezvous import serve_other_launchers

__all__ = ["ProcessGroup"]

dist.Backend.register_backend("c10d", ProcessGroup, devices=["cpu", "cuda"])
serve_other_launchers()
