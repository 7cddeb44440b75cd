"""Check the user's labels and turn each into a contour, saying by name what was wrong."""

import hashlib
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from napari_usseg.base.checks import check_mask, check_spacings
from napari_usseg.base.errors import InputError
from napari_usseg.base.steps import Step, Steps
from napari_usseg.base.types import Array
from napari_usseg.geometry.contours import whole_image
from napari_usseg.geometry.masks import bounds, components, trace
from napari_usseg.image.frame import Frame
from napari_usseg.prior.field import Field

_FEWEST_PIXELS = 16
_MAIN_SHARE = 0.8  # a label whose largest piece holds less is not one structure


@dataclass(frozen=True)
class Label:
    """One usable label. Its frame has blank pixels where training has no images."""

    frame: Frame
    field: Field
    contour: Array
    group: Hashable


@dataclass
class Labels:
    """The usable labels, and sentences about the others."""

    usable: list[Label] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    repaired: list[str] = field(default_factory=list)


def read_labels(
    masks: Sequence[Any],
    images: Sequence[Any] | None,
    spacing: Any,
    names: Sequence[str] | None,
    groups: Sequence[Hashable] | None,
) -> Steps[Labels]:
    """Trace every mask. Without `groups`, labels share a group when they share an image."""
    if not hasattr(masks, "__len__") or getattr(masks, "ndim", 3) == 2:
        raise InputError("The masks must be a sequence of 2D arrays, such as a list or a stack.")
    for what, values in (("images", images), ("names", names), ("groups", groups)):
        if values is not None and not hasattr(values, "__len__"):
            raise InputError(f"The {what} must be a sequence, such as a list.")
        if values is not None and len(values) != len(masks):
            raise InputError(f"There are {len(values)} {what} for {len(masks)} masks.")
    spacings = check_spacings(spacing, len(masks))
    labels = Labels()
    seen: dict[bytes, str] = {}
    for index in range(len(masks)):
        yield Step("Reading labels", index / len(masks))
        name = f"mask {index}" if names is None else str(names[index])
        mask = check_mask(masks[index], name=f"label {name}")
        contour = _traced(mask, name, labels)
        if contour is None:
            continue
        image = np.broadcast_to(np.uint8(0), mask.shape) if images is None else images[index]
        frame = _frame(image, mask, spacings[index], name, blank=images is None)
        source = index if images is None else _digest(frame.pixels[::3, ::3])
        key = _digest(contour) + (b"" if isinstance(source, int) else source)
        if key in seen:
            labels.skipped.append(f"Skipped {name}: it is a duplicate of {seen[key]}.")
            continue
        seen[key] = name
        group = source if groups is None else groups[index]
        labels.usable.append(Label(frame, Field.of(frame), contour, group))
    if not labels.usable:
        raise InputError(" ".join(["There is no usable label to train on.", *labels.skipped[:3]]))
    return labels


def _traced(mask: Array, name: str, labels: Labels) -> Array | None:
    if not mask.any():
        labels.skipped.append(f"Skipped {name}: it is empty.")
        return None
    sizes = components(mask[bounds(mask)])[1][1:]
    if sizes.max() < _MAIN_SHARE * sizes.sum():
        labels.skipped.append(f"Skipped {name}: it is fragmented into {len(sizes)} pieces.")
    elif sizes.max() < _FEWEST_PIXELS:
        labels.skipped.append(f"Skipped {name}: it has fewer than {_FEWEST_PIXELS} pixels.")
    elif sizes.max() == mask.size:
        labels.skipped.append(f"Skipped {name}: it fills the whole image.")
    else:
        if len(sizes) > 1:
            labels.repaired.append(f"Kept the largest of the {len(sizes)} fragments of {name}.")
        return trace(mask)
    return None


def _frame(image: Any, mask: Array, spacing: Any, name: str, blank: bool) -> Frame:
    try:
        frame = Frame(image, spacing, sector=whole_image(mask.shape) if blank else None)
        frame.include(check_mask(mask, frame.shape, "label"))
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    return frame


def _digest(array: Array) -> bytes:
    return hashlib.sha256(array.tobytes()).digest()
