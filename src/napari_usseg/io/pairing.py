"""Which label file belongs to which image, going by their names and folders."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from napari_usseg.base.errors import InputError
from napari_usseg.base.types import PathLike
from napari_usseg.io import names

_CAMUS_PHASE = re.compile(r"patient\d+_[24]CH_E[DS]_gt\.")
_CAMUS_SEQUENCE = re.compile(r"patient\d+_[24]CH_\w*sequence_gt\.")


@dataclass(frozen=True)
class Pair:
    """A label file and its image, if it has one. `name` is its path under the folder searched."""

    name: str
    labels: Path
    image: Path | None


class Partners:
    """Images or label files, indexed by the name that they share with the other kind."""

    def __init__(self, files: Iterable[Path]) -> None:
        self._by_subject = defaultdict(list)
        for file in files:
            self._by_subject[names.subject_of(file)].append(file)

    def of(self, path: Path) -> Path | None:
        """The other file of this name; among several, the one whose folders are most alike."""
        found = [file for file in self._by_subject.get(names.subject_of(path), []) if file != path]
        folders = _folders(path)

        def likeness(file: Path) -> tuple[int, bool]:
            pairs = zip(_folders(file), folders, strict=False)
            shared = next((n for n, (a, b) in enumerate(pairs) if a != b), len(folders))
            return shared, names.suffix_of(file) == names.suffix_of(path)

        scores = list(map(likeness, found))
        best = max(scores, default=None)
        found = [file for file, score in zip(found, scores, strict=True) if score == best]
        if len(found) > 1:
            raise InputError(f"{path.name} could go with either {found[0]} or {found[1]}.")
        return found[0] if found else None

    def only_for(self, path: Path, rivals: "Partners") -> Path | None:
        """The partner of `path`, unless one of the `rivals` of the same name suits it better."""
        partner = self.of(path)
        return partner if partner and rivals.of(partner) == path else None


def in_other_folders(image: Path, labels: Path, label_root: Path | None = None) -> bool:
    """Whether each file lies in a folder that the other does not, as with two patients.

    `label_root` is a folder of labels that the user named, whose own name says nothing.
    """
    shared = len(set(image.parents) & set(labels.parents))
    start = max(shared, len(label_root.parts)) if label_root else shared

    def lacks(file: Path, folders: tuple[str, ...]) -> bool:
        own = iter(folder.casefold() for folder in file.parts[shared:-1])
        return not all(name.casefold() in own for name in folders if not _names_a_role(name))

    return lacks(image, labels.parts[start:-1]) and lacks(labels, image.parts[shared:-1])


def labels_in(folder: Path) -> list[Path]:
    """The files under a folder that are named as labels, or else all of them."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder.")
    files = names.scan_files(folder, deep=True)
    if not files:
        raise InputError(f"The folder {folder} holds no label files.")
    return [file for file in files if names.named_as_labels(file, folder)] or files


def label_files_near(folder: Path) -> list[Path]:
    """The label files in a folder of images, and in a folder such as `labels` beside it."""
    beside = _siblings(folder, names.is_label_folder) if names.is_image_folder(folder.name) else []
    own = [f for f in names.scan_files(folder, deep=True) if names.named_as_labels(f, folder)]
    return own + [file for other in beside for file in names.scan_files(other, deep=True)]


def image_for(labels: Path) -> Path | None:
    """The image that a label file's name or folder points to, if there is exactly one."""
    folders = [labels.parent] if names.has_label_ending(labels) else []
    if names.is_label_folder(labels.parent.name):
        folders += _siblings(labels.parent, names.is_image_folder)
    subject = names.subject_of(labels)
    found = [
        file
        for folder in folders
        for file in folder.iterdir()
        if names.subject_of(file) == subject
        and not names.has_label_ending(file)
        and names.is_scan_file(file)
    ]
    return found[0] if len(found) == 1 else None


def find_pairs(folder: PathLike, labels: PathLike | None = None) -> list[Pair]:
    """Match label files with images by name, in `folder` and the folders under it.

    Labels are the files in `labels` if that is given. Otherwise they are those that end as in
    `_gt` or `_mask`, or lie in a folder such as `labels` or `masks`. If no file is so named,
    every file is a mask without an image.
    """
    root = Path(folder).absolute()
    label_root = root if labels is None else Path(labels).absolute()
    files = labels_in(label_root)
    if not root.is_dir():
        raise InputError(f"{root} is not a folder.")
    rest = sorted(set(names.scan_files(root, deep=True)).difference(files))
    others = [file for file in rest if not names.named_as_labels(file, root)]
    images = Partners(others)
    if any(_CAMUS_PHASE.match(file.name) for file in files):  # the sequences repeat ED and ES
        files = [file for file in files if not _CAMUS_SEQUENCE.match(file.name)]
    rivals = Partners(files)
    pairs = []
    for file in files:
        image = images.only_for(file, rivals)
        if image and in_other_folders(image, file, label_root):
            image = None
        pairs.append(Pair(file.relative_to(label_root).as_posix(), file, image))
    if others and not any(pair.image for pair in pairs):
        raise InputError(
            "No label file is named like an image "
            f"(compare {files[0].name} and {others[0].name}). "
            "Give both the same names and subfolders, or give only the folder of labels to learn "
            "their shape alone."
        )
    return pairs


def _siblings(folder: Path, is_wanted: Callable[[str], bool]) -> list[Path]:
    return sorted(f for f in folder.parent.iterdir() if is_wanted(f.name) and f.is_dir())


def _names_a_role(folder: str) -> bool:
    """Whether a folder's name says what it holds, as `train_masks` does, and not whose it is."""
    words = re.split(r"[-_. ]", folder)
    is_role = any(names.is_label_folder(w) or names.is_image_folder(w) for w in (folder, *words))
    return is_role and not any(map(str.isdigit, folder))


def _folders(file: Path) -> list[str]:
    """The folders above a file, nearest first, without those that only say images or labels."""
    parts = file.parts[-2::-1]
    return [
        part for part in parts if not (names.is_label_folder(part) or names.is_image_folder(part))
    ]
