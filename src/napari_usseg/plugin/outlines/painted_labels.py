"""Labels layers that are drawn from the outlines, and report what is painted on them."""

from collections.abc import Callable, Sequence

from napari.components import ViewerModel
from napari.layers import Labels
from psygnal import Signal

from napari_usseg.base.types import Array
from napari_usseg.plugin.layers import style
from napari_usseg.plugin.layers.stack import DrawnStack
from napari_usseg.plugin.layers.view import View
from napari_usseg.plugin.outlines.managed_layers import ManagedLayer
from napari_usseg.plugin.outlines.model import Outlines


class PaintedLabels(ManagedLayer):
    """A Labels layer whose frames come from `draw`. Its undo and redo are those of `outlines`."""

    painted = Signal(int, object, object)
    """With the frame, and its pixels before and after."""

    def __init__(
        self,
        viewer: ViewerModel,
        view: View,
        outlines: Outlines,
        name: str,
        draw: Callable[[int], Array],
        colours: Sequence[str] = style.COLOURS,
    ) -> None:
        super().__init__(viewer, self._new_layer)
        self._view, self._outlines, self._name, self._colours = view, outlines, name, colours
        self._stack = DrawnStack(view.frames, draw)

    def collect_paint(self, *_: object) -> None:
        """Report whatever was painted, or written from the console, since the last call."""
        for frame, (before, after) in self._stack.take_painted().items():
            if (before != after).any():
                self.painted.emit(frame, before, after)

    def redraw(self) -> None:
        """Show the outlines as they are now."""
        if self.layer is not None:
            self.layer.refresh(extent=False, thumbnail=False)

    def release(self) -> None:
        """Leave the layer to the user, with napari's own undo."""
        if self.layer is not None:
            del self.layer.undo, self.layer.redo
            self.layer.events.paint.disconnect(self.collect_paint)
        super().release()

    def _new_layer(self) -> Labels:
        layer = style.new_labels(self._view, self._name, self._stack, self._colours)
        layer.brush_size = max(round(8 * style.line_width(self._view)), 2)
        layer.undo, layer.redo = self._outlines.undo, self._outlines.redo
        layer.events.paint.connect(self.collect_paint)
        layer.events.data.connect(self._on_data)
        return layer

    def _on_data(self) -> None:
        if self.layer is not None and self.layer.data is not self._stack:
            self.release()
