"""The Points layer that marks pins, mitral hinges and the doubtful stretches of outlines."""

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

_NAME = "pins and doubt"
_DOTS = 120  # round a whole outline
_COLOURS = transform_color([palette.DOUBT, palette.PIN, palette.REFERENCE])
_SIZES = np.array([3.5, 3.5, 5.5])  # line widths, of a doubtful dot, a pin and a hinge


class MarksLayer(ManagedLayer):
    """Holds one frame's marks at a time. The user cannot edit it."""

    def __init__(self, viewer: ViewerModel, view: View) -> None:
        super().__init__(viewer, self._new_layer)
        self._view = view
        self._shown: tuple[Points, list[Record]] | None = None

    def reuse(self, view: View) -> None:
        """Mark another scan in the same layer."""
        self._view, self._shown = view, None
        if self.layer is not None:
            self.show(view.frame, [])  # or the view would be zoomed to hold the old marks too
            style.put_beside(self.layer, view, _NAME)

    def show(self, frame: int, records: list[Record], hinges: Array | None = None) -> None:
        """Mark the records of this frame."""
        layer = self.layer
        if layer is None or self._shown == (layer, records):
            return
        self._shown, nothing = (layer, records), np.empty((0, 2))
        groups = [
            nothing if hinges is None else hinges,
            np.vstack([nothing, *(record.pins for record in records)]),
            np.vstack([nothing, *map(_doubtful_dots, records)]),
        ]
        points, kinds = np.vstack(groups), np.repeat([2, 1, 0], [len(each) for each in groups])
        if not len(points) and not len(layer.data):
            return
        colours, sizes = _COLOURS[kinds], _SIZES[kinds] * style.line_width(self._view)
        with rewriting(layer):
            layer.data, layer.editable = self._view.at(frame).embed(points), False
            # Seldom, since the doubtful dots come last.
            if (layer.face_color != colours).any() or not np.allclose(layer.size, sizes):
                layer.set_view_slice()  # or napari would colour the points that were there before
                layer.face_color, layer.size = colours, sizes

    def _new_layer(self) -> Points:
        layer = style.new_points(self._view, _NAME, palette.DOUBT)
        layer.editable = False
        return layer


def _doubtful_dots(record: Record) -> Array:
    contour = record.contour
    if contour is None or record.doubtful is None:
        return np.empty((0, 2))
    dots = resample(contour, _DOTS)
    return dots[doubt_at(contour, record.doubtful, dots)]
