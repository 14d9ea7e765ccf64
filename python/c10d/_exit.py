"""How the process is ending."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable

_CLOSER = "c10d-closer"
_worker_has_crashed = False


def is_failure(error: BaseException | None) -> bool:
    return error is not None and not (isinstance(error, SystemExit) and error.code in (0, None))


def has_crashed() -> bool:
    """Whether an exception has ended the program. A prompt and Tk leave one too, and go on."""
    is_ending = not threading.main_thread().is_alive()
    return _worker_has_crashed or (
        is_ending and hasattr(sys, "last_value") and not hasattr(sys, "ps1")
    )


def is_failing() -> bool:
    """Whether an exception is passing through, or has ended the program."""
    return is_failure(sys.exception()) or has_crashed()


def at_worker_exit(close: Callable[[], object]) -> None:
    """A forked worker of multiprocessing runs no exit handlers but that module's own."""
    process = sys.modules.get("multiprocessing.process")
    if not process or not process.parent_process():
        return

    def others() -> list[threading.Thread]:
        return [each for each in threading.enumerate() if not each.daemon and each.name != _CLOSER]

    def close_after_others() -> None:
        for each in others():
            each.join()
        close()

    def close_when_unused() -> None:
        global _worker_has_crashed
        _worker_has_crashed = is_failure(sys.exception())
        if _worker_has_crashed or set(others()) <= {threading.current_thread()}:
            close()
        else:  # the worker waits for its threads only after this
            threading.Thread(target=close_after_others, name=_CLOSER).start()

    from multiprocessing.util import Finalize

    Finalize(None, close_when_unused, exitpriority=0)
