"""The backend for a machine that cannot build layer/: a ProcessGroup in Python.

It makes the same calls of the library as the layer does, so one job may have ranks of both kinds.
"""

from .group import FallbackGroup as FallbackGroup

LACKS = (
    "Calls take longer and bypass PyTorch's dispatcher, so there are no dispatch modes, profiler "
    "events, split_group, built-in DDP hooks or mixed backends, and CUDA calls overlap nothing. "
    "The layer needs a C++20 compiler and Python's headers."
)
