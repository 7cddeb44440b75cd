"""Take outlines over from the user's own layers, which stay as they are."""

from collections.abc import Iterator

from napari.layers import Labels, Layer, Shapes

from napari_usseg.base.errors import InputError
from napari_usseg.base.steps import Step, Steps
from napari_usseg.base.types import Array
from napari_usseg.geometry.prompt import clean_polygon
from napari_usseg.io.study import Record
from napari_usseg.measure.outlines import real_contour
from napari_usseg.plugin.layers.labels import labels_on
from napari_usseg.plugin.layers.prompts import closed_shapes
from napari_usseg.plugin.layers.view import View
from napari_usseg.plugin.outlines.model import Key, Outlines


def adoption_steps(
    layer: Layer | None, view: View, label: int, every_frame: bool
) -> Steps[dict[Key, Record]]:
    """Keyframes from the layer: its pixels of value `label`, or its newest shape on each frame."""
    frames = range(len(view.frames)) if every_frame else [view.frame]
    if isinstance(layer, Shapes):
        shapes = {frame: polygon for _, frame, polygon in closed_shapes(layer, view)}
        found: Iterator[Array | None] = (
            clean_polygon(shapes[f]) if f in shapes else None for f in frames
        )
    elif isinstance(layer, Labels):
        masks = (values == label for values in map(labels_on(layer, view), frames))
        found = (real_contour(mask, None) if mask.any() else None for mask in masks)
    else:
        raise InputError("Choose a Labels or Shapes layer to take the outlines from.")
    nothing = f"{layer.name} holds no outline of structure {label} here."

    def steps() -> Steps[dict[Key, Record]]:
        records = {}
        for done, (frame, contour) in enumerate(zip(frames, found, strict=True)):
            yield Step("Reading outlines", done / len(frames))
            if contour is not None:
                records[Key(label, frame)] = Record(contour, keyframe=True)
        if not records:
            raise InputError(nothing)
        return records

    return steps()


def adopt(outlines: Outlines, records: dict[Key, Record]) -> int:
    """Commit the records, except where the user has edited by hand. Returns how many it took."""
    free = {key: record for key, record in records.items() if not is_edited(outlines[key])}
    outlines.commit(free)
    return len(free)


def is_edited(record: Record) -> bool:
    """Whether the user pinned or painted anything."""
    return bool(len(record.pins) or len(record.inside) or len(record.outside))
