"""Layers that the plugin keeps up to date."""

import sys
from collections.abc import Callable

from napari.components import ViewerModel
from napari.layers import Labels, Layer

from napari_usseg.annotation.records import RecordStore
from napari_usseg.plugin.layers.style import LIVE
from napari_usseg.plugin.napari_internals import (
    add_unselected,
    end_redirections,
    keep_sliders_on_edits,
)

_COMMAND = "Command" if sys.platform == "darwin" else "Control"
UNDO_KEY, REDO_KEY = f"{_COMMAND}-Z", f"{_COMMAND}-Shift-Z"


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
            self._layer.metadata[LIVE] = id(self._layer)
            add_unselected(self._viewer, self._layer)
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
