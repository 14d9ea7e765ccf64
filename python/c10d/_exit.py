"""How the process is ending."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable

_worker_has_crashed = False


def _is_passing() -> bool:
    passing = sys.exception()
    return passing is not None and not (
        isinstance(passing, SystemExit) and passing.code in (0, None)
    )


def has_crashed() -> bool:
    """Whether an exception has ended the program. A prompt and Tk leave one too, and go on."""
    is_ending = not threading.main_thread().is_alive()
    return _worker_has_crashed or (
        is_ending and hasattr(sys, "last_value") and not hasattr(sys, "ps1")
    )


def is_failing() -> bool:
    """Whether an exception is passing through, or has ended the program."""
    return _is_passing() or has_crashed()


def at_worker_exit(close: Callable[[], object]) -> None:
    """A forked worker of multiprocessing runs no exit handlers but that module's own."""
    process = sys.modules.get("multiprocessing.process")
    if not process or not process.parent_process():
        return

    def close_unless_in_use() -> None:
        global _worker_has_crashed
        _worker_has_crashed = _is_passing()
        if all(each.daemon or each is threading.current_thread() for each in threading.enumerate()):
            close()

    from multiprocessing.util import Finalize

    Finalize(None, close_unless_in_use, exitpriority=0)
