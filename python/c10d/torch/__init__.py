"""Importing this lets PyTorch use the library: `dist.init_process_group("c10d")`."""

from . import _register  # noqa: F401
