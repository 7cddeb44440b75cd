"""Labels layers that are drawn from an annotation, and pass on what is painted on them."""

from collections.abc import Callable, Sequence

from napari.components import ViewerModel
from napari.layers import Labels

from napari_usseg.annotation.records import RecordStore
from napari_usseg.base import palette
from napari_usseg.base.types import Array
from napari_usseg.plugin.display.managed_layers import ManagedLayer
from napari_usseg.plugin.layers import style
from napari_usseg.plugin.layers.stack import DrawnStack
from napari_usseg.plugin.layers.view import View
from napari_usseg.plugin.napari_internals import redirect_undo


class PaintedLabels(ManagedLayer):
    """A Labels layer whose frames come from `draw`, and whose undo and redo are those of `store`.

    `on_paint` gets each painted frame's number, and its pixels before and after.
    """

    def __init__(
        self,
        viewer: ViewerModel,
        view: View,
        store: RecordStore,
        name: str,
        draw: Callable[[int], Array],
        on_paint: Callable[[int, Array, Array], object],
        colours: Sequence[str] = palette.COLOURS,
    ) -> None:
        super().__init__(viewer, self._new_layer)
        self._view, self._store, self._name, self._colours = view, store, name, colours
        self._stack, self._draw, self._on_paint = DrawnStack(view.frames, draw), draw, on_paint
        self._brush_size = 0

    def collect_paint(self, *_: object) -> None:
        """Pass on whatever was painted, or written from the console, since the last call."""
        for frame, (before, after) in self._stack.take_painted().items():
            if (before != after).any():
                self._on_paint(frame, before, after)

    def reuse(self, view: View, store: RecordStore) -> None:
        """Draw another scan or reading in the same layer."""
        self._view, self._store, self._stack = view, store, DrawnStack(view.frames, self._draw)
        if self.layer is not None:
            self.layer.data = self._stack
            if (size := _brush_size(view)) != self._brush_size:  # or else the user's choice stays
                self.layer.brush_size = self._brush_size = size
            style.put_beside(self.layer, view, self._name)
            redirect_undo(self.layer, store.undo, store.redo)

    def recolour(self, colours: Sequence[str]) -> None:
        """Give labels 1, 2 and so on these colours."""
        if colours != self._colours and self.layer is not None:
            self.layer.colormap = style.label_colours(colours)
        self._colours = colours

    def redraw(self) -> None:
        """Show the annotation as it is now."""
        if self.layer is not None:
            self.layer.refresh(extent=False, thumbnail=False)

    def release(self) -> None:
        """Leave the layer to the user, as an ordinary one."""
        if self.layer is not None:
            self.layer.events.paint.disconnect(self.collect_paint)
        super().release()

    def _new_layer(self) -> Labels:
        layer = style.new_labels(self._view, self._name, self._stack, self._colours)
        layer.brush_size = self._brush_size = _brush_size(self._view)
        redirect_undo(layer, self._store.undo, self._store.redo)
        layer.events.paint.connect(self.collect_paint)
        layer.events.data.connect(self._on_data)
        return layer

    def _on_data(self) -> None:
        if self.layer is not None and self.layer.data is not self._stack:
            self.release()


def _brush_size(view: View) -> int:
    return max(round(8 * style.line_width(view)), 2)
