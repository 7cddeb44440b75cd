"""Label files, the images that they belong to, and folders of both."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from napari_usseg.base.errors import InputError
from napari_usseg.base.files import PathLike
from napari_usseg.base.steps import Step, Steps, finish
from napari_usseg.base.types import Array, Spacing
from napari_usseg.io import limits, names
from napari_usseg.io.pairing import Pair, find_pairs
from napari_usseg.io.reading import read
from napari_usseg.io.scan import Scan

_MOST_LABELS = 64
_MOST_BORDER = 0.15  # the share of pixels that differ from their neighbour
_LOSSY_SUFFIXES = (".jpg", ".jpeg", *names.VIDEO_SUFFIXES)


@dataclass
class TrainingSet:
    """What `train_prior` takes: one entry for each labelled frame. `images` may be None."""

    masks: list[Array] = field(default_factory=list)
    images: list[Array] | None = None
    spacings: list[Spacing | None] = field(default_factory=list)
    names: list[str] = field(default_factory=list)
    groups: list[str] = field(default_factory=list)
    files: list[Path] = field(default_factory=list)
    """The image file of each entry, or its label file where there are no images."""
    problems: list[str] = field(default_factory=list)
    """A sentence for each file that was left out."""


def holds_labels(scan: Scan) -> bool:
    """Whether a scan is a label image: a few whole values in large patches."""
    path = scan.path or Path()
    if scan.rgb or scan.panes or names.suffix_of(path) in _LOSSY_SUFFIXES:
        return False
    last, frames = scan.frame_count - 1, []
    for index in dict.fromkeys((0, last // 2, last)):  # an image gives itself away at once
        frames.append(scan.frame(index))
        sample = np.stack(frames)
        values = np.unique(sample[:, ::2, ::2])
        if len(values) > _MOST_LABELS or not ((values >= 0) & (values == np.floor(values))).all():
            return False
    if names.has_label_ending(path) or names.is_label_folder(path.parent.name):
        return True
    if len(values) == 1:  # a stack may be labelled on only a few frames
        return scan.is_cine and not values.any()
    numbered = values[0] == 0 and (values[-1] <= _MOST_LABELS or values[-1] == 255)
    border = np.count_nonzero(sample[..., 1:] != sample[..., :-1])
    return bool(numbered and 0 < border < _MOST_BORDER * sample.size)


def select_label(labels: Array, label: int | None) -> Array:
    """The mask of one label. By default that is 1, or 255 where masks are black and white."""
    if labels.ndim == 3:
        raise InputError("Its labels are in colour; save them as whole numbers.")
    if label is not None or labels.max() != 255:
        return labels == (1 if label is None else label)
    values = np.unique(labels[labels > 0])
    if not 1 < len(values) <= limits.FEW_VALUES:
        return labels > 127  # perhaps with a soft edge
    if values[0] != 1:
        listed = ", ".join(f"{value:g}" for value in values)
        raise InputError(f"It holds the labels {listed}; say which one to take.")
    return labels == 1


def labelled_frames(labels: Scan, label: int | None) -> Iterator[tuple[int, Array]]:
    """Each frame's number and mask, leaving out the unlabelled frames of a cine."""
    found = False
    for index in range(labels.frame_count):
        mask = select_label(labels.frame(index), label)
        if not labels.is_cine or mask.any():
            found = True
            yield index, mask
    if not found:
        raise InputError(f"None of its frames holds label {1 if label is None else label}.")


def read_training_set(
    folder: PathLike, labels: PathLike | None = None, *, label: int | None = None
) -> TrainingSet:
    """Load image and label pairs, a CAMUS download, or masks alone. See `find_pairs`."""
    return finish(training_set_steps(folder, labels, label=label))


def training_set_steps(
    folder: PathLike, labels: PathLike | None = None, *, label: int | None = None
) -> Steps[TrainingSet]:
    """`read_training_set` as a generator of steps."""
    pairs = find_pairs(folder, labels)
    with_images = labels is not None or any(pair.image for pair in pairs)
    found = TrainingSet(images=[] if with_images else None)
    for done, pair in enumerate(pairs):
        yield Step("Reading labels", done / len(pairs))
        try:
            entries = list(_entries(pair, label, with_images))
        except InputError as error:
            found.problems.append(f"{pair.name} was left out. {error}")
            continue
        for name, mask, image, spacing in entries:
            found.names.append(name)
            found.masks.append(mask)
            found.spacings.append(spacing)
            found.groups.append(_group(pair))
            found.files.append(pair.image or pair.labels)
            if found.images is not None and image is not None:
                found.images.append(image)
    if not found.masks:
        raise InputError(f"There are no usable labels in {folder}. {found.problems[0]}")
    return found


def read_pair(image: Path | None, labels: Path) -> tuple[Scan, Scan]:
    """An image and its labels, checked to be of one shape."""
    if image is None:
        raise InputError("No image has its name.")
    scan = read(image)
    drawn = aligned(read(labels), scan)
    if drawn.shape != scan.shape:
        raise InputError(
            f"The labels in {labels.name} have shape {drawn.shape}, "
            f"but the image {image.name} has {scan.shape}."
        )
    return scan, drawn


def aligned(labels: Scan, image: Scan) -> Scan:
    """The labels in the image's order of pixels, if their file covers the same space in another.

    Tools that reorient a volume on loading save its labels flipped or transposed, and say so only
    in the header. Labels that lie anywhere else have no true geometry, and go pixel by pixel.
    """
    if not (labels.grid and image.grid) or max(len(labels.grid.size), len(image.grid.size)) > 3:
        return labels
    size, own_size = (np.array((*grid.size, 1)[:3]) for grid in (image.grid, labels.grid))
    onto = np.linalg.solve(image.grid.affine, labels.grid.affine)[:3]
    turn = np.rint(onto[:, :3]).astype(int)
    flipped = turn.sum(axis=1) < 0
    if (
        labels.rgb
        or np.array_equal(turn, np.eye(3))
        or not np.array_equal(turn @ turn.T, np.eye(3))
        or not np.array_equal(abs(turn) @ own_size, size)
        or not np.allclose(onto, np.column_stack([turn, flipped * (size - 1)]), atol=0.1)
    ):
        return labels
    xyz = np.reshape(np.asarray(labels.pixels), own_size[::-1]).T.transpose(abs(turn).argmax(1))
    pixels = np.flip(xyz, tuple(np.flatnonzero(flipped))).T.reshape(image.shape)
    return replace(labels, pixels=pixels, spacing=image.spacing, grid=image.grid)


def _entries(
    pair: Pair, label: int | None, with_images: bool
) -> Iterator[tuple[str, Array, Array | None, Spacing | None]]:
    scan, labels = read_pair(pair.image, pair.labels) if with_images else (read(pair.labels),) * 2
    if not with_images and not holds_labels(labels) and labels.frame().any():
        raise InputError("It looks like an image, not a mask.")
    for index, mask in labelled_frames(labels, label):
        name = f"{pair.name}, frame {index}" if labels.is_cine else pair.name
        spacing = scan.spacing_at(np.argwhere(mask)) if scan.panes else scan.spacing
        image = _compact(scan.frame(index)) if with_images else None
        yield name, mask, image, spacing or labels.spacing


def _compact(image: Array) -> Array:
    """CAMUS stores 8-bit echoes as floats, which would take four times the memory."""
    with np.errstate(invalid="ignore"):
        small = image.astype(np.uint8, copy=False)
    return small if small is image or np.array_equal(small, image) else image


def _group(pair: Pair) -> str:
    """The patient where the name tells it, as in CAMUS; otherwise the source file."""
    patient = re.search(r"(?:patient|subject|sub|case)[-_ ]?\d+", pair.name, re.IGNORECASE)
    return patient[0] if patient else pair.name
