"""Layers that the plugin keeps up to date, and small tools for keeping them so."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from napari.components import ViewerModel
from napari.layers import Labels, Layer
from qtpy.QtCore import QTimer

from napari_usseg.annotation.records import RecordStore
from napari_usseg.plugin.layers.style import LIVE
from napari_usseg.plugin.napari_internals import end_redirections, keep_sliders_on_edits

_COMMAND = "Command" if sys.platform == "darwin" else "Control"
UNDO_KEY, REDO_KEY = f"{_COMMAND}-Z", f"{_COMMAND}-Shift-Z"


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
    """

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
        if self.pending:
            self.pending = False
            self._function()


class ManagedLayer:
    """A layer that `make` builds when it is first needed, and again if the user deleted it."""

    def __init__(self, viewer: ViewerModel, make: Callable[[], Layer]) -> None:
        self._viewer, self._make = viewer, make
        self._layer: Layer | None = None

    @property
    def layer(self) -> Layer | None:
        """The layer, while it is in the viewer."""
        return self._layer if self._layer in self._viewer.layers else None

    def ensure(self) -> Layer:
        """The layer, added to the viewer if need be."""
        if self.layer is None:
            self._layer = self._make()
            self._layer.metadata[LIVE] = id(self._layer)  # a duplicate copies this, and is not live
            with keeping_selection(self._viewer):
                self._viewer.add_layer(self._layer)
            if not isinstance(self._layer, Labels):
                keep_sliders_on_edits(self._viewer, self._layer)  # it lies within its image
        return self._layer

    def activate(self, mode: str) -> Layer:
        """Select the layer, in this mouse mode."""
        layer = self.ensure()
        self._viewer.layers.selection.active = layer
        layer.visible, layer.mode = True, mode
        return layer

    def remove(self) -> None:
        """Take the layer out of the viewer."""
        if self.layer is not None:
            self._viewer.layers.remove(self.layer)

    def release(self) -> None:
        """Leave the layer to the user, as an ordinary one."""
        if self.layer is not None:
            end_redirections(self.layer)
            del self.layer.metadata[LIVE]
        self._layer = None


def bind_undo(layer: Layer, store: RecordStore) -> None:
    """Give the layer the usual keys for undo and redo."""
    layer.bind_key(UNDO_KEY, lambda _: store.undo(), overwrite=True)
    layer.bind_key(REDO_KEY, lambda _: store.redo(), overwrite=True)


@contextmanager
def keeping_selection(viewer: ViewerModel) -> Iterator[None]:
    """Keep the active layer and its mouse tool. napari would select each layer that is added."""
    active = viewer.layers.selection.active
    yield
    if active in viewer.layers:
        viewer.layers.selection.active = active
