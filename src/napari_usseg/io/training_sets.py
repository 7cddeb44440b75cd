"""Read a folder of labels and their images as what `train_prior` takes."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from numbers import Integral
from pathlib import Path

import numpy as np

from napari_usseg.base.errors import InputError
from napari_usseg.base.steps import Step, Steps, finish
from napari_usseg.base.types import Array, PathLike, Spacing
from napari_usseg.io.grouping import patient_of, sequence_of
from napari_usseg.io.label_files import holds_labels, label_images, labelled_frames, read_pair
from napari_usseg.io.pairing import Pair, find_pairs
from napari_usseg.io.reading import read


@dataclass
class TrainingSet:
    """What `train_prior` takes. Each list but `problems` has one entry for each labelled frame.

    Attributes
    ----------
    masks : list of (rows, cols) arrays
        Boolean masks, or whole label images if `structures` were asked for.
    images : list of arrays, or None where there are only masks
    spacings : list of (row_mm, col_mm) or None
    names : list of str
    groups : list of str
        The patient, so that validation keeps all of a patient's views on one side.
    files : list of Path
        The image file, or the label file where there are no images.
    problems : list of str
        A sentence for each file that was left out.
    sequences : list of str
        A key shared by the frames of one cine, and by stills of one view such as its ED and ES.
    """

    masks: list[Array] = field(default_factory=list)
    images: list[Array] | None = None
    spacings: list[Spacing | None] = field(default_factory=list)
    names: list[str] = field(default_factory=list)
    groups: list[str] = field(default_factory=list)
    files: list[Path] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    sequences: list[str] = field(default_factory=list)


def read_training_set(
    folder: PathLike,
    labels: PathLike | None = None,
    *,
    label: int | None = None,
    structures: Mapping[str, int] | None = None,
) -> TrainingSet:
    """Load image and label pairs, a CAMUS download, or masks alone.

    Parameters
    ----------
    folder : str or path
        The images, and the labels too unless `labels` is given. See `find_pairs`.
    labels : str or path, optional
        A folder of label files.
    label : int, optional
        The value to take as the mask. By default 1, or 255 where masks are black and white.
    structures : {name: value}, optional
        In place of `label`: keep whole label images, from the frames that hold any of these values.
    """
    return finish(training_set_steps(folder, labels, label=label, structures=structures))


def training_set_steps(
    folder: PathLike,
    labels: PathLike | None = None,
    *,
    label: int | None = None,
    structures: Mapping[str, int] | None = None,
) -> Steps[TrainingSet]:
    """`read_training_set` as a generator of steps."""
    values = None if structures is None else _structure_values(structures, label)
    pairs = find_pairs(folder, labels)
    with_images = labels is not None or any(pair.image for pair in pairs)
    found = TrainingSet(images=[] if with_images else None)
    for done, pair in enumerate(pairs):
        yield Step("Reading labels", done / len(pairs))
        try:
            entries = list(_entries(pair, label, values, with_images))
        except InputError as error:
            found.problems.append(f"{pair.name} was left out. {error}")
            continue
        for name, mask, image, spacing in entries:
            found.names.append(name)
            found.masks.append(mask)
            found.spacings.append(spacing)
            found.groups.append(patient_of(pair.name))
            found.sequences.append(sequence_of(pair.name))
            found.files.append(pair.image or pair.labels)
            if found.images is not None and image is not None:
                found.images.append(image)
    if not found.masks:
        raise InputError(f"There are no usable labels in {folder}. {found.problems[0]}")
    return found


def _structure_values(structures: Mapping[str, int], label: int | None) -> list[int]:
    if label is not None:
        raise InputError("Give either one label or the structures, not both.")
    values = list(structures.values()) if isinstance(structures, Mapping) else []
    if not values or not all(isinstance(value, Integral) and value > 0 for value in values):
        raise InputError(f"The structures must map names to labels from 1, not {structures!r}.")
    return values


def _entries(
    pair: Pair, label: int | None, values: list[int] | None, with_images: bool
) -> Iterator[tuple[str, Array, Array | None, Spacing | None]]:
    scan, labels = read_pair(pair.image, pair.labels) if with_images else (read(pair.labels),) * 2
    if not with_images and not holds_labels(labels) and labels.frame().any():
        raise InputError("It looks like an image, not a mask.")
    frames = labelled_frames(labels, label) if values is None else label_images(labels, values)
    for index, mask in frames:
        name = f"{pair.name}, frame {index}" if labels.is_cine else pair.name
        spacing = scan.spacing_at(np.argwhere(mask)) if scan.panes else scan.spacing
        image = _compact(scan.frame(index)) if with_images else None
        yield name, mask, image, spacing or labels.spacing or scan.aspect


def _compact(image: Array) -> Array:
    """CAMUS stores 8-bit echoes as floats, which would take four times the memory."""
    with np.errstate(invalid="ignore"):
        small = image.astype(np.uint8, copy=False)
    return small if small is image or np.array_equal(small, image) else image
