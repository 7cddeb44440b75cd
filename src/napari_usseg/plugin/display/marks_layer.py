"""The Points layer that marks pins and the doubtful stretches of outlines."""

import numpy as np
from napari.components import ViewerModel
from napari.layers import Points
from napari.utils.colormaps.standardize_color import transform_color

from napari_usseg.annotation.edits import doubt_at
from napari_usseg.base import palette
from napari_usseg.base.types import Array
from napari_usseg.geometry.contours import resample
from napari_usseg.io.record import Record
from napari_usseg.plugin.display.managed_layers import ManagedLayer
from napari_usseg.plugin.layers import style
from napari_usseg.plugin.layers.view import View
from napari_usseg.plugin.napari_internals import rewriting

_DOTS = 120  # round a whole outline
_COLOURS = transform_color([palette.DOUBT, palette.PIN])


class MarksLayer(ManagedLayer):
    """Holds one frame's marks at a time. The user cannot edit it."""

    def __init__(self, viewer: ViewerModel, view: View) -> None:
        super().__init__(viewer, self._new_layer)
        self._view = view
        self._shown: tuple[Points, list[Record]] | None = None

    def show(self, frame: int, records: list[Record]) -> None:
        """Mark the records of this frame."""
        layer = self.layer
        if layer is None or self._shown == (layer, records):
            return
        self._shown = layer, records
        pins = np.vstack([np.empty((0, 2)), *(record.pins for record in records)])
        points = np.vstack([pins, *map(_doubtful_dots, records)])
        if not len(points) and not len(layer.data):
            return
        colours = _COLOURS[(np.arange(len(points)) < len(pins)).astype(int)]
        with rewriting(layer):
            layer.data, layer.editable = self._view.at(frame).embed(points), False
            if (layer.face_color != colours).any():  # seldom, since the pins come first
                layer.set_view_slice()  # or napari would colour the points that were there before
                layer.face_color = colours

    def _new_layer(self) -> Points:
        layer = style.new_points(self._view, "pins and doubt", palette.DOUBT)
        layer.editable, layer.current_size = False, 3.5 * style.line_width(self._view)
        return layer


def _doubtful_dots(record: Record) -> Array:
    contour = record.contour
    if contour is None or record.doubtful is None:
        return np.empty((0, 2))
    dots = resample(contour, _DOTS)
    return dots[doubt_at(contour, record.doubtful, dots)]
