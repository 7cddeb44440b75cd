"""What the user marked in a Points, Shapes or Labels layer, in pixels of the image."""

from itertools import pairwise

import numpy as np
from napari.layers import Labels, Layer, Points, Shapes

from napari_usseg.base.errors import InputError
from napari_usseg.base.types import Array
from napari_usseg.geometry.contours import centroid, corners_of, ellipse_in, resample
from napari_usseg.geometry.masks import trace
from napari_usseg.geometry.prompt import Prompt
from napari_usseg.plugin.layers.labels import labels_on
from napari_usseg.plugin.layers.view import View

_PAINTED_VERTICES = 128


def read_prompt(layer: Layer | None, view: View, label: int = 1) -> Prompt | None:
    """The prompt that `layer` holds on the frame of `view`, if any.

    One point is a click and three are landmarks. Of several shapes the selected one counts, or else
    the newest. Of several painted labels `label` counts, or else the selected one.
    """
    if isinstance(layer, Points):
        return _from_points(points_on(layer, view))
    if isinstance(layer, Shapes) and (shapes := shapes_on(layer, view)):
        return _from_shape(*shapes[max(set(shapes) & set(layer.selected_data) or shapes)])
    if isinstance(layer, Labels):
        return _from_paint(layer, view, label)
    return None


def points_on(layer: Points, view: View) -> Array:
    """The layer's points on this frame, oldest first."""
    frames, pixels = view.pixels_of(layer, layer.data)
    return pixels[frames == view.frame]


def shapes_by_frame(layer: Shapes, view: View) -> dict[int, dict[int, tuple[str, Array]]]:
    """The type and vertices of each shape that lies flat in a frame, by frame and shape index."""
    found: dict[int, dict[int, tuple[str, Array]]] = {}
    frames, pixels = view.pixels_of(layer, np.vstack([np.empty((0, layer.ndim)), *layer.data]))
    ends = pairwise(np.cumsum([0, *map(len, layer.data)]))
    for index, (kind, (start, stop)) in enumerate(zip(layer.shape_type, ends, strict=True)):
        if frames[start] >= 0 and (frames[start:stop] == frames[start]).all():
            found.setdefault(int(frames[start]), {})[index] = kind, pixels[start:stop]
    return found


def shapes_on(layer: Shapes, view: View) -> dict[int, tuple[str, Array]]:
    """The type and vertices of the shapes on this frame, by their index."""
    return shapes_by_frame(layer, view).get(view.frame, {})


def closed_shapes(layer: Shapes, view: View) -> list[tuple[int, int, Array]]:
    """The index, frame and polygon of every shape that encloses something."""
    return [
        (index, frame, polygon_of(kind, vertices))
        for frame, shapes in shapes_by_frame(layer, view).items()
        for index, (kind, vertices) in shapes.items()
        if len(vertices) > 2
    ]


def polygon_of(kind: str, vertices: Array) -> Array:
    """A shape as a polygon. napari keeps an ellipse as the four corners of its box."""
    if kind != "ellipse":
        return vertices
    unit = ellipse_in(np.array([[0.0, 0.0], [1.0, 1.0]]), 32)
    return vertices[0] + unit @ (vertices[[1, 3]] - vertices[0])


def _from_points(points: Array) -> Prompt | None:
    if len(points) == 0:
        return None
    if len(points) not in (1, 3):
        raise InputError(
            f"Mark one point inside, or three for the apex and both hinges, not {len(points)}."
        )
    return Prompt("point" if len(points) == 1 else "landmarks", points)


def _from_shape(kind: str, vertices: Array) -> Prompt:
    if kind == "line":
        raise InputError("A line encloses nothing: draw a box, an ellipse or a polygon.")
    if kind == "rectangle" and np.abs(vertices[1] - vertices[0]).min() < 0.5:
        return Prompt("box", corners_of(vertices))
    return Prompt("contour", polygon_of(kind, vertices))


def _from_paint(layer: Labels, view: View, label: int) -> Prompt | None:
    values = labels_on(layer, view)(view.frame)
    for mask in (values == label, values == (layer.selected_label or label), values != 0):
        if mask.any():
            contour = trace(mask)
            if np.count_nonzero(mask) <= layer.brush_size**2:  # one dab of the brush
                return Prompt("point", centroid(contour)[None])
            return Prompt("contour", resample(contour, _PAINTED_VERTICES))
    return None
