"""Connections that end together, and calls that wait for the event loop."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from qtpy.QtCore import QTimer

_SLOW, _SAME_TURN = 0.025, 0.001  # seconds, set by hand


class Connections:
    """Connections to napari events and psygnal signals that `close` ends together."""

    def __init__(self) -> None:
        self._links, self._stops = ExitStack(), ExitStack()

    def add(self, signal: Any, callback: Any) -> None:
        """Call `callback` on each `signal` until closed."""
        signal.connect(callback)
        self._links.callback(signal.disconnect, callback)

    def on_close(self, *stops: Callable[[], object]) -> None:
        """Call these on closing, once no signal can reach a widget that may be gone."""
        for stop in stops:
            self._stops.callback(stop)

    def close(self) -> None:
        """End the connections. More may be added afterwards."""
        self._links.close()
        self._stops.close()


class Debouncer:
    """Calls a function once the current event is over, however often it is asked to.

    napari is still in the middle of an edit when it reports one, so layers must not change then.
    After a slow call, the next of any `Debouncer` waits until the window has taken its input.
    """

    slow_call_ended = 0.0

    def __init__(self, function: Callable[[], object], delay_ms: int = 0) -> None:
        self._function, self._delay_ms = function, delay_ms
        self.pending = False

    def ask(self, *_: object) -> None:
        """Have the function called soon."""
        if not self.pending:
            self.pending = True
            QTimer.singleShot(self._delay_ms, self._fire)

    def drop(self) -> None:
        """Forget a call that is still to come."""
        self.pending = False

    def _fire(self) -> None:
        start = time.monotonic()
        if self.pending and start - Debouncer.slow_call_ended < _SAME_TURN:
            QTimer.singleShot(2, self._fire)
        elif self.pending:
            self.pending = False
            self._function()
            if (end := time.monotonic()) - start > _SLOW:
                Debouncer.slow_call_ended = end
