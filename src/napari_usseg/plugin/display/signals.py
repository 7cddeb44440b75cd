"""Connections that end together, and calls that wait for the event loop."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from qtpy.QtCore import QTimer

# Set by hand.
_LATE, _SAME_TURN = 0.015, 0.001  # seconds
_MOST_POSTPONED, _POSTPONED_MS = 2, 2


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
    A call that is late, since the window was painting or making another, first lets it take input.
    """

    last_call_ended = 0.0

    def __init__(self, function: Callable[[], object], delay_ms: int = 0) -> None:
        self._function, self._delay_ms = function, delay_ms
        self.pending = False

    def ask(self, *_: object) -> None:
        """Have the function called soon."""
        if not self.pending:
            self.pending = True
            self._start_timer(self._delay_ms, 0)

    def drop(self) -> None:
        """Forget a call that is still to come."""
        self.pending = False

    def _start_timer(self, delay_ms: int, postponed: int) -> None:
        due = time.monotonic() + delay_ms / 1000
        QTimer.singleShot(delay_ms, lambda: self._fire(due, postponed))

    def _fire(self, due: float, postponed: int) -> None:
        now = time.monotonic()
        # A window that plays a cine is always late, so only another call can postpone without end.
        may_wait = postponed < _MOST_POSTPONED or now - Debouncer.last_call_ended < _SAME_TURN
        if self.pending and now - due > _LATE and may_wait:
            self._start_timer(_POSTPONED_MS, postponed + 1)
        elif self.pending:
            self.pending = False
            self._function()
            Debouncer.last_call_ended = time.monotonic()
