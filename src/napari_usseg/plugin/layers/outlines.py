"""The outlines in a Labels or Shapes layer, in pixels of an image. The layer is not changed."""

from collections.abc import Iterator, Sequence

import numpy as np
from napari.layers import Labels, Layer, Shapes

from napari_usseg.base.errors import InputError
from napari_usseg.base.steps import Step, Steps
from napari_usseg.base.types import Array
from napari_usseg.geometry.contours import untangle
from napari_usseg.geometry.outline import Outline
from napari_usseg.plugin.layers.labels import labels_on
from napari_usseg.plugin.layers.prompts import polygon_of, shapes_by_frame
from napari_usseg.plugin.layers.view import View

SHAPE_TYPES = {"region": "polygon", "curve": "path", "pair": "line"}
"""napari's shape type for the paths of each kind of outline."""
_CLOSING_GAP = 0.05  # of a path's length: with its ends this close, it was meant to be closed


def is_closed(shape_type: str, vertices: Array) -> bool:
    """Whether a shape encloses something. A path does if it ends about where it began."""
    if shape_type not in ("path", "line"):
        return True
    length = np.hypot(*np.diff(vertices, axis=0).T).sum()
    return len(vertices) > 3 and np.hypot(*(vertices[-1] - vertices[0])) <= _CLOSING_GAP * length


def outline_of(shapes: Sequence[tuple[str, Array]]) -> Outline:
    """The outline that some shapes make together: a region of closed ones, or one open one."""
    if all(is_closed(*shape) for shape in shapes):
        return Outline.region(*(untangle(polygon_of(*shape)) for shape in shapes))
    if len(shapes) > 1:
        raise InputError("A structure is one line, one path, or closed shapes only.")
    ((shape_type, vertices),) = shapes
    return Outline.pair(*vertices) if shape_type == "line" else Outline.curve(vertices)


def shapes_by_label(
    layer: Shapes, view: View, default: int
) -> dict[int, dict[int, list[tuple[str, Array]]]]:
    """The shapes by frame and then by their "label" feature, or else all under `default`."""
    labels = layer.features["label"].fillna(default) if "label" in layer.features else None
    found: dict[int, dict[int, list[tuple[str, Array]]]] = {}
    for frame, shapes in shapes_by_frame(layer, view).items():
        for index, shape in shapes.items():
            label = default if labels is None else labels.iloc[index]
            found.setdefault(frame, {}).setdefault(label, []).append(shape)
    return found


def outline_steps(
    layer: Layer | None, view: View, label: int, frames: Sequence[int]
) -> Steps[dict[int, Outline]]:
    """One structure's outline on each of `frames` that has one. Any thread may run the steps."""
    found: Iterator[Outline | None]
    if isinstance(layer, Shapes):
        shapes = shapes_by_label(layer, view, label)
        own = (shapes.get(frame, {}).get(label) for frame in frames)
        found = (outline_of(each) if each else None for each in own)
    elif isinstance(layer, Labels):
        masks = (values == label for values in map(labels_on(layer, view), frames))
        found = (Outline.from_mask(mask) if mask.any() else None for mask in masks)
    else:
        raise InputError("Choose a Labels or Shapes layer to take the outlines from.")
    name = layer.name

    def steps() -> Steps[dict[int, Outline]]:
        outlines = {}
        for done, frame in enumerate(frames):
            yield Step("Reading outlines", done / len(frames))
            try:
                if (outline := next(found)) is not None:
                    outlines[frame] = outline
            except InputError as error:
                raise InputError(f"{name}, frame {frame}: {error}") from None
        if not outlines:
            raise InputError(f"{name} holds no outline of structure {label} here.")
        return outlines

    return steps()
