"""Label files, the images that they belong to, and folders of both."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from napari_usseg.base.errors import InputError
from napari_usseg.base.files import PathLike
from napari_usseg.base.steps import Step, Steps, finish
from napari_usseg.base.types import Array, Spacing
from napari_usseg.io import names
from napari_usseg.io.reading import read
from napari_usseg.io.scan import Scan

_MOST_LABELS = 64
_MOST_BORDER = 0.15  # the share of pixels that differ from their neighbour
_LOSSY_SUFFIXES = (".jpg", ".jpeg", *names.VIDEO_SUFFIXES)
_CAMUS = re.compile(r"(patient\d+)_[24]CH_(ED|ES|\w*sequence)")


@dataclass(frozen=True)
class Pair:
    """A label file and its image, if it has one. `name` is its path under the folder searched."""

    name: str
    labels: Path
    image: Path | None


@dataclass
class TrainingSet:
    """What `train_prior` takes: one entry for each labelled frame. `images` may be None."""

    masks: list[Array] = field(default_factory=list)
    images: list[Array] | None = None
    spacings: list[Spacing | None] = field(default_factory=list)
    names: list[str] = field(default_factory=list)
    groups: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    """A sentence for each file that was left out."""


def holds_labels(scan: Scan) -> bool:
    """Whether a scan is a label image: a few whole values in large patches."""
    path = scan.path or Path()
    if scan.rgb or scan.panes or names.suffix_of(path) in _LOSSY_SUFFIXES:
        return False
    last = scan.frame_count - 1
    sample = np.stack([scan.frame(index) for index in {0, last // 2, last}])
    values = np.unique(sample[:, ::2, ::2])
    if len(values) > _MOST_LABELS or not ((values >= 0) & (values == np.floor(values))).all():
        return False
    if names.has_label_ending(path) or names.is_label_folder(path.parent.name):
        return True
    if len(values) == 1:  # a stack may be labelled on only a few frames
        return scan.is_cine and not values.any()
    return np.count_nonzero(sample[..., 1:] != sample[..., :-1]) < _MOST_BORDER * sample.size


def image_for(labels: Path) -> Path | None:
    """The image that a label file's name or folder points to, if there is exactly one."""
    folders = [labels.parent] if names.has_label_ending(labels) else []
    if names.is_label_folder(labels.parent.name):
        folders += [f for f in labels.parent.parent.iterdir() if names.is_image_folder(f.name)]
    subject = names.subject_of(labels)
    found = [
        file
        for folder in filter(Path.is_dir, folders)
        for file in folder.iterdir()
        if names.stem_of(file) == subject and names.is_scan_file(file)
    ]
    return found[0] if len(found) == 1 else None


def find_pairs(folder: PathLike, labels: PathLike | None = None) -> list[Pair]:
    """Match label files with images by name, in `folder` and the folders under it.

    Labels are the files in `labels` if that is given. Otherwise they are those that end as in
    `_gt` or `_mask`, or lie in a folder such as `labels` or `masks`. If no file is so named,
    every file is a mask without an image.
    """
    root = _folder(folder)
    files = names.scan_files(root, deep=True)
    if labels is None:
        label_root = root
        label_files = [file for file in files if names.named_as_labels(file, root)] or files
    else:
        label_root = _folder(labels)
        label_files = names.scan_files(label_root, deep=True)
        label_files = [f for f in label_files if names.has_label_ending(f)] or label_files
    if not label_files:
        raise InputError(f"The folder {label_root} holds no label files.")
    images = defaultdict(list)
    for file in sorted(set(files) - set(label_files)):
        images[names.stem_of(file)].append(file)
    pairs = []
    for file in label_files:
        found = images.get(names.stem_of(file)) or images.get(names.subject_of(file), [])
        if len(found) > 1:
            found = [f for f in found if _place(f, root) == _place(file, label_root)]
        if len(found) > 1:
            found = [f for f in found if names.suffix_of(f) == names.suffix_of(file)] or found
        if len(found) > 1:
            raise InputError(f"{file.name} could label either {found[0]} or {found[1]}.")
        pairs.append(Pair(file.relative_to(label_root).as_posix(), file, next(iter(found), None)))
    # CAMUS's sequences repeat its ED and ES frames.
    phases = {pair.name: _CAMUS.match(pair.labels.name) for pair in pairs}
    if any(phase and phase[2] in ("ED", "ES") for phase in phases.values()):
        pairs = [p for p in pairs if not ((phase := phases[p.name]) and "sequence" in phase[2])]
    return pairs


def select_label(labels: Array, label: int | None) -> Array:
    """The mask of one label. By default that is 1, or 255 where masks are black and white."""
    if labels.ndim == 3:
        raise InputError("Its labels are in colour; save them as whole numbers.")
    if label is None and labels.max() == 255:
        return labels > 127
    return labels == (1 if label is None else label)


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
            if found.images is not None and image is not None:
                found.images.append(image)
    if not found.masks:
        raise InputError(f"There are no usable labels in {folder}. {found.problems[0]}")
    return found


def read_pair(pair: Pair) -> tuple[Scan, Scan]:
    """The image and its labels, checked to be of one shape."""
    if pair.image is None:
        raise InputError("No image has its name.")
    image, labels = read(pair.image), read(pair.labels)
    if image.shape != labels.shape:
        raise InputError(f"Its shape is {labels.shape}, but {pair.image.name} has {image.shape}.")
    return image, labels


def _entries(
    pair: Pair, label: int | None, with_images: bool
) -> Iterator[tuple[str, Array, Array | None, Spacing | None]]:
    scan, labels = read_pair(pair) if with_images else (read(pair.labels),) * 2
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


def _place(file: Path, root: Path) -> list[str]:
    folders = file.relative_to(root).parts[:-1]
    return [f for f in folders if not (names.is_label_folder(f) or names.is_image_folder(f))]


def _folder(path: PathLike) -> Path:
    if not Path(path).is_dir():
        raise InputError(f"{path} is not a folder.")
    return Path(path).resolve()
