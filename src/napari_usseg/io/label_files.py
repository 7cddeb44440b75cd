"""Recognise a label file, fit it to its image, and take masks from it."""

import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from napari_usseg.base.errors import InputError
from napari_usseg.base.types import Array
from napari_usseg.io import limits, names
from napari_usseg.io.masks import as_labels
from napari_usseg.io.reading import read
from napari_usseg.io.scan import Scan

_MOST_LABELS = 64
_MOST_BORDER = 0.15  # the share of pixels that differ from their neighbour
_IN_COLOUR = "Its labels are in colour; save them as whole numbers."
_LOSSY_SUFFIXES = (".jpg", ".jpeg", *names.VIDEO_SUFFIXES)


def holds_labels(scan: Scan) -> bool:
    """Whether a scan is a label image: a few whole values in large patches."""
    path = scan.path or Path()
    if scan.rgb or scan.panes or names.suffix_of(path) in _LOSSY_SUFFIXES:
        return False
    last, frames = scan.frame_count - 1, []
    for index in dict.fromkeys((0, last // 2, last)):  # an image fails on its first frame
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
        raise InputError(_IN_COLOUR)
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
    if not (labels.grid and image.grid):
        return labels
    size, own_size = (np.array((*grid.size, 1)[:3]) for grid in (image.grid, labels.grid))
    onto = np.linalg.solve(image.grid.affine, labels.grid.affine)[:3]
    turn = np.rint(onto[:, :3]).astype(int)
    flipped = turn.sum(axis=1) < 0
    if (
        labels.rgb
        or math.prod(labels.shape) != math.prod(image.shape)
        or np.array_equal(turn, np.eye(3))
        or not np.array_equal(turn @ turn.T, np.eye(3))
        or not np.array_equal(abs(turn) @ own_size, size)
        or not np.allclose(onto, np.column_stack([turn, flipped * (size - 1)]), atol=0.1)
    ):
        return labels
    xyzt = np.reshape(np.asarray(labels.pixels), (-1, *own_size[::-1])).T
    turned = xyzt.transpose(*abs(turn).argmax(1), 3)
    pixels = np.flip(turned, tuple(np.flatnonzero(flipped))).T.reshape(image.shape)
    return replace(
        labels, pixels=pixels, spacing=image.spacing, aspect=image.aspect, grid=image.grid
    )


def label_images(labels: Scan, values: list[int]) -> Iterator[tuple[int, Array]]:
    """The number and the whole label image of each frame that holds any of `values`."""
    if labels.rgb:
        raise InputError(_IN_COLOUR)
    found = False
    for index in range(labels.frame_count):
        image = as_labels(labels.frame(index))
        if np.isin(image, values).any():
            found = True
            yield index, image
    if not found:
        raise InputError(f"It holds none of the labels {', '.join(map(str, values))}.")
