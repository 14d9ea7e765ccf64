"""All that an import of the package changes in PyTorch."""

import torch.distributed as dist
from torch.distributed import distributed_c10d

from ._backend import DEVICE_TYPES, NAME
from ._process_group import ProcessGroup
from ._rendezvous import serve_other_launchers

dist.Backend.register_backend(NAME, ProcessGroup, devices=list(DEVICE_TYPES))
serve_other_launchers()

# Newer releases attach a flight recorder to any group that lists its devices, which needs C++.
if hasattr(distributed_c10d, "_FR_SELF_RECORDING_BACKENDS"):
    distributed_c10d._FR_SELF_RECORDING_BACKENDS |= {NAME}
