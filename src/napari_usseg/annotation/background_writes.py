"""Files that one background thread writes, in order. Python waits for it before it exits."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

_THREAD = ThreadPoolExecutor(1, "usseg-autosave")
_LAST_WRITES: dict[Path, Future[None]] = {}
_IS_AWAITED = threading.Event()


def submit(path: Path, write: Callable[[], None], delay: float = 0.0) -> None:
    """Have `write` called after `delay` seconds, or sooner if somebody waits for it."""

    def delayed() -> None:
        _IS_AWAITED.wait(delay)
        write()

    _LAST_WRITES[path] = _THREAD.submit(delayed)


def is_writing() -> bool:
    """Whether any write is still to finish."""
    return not all(each.done() for each in list(_LAST_WRITES.values()))


def wait_for(path: Path) -> None:
    """Return once every write of this path so far is done."""
    if (last := _LAST_WRITES.get(path)) is not None and not last.done():
        _IS_AWAITED.set()
        try:
            last.result()
        finally:
            _IS_AWAITED.clear()
