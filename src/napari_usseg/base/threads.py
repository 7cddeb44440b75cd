"""Keep BLAS to one thread while small matrices are multiplied."""

import threading
from typing import Any

from threadpoolctl import ThreadpoolController


class _SerialBlas:
    """A context that threads may share. The limit is process-wide, so the last one out lifts it.

    On matrices this small BLAS's threads gain nothing, and on a busy machine they wait for each
    other several times longer than the product takes.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._controller: ThreadpoolController | None = None
        self._limit: Any = None

    def __enter__(self) -> None:
        with self._lock:
            if self._users == 0:
                self._controller = self._controller or ThreadpoolController()
                self._limit = self._controller.limit(limits=1, user_api="blas")
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if self._users == 0:
                self._limit.restore_original_limits()


serial_blas = _SerialBlas()
