"""Check the user's labels and trace their borders, saying by name what was wrong."""

import hashlib
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral

import numpy as np

from napari_usseg.base.checks import as_numbers, check_mask, check_scales
from napari_usseg.base.errors import InputError
from napari_usseg.base.steps import Step, Steps
from napari_usseg.base.types import Array, ImageLike, MaskLike, SpacingLike
from napari_usseg.geometry.contours import whole_image
from napari_usseg.image.frame import Frame
from napari_usseg.prior.field import Field
from napari_usseg.prior.structures import MAX_BORDERS, UNNAMED, Border
from napari_usseg.prior.topology import Topology, UnusableLabelError

_TOPOLOGY_SAMPLE = 24  # labels for each structure
_MAX_VALUE = 65_535


@dataclass(frozen=True)
class TracedLabel:
    """One usable label. Its frame has blank pixels where training has no images.

    `contours` has one for each border, or None where that is unlabelled. `index` is the label's
    place among those that were given.
    """

    frame: Frame
    field: Field
    contours: list[Array | None]
    group: Hashable
    index: int


@dataclass
class TracedLabels:
    """The usable labels with their structures and borders, and sentences about the others."""

    values: dict[str, int]
    borders: list[Border]
    usable: list[TracedLabel] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    repaired: list[str] = field(default_factory=list)


def check_lengths(masks: Sequence[MaskLike], **others: Sequence[object] | None) -> None:
    """Refuse masks that are no sequence, and `others` that do not have one entry for each."""
    if not hasattr(masks, "__len__") or getattr(masks, "ndim", 3) == 2:
        raise InputError("The masks must be a sequence of 2D arrays, such as a list or a stack.")
    for what, values in others.items():
        if values is not None and not hasattr(values, "__len__"):
            raise InputError(f"The {what} must be a sequence, such as a list.")
        if values is not None and len(values) != len(masks):
            raise InputError(f"There are {len(values)} {what} for {len(masks)} masks.")


def read_labels(
    masks: Sequence[MaskLike],
    images: Sequence[ImageLike] | None,
    spacing: SpacingLike | Sequence[SpacingLike],
    names: Sequence[str] | None,
    groups: Sequence[Hashable] | None,
    structures: Mapping[str, int] | None,
) -> Steps[TracedLabels]:
    """Trace every mask. Without `groups`, labels share a group when they share an image."""
    spacings = check_scales(spacing, len(masks))
    values = None if structures is None else check_structures(structures)
    titles = [f"mask {i}" if names is None else str(names[i]) for i in range(len(masks))]

    def split(index: int) -> list[Array | None]:
        return _split(masks[index], values, titles[index])

    samples: list[list[Array | None]] = []
    wanted = np.full(len(values or [None]), _TOPOLOGY_SAMPLE)
    for index in np.random.default_rng(0).permutation(len(masks)).tolist():
        if not wanted.any():
            break
        yield Step("Reading labels", 0.0)
        parts = split(index)
        if (adds := np.array([part is not None for part in parts]) & (wanted > 0)).any():
            samples.append(parts)
            wanted -= adds
    topology = Topology.of(samples or [[None] * len(wanted)])
    labels = TracedLabels(values or {UNNAMED: 1}, topology.borders)
    seen: dict[bytes, str] = {}
    for index, name in enumerate(titles):
        yield Step("Reading labels", index / len(masks))
        parts = split(index)
        contours = _traced(parts, topology, name, labels)
        if not (traced := [contour for contour in contours if contour is not None]):
            continue
        mask = next(part for part in parts if part is not None)
        image = np.broadcast_to(np.uint8(0), mask.shape) if images is None else images[index]
        frame = _frame(image, mask, spacings[index], name, blank=images is None)
        source = index if images is None else _digest(frame.pixels[::3, ::3])
        key = _digest(np.vstack(traced)) + (b"" if isinstance(source, int) else source)
        if key in seen:
            labels.skipped.append(f"Skipped {name}: it is a duplicate of {seen[key]}.")
            continue
        seen[key] = name
        group = source if groups is None else groups[index]
        labels.usable.append(TracedLabel(frame, Field.of(frame), contours, group, index))
    _check_enough(labels)
    return labels


def check_structures(structures: Mapping[str, int]) -> dict[str, int]:
    """The label value of each structure by name, or an error that says what is wrong."""
    if not isinstance(structures, Mapping) or not 0 < len(structures) <= MAX_BORDERS:
        raise InputError(
            f"The structures must map 1 to {MAX_BORDERS} names to their label values, "
            'as in {"cavity": 1, "wall": 2}.'
        )
    for name, value in structures.items():
        if not isinstance(name, str) or not name.strip():
            raise InputError(f"A structure's name must be text, not {name!r}.")
        if not isinstance(value, Integral) or not 0 < value <= _MAX_VALUE:
            raise InputError(f"The label of {name} must be from 1 to {_MAX_VALUE}, not {value!r}.")
    if len(set(structures.values())) < len(structures):
        raise InputError("Two structures have the same label value.")
    return {name: int(value) for name, value in structures.items()}


def _split(mask: MaskLike, values: dict[str, int] | None, name: str) -> list[Array | None]:
    """Each structure's mask, or None where it is unlabelled."""
    parts = [check_mask(mask, name=f"label {name}")]
    if values is not None:
        parts = [as_numbers(mask, "label") == value for value in values.values()]
    return [part if part.any() else None for part in parts]


def _traced(
    parts: list[Array | None], topology: Topology, name: str, labels: TracedLabels
) -> list[Array | None]:
    """A contour or None for each border. Notes go to `labels`."""
    contours: list[Array | None] = [None] * len(labels.borders)
    if all(part is None for part in parts):
        reason = "it is empty" if UNNAMED in labels.values else "it has none of the structures"
        labels.skipped.append(f"Skipped {name}: {reason}.")
    for index, (structure, part) in enumerate(zip(labels.values, parts, strict=True)):
        if part is None:
            continue
        title = name if len(parts) == 1 else f"the {structure} of {name}"
        try:
            paths, repair = topology.trace(parts, index)
        except UnusableLabelError as reason:
            labels.skipped.append(f"Skipped {title}: {reason}.")
            continue
        if repair:
            labels.repaired.append(f"{repair} {title}.")
        places = [i for i, border in enumerate(labels.borders) if border.structure == index]
        for place, path in zip(places, paths, strict=True):
            contours[place] = path
    return contours


def _check_enough(labels: TracedLabels) -> None:
    notes = labels.skipped[:3]
    if not labels.usable:
        raise InputError(" ".join(["There is no usable label to train on.", *notes]))
    for index, (name, value) in enumerate(labels.values.items()):
        if not any(
            label.contours[0] is not None and label.contours[index] is not None
            for label in labels.usable
        ):
            beside = f" together with the {next(iter(labels.values))}" if index else ""
            raise InputError(" ".join([f"No label holds the {name} ({value}){beside}.", *notes]))


def _frame(image: ImageLike, mask: Array, spacing: SpacingLike, name: str, blank: bool) -> Frame:
    try:
        frame = Frame(image, spacing, sector=whole_image(mask.shape) if blank else None)
        frame.include(check_mask(mask, frame.shape, "label"))
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    return frame


def _digest(array: Array) -> bytes:
    return hashlib.sha256(array.tobytes()).digest()
