"""The structures that one prior outlines together on one frame, and how they follow each other."""

from dataclasses import replace

import numpy as np

from napari_usseg.annotation.priors import HEART, bundled_name
from napari_usseg.annotation.source import Source
from napari_usseg.annotation.state import Structure
from napari_usseg.base.palette import colour_of
from napari_usseg.base.types import Array, Shape
from napari_usseg.geometry.masks import bounds
from napari_usseg.geometry.outline import Outline
from napari_usseg.geometry.prompt import Prompt
from napari_usseg.image.frame import Frame
from napari_usseg.io.record import Record
from napari_usseg.prior.model import Prior
from napari_usseg.workflow.heart.horseshoes import outside_of

METHOD = "neighbour"


def is_joint(prior: Prior | None, label: int) -> bool:
    """Whether the prior has several structures, and the chosen one has this label."""
    return prior is not None and len(prior.structures) > 1 and prior.value == label


def structures_of(prior: Prior, own: Prior | None) -> dict[int, Structure]:
    """The prior's structures by label, each with `own` as its prior."""
    first = next(iter(prior.structures.values()))
    return {
        label: Structure(
            name,
            colour_of(label),
            own,
            "ventricle" if label == first and bundled_name(prior) == HEART else "other",
            first if prior[name].wraps_first else None,
        )
        for name, label in prior.structures.items()
    }


def border_of(outline: Outline, records: dict[int, Record], prior: Prior, shape: Shape) -> Array:
    """The contour by which the prior knows its chosen structure: for a wall, the outer border."""
    inner = records.get(next(iter(prior.structures.values())), Record()).contour
    if inner is None or not prior.wraps_first:
        return outline.contour
    return outside_of(outline.contour, inner, shape)


def labels_around(source: Source, frame: int, border: Array, prior: Prior) -> Array:
    """The label image that the prior gives when its chosen structure has this border."""
    image = Frame(source.frames[frame], **source.setting_at(border))
    image.include(prompt := Prompt("contour", border))
    return prior.labels(image, prior.place(image, prompt), border)


def neighbour_records(
    labels: Array, records: dict[int, Record], label: int, prior: Prior
) -> dict[int, Record]:
    """The records of the other structures in a label image.

    The record of `label` stands, and so do neighbours that were edited or imported. The rest keep
    out of those, and take up the pixels that those do not fill.
    """
    from scipy import ndimage

    values, labels = set(prior.structures.values()), labels.copy()
    fixed = {
        value: record.outline.to_mask((labels.shape[0], labels.shape[1]))
        for value, record in records.items()
        if record.outline is not None
        and value in values
        and (value == label or record.is_edited or record.method == "import")
    }
    rows, cols = (slice(max(each.start - 1, 0), each.stop + 1) for each in bounds(labels > 0))
    box = labels[rows, cols]
    nearest = ndimage.distance_transform_edt(
        np.isin(box, list(fixed)), return_distances=False, return_indices=True
    )
    box[...] = box[*nearest]
    for mask in fixed.values():
        labels[mask] = 0
    found = {}
    for value in values - set(fixed):
        if (mask := _without_specks(labels == value)).any():
            record = Record(Outline.from_mask(mask), keyframe=True, method=METHOD)
            found[value] = replace(record, confidence=records[label].confidence)
    return found


def _without_specks(mask: Array) -> Array:
    """Without the slivers that are left along a border which moved by a pixel."""
    from scipy import ndimage

    return ndimage.binary_propagation(ndimage.binary_erosion(mask), mask=mask)
