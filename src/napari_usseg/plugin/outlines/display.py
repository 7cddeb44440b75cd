"""The layers that show one image's outlines."""

import numpy as np
from napari.components import ViewerModel
from napari.layers import Layer, Points
from napari.utils.colormaps.standardize_color import transform_color

from napari_usseg.base.types import Array
from napari_usseg.geometry.contours import resample
from napari_usseg.io.study import Record
from napari_usseg.plugin.layers import style
from napari_usseg.plugin.layers.view import View
from napari_usseg.plugin.outlines.handles import doubt_at
from napari_usseg.plugin.outlines.managed_layers import ManagedLayer
from napari_usseg.plugin.outlines.model import Key, Outlines
from napari_usseg.plugin.outlines.painted_labels import PaintedLabels
from napari_usseg.plugin.outlines.painting import draw_labels, draw_strokes
from napari_usseg.plugin.outlines.polygons import Polygons

_DOTS = 120
_MARK_COLOURS = transform_color([style.DOUBT, style.PIN])
_STROKE_COLOURS = ("#19ff19", "#ff1919")


class Display:
    """Filled labels, editable polygons, marks for pins and doubt, and one structure's strokes."""

    def __init__(self, viewer: ViewerModel, view: View, outlines: Outlines) -> None:
        self._view, self._outlines, self._shape = view, outlines, view.frames.frame_shape
        self.label = 1
        self._marked: tuple[Points, list[Record]] | None = None
        self.labels = PaintedLabels(viewer, view, outlines, "labels", self.draw_labels)
        self.strokes = PaintedLabels(
            viewer, view, outlines, "strokes", self._draw_strokes, _STROKE_COLOURS
        )
        self.polygons = Polygons(viewer, view, outlines)
        self.marks = ManagedLayer(viewer, self._new_marks)

    @property
    def parts(self) -> tuple[ManagedLayer, ...]:
        """Every layer's keeper; the results come first."""
        return self.labels, self.polygons, self.marks, self.strokes

    @property
    def layers(self) -> list[Layer]:
        """Those that are in the viewer."""
        return [part.layer for part in self.parts if part.layer is not None]

    def add_next(self) -> bool:
        """Add one of the result layers that are missing, and say whether one was.

        napari takes long to add a layer, so callers give the window a turn after each.
        """
        missing = [part for part in self.parts[:3] if part.layer is None]
        if missing:
            missing[0].ensure()
        return bool(missing)

    def draw_labels(self, frame: int) -> Array:
        """One frame's label image."""
        return draw_labels(self._outlines.on_frame(frame), self._shape)

    def choose(self, label: int) -> None:
        """Show and paint this structure's strokes."""
        self.strokes.collect_paint()
        self.label = label
        self.strokes.redraw()
        if self.labels.layer is not None:
            self.labels.layer.selected_label = label

    def show_outlines(self, frame: int) -> None:
        """Show this frame's polygons."""
        self.polygons.show(frame, self._outlines.on_frame(frame))

    def show_rest(self, frame: int, changed: bool) -> None:
        """Show its marks and fills. napari redraws Labels by itself unless they have `changed`."""
        self._show_marks(frame, list(self._outlines.on_frame(frame).values()))
        if changed:
            self.labels.redraw()
            self.strokes.redraw()

    def _draw_strokes(self, frame: int) -> Array:
        return draw_strokes(self._outlines[Key(self.label, frame)], self._shape)

    def _new_marks(self) -> Points:
        layer = style.new_points(self._view, "pins and doubt", style.DOUBT)
        layer.editable, layer.current_size = False, 3.5 * style.line_width(self._view)
        return layer

    def _show_marks(self, frame: int, records: list[Record]) -> None:
        layer = self.marks.layer
        if layer is None or self._marked == (layer, records):
            return
        self._marked = layer, records
        pins = np.vstack([np.empty((0, 2)), *(record.pins for record in records)])
        points = np.vstack([pins, *map(_doubtful_dots, records)])
        if not len(points) and not len(layer.data):
            return
        colours = _MARK_COLOURS[(np.arange(len(points)) < len(pins)).astype(int)]
        with style.rewriting(layer):
            layer.data, layer.editable = self._view.at(frame).embed(points), False
            if (layer.face_color != colours).any():  # seldom, since the pins come first
                layer.set_view_slice()  # or napari would colour the points that were there before
                layer.face_color = colours


def _doubtful_dots(record: Record) -> Array:
    if record.contour is None or record.doubtful is None:
        return np.empty((0, 2))
    dots = resample(record.contour, _DOTS)
    return dots[doubt_at(record.contour, record.doubtful, dots)]
