"""From the command's arguments to a list of cases, each with a name of its own."""

import os
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from napari_usseg.base.errors import InputError
from napari_usseg.batch.prompt_table import CaseTable, Mark
from napari_usseg.io import names
from napari_usseg.io.reading import read

if TYPE_CHECKING:
    from napari_usseg.prior.model import Prior

BUILT_IN_PRIOR = "ventricle"


@dataclass(frozen=True)
class Settings:
    """What is the same for every case of a run."""

    command: str
    prior: str | None = None
    """A prior's file, or `BUILT_IN_PRIOR`."""
    prior_digest: str | None = None
    method: str = "auto"
    mm_per_pixel: float | None = None
    label: int | None = None
    """The value to take from label files."""
    mask_format: str = "auto"
    structure: str = "auto"


@dataclass(frozen=True)
class Case:
    """One scan and what to do with it.

    `file` is its path as the table shows it, and `name` that of its outputs. `labels` is the file
    that starts a track or is the reference. A case with a `problem` is only listed.
    """

    file: str
    name: str
    path: Path
    marks: tuple[Mark, ...] = ()
    labels: Path | None = None
    problem: str | None = None


def open_prior(source: str) -> "Prior":
    """The prior in a file, or the built-in one."""
    if source == BUILT_IN_PRIOR:
        from napari_usseg.prior.ventricle import ventricle_prior

        return ventricle_prior()
    from napari_usseg.prior.file import load_prior

    return load_prior(source)


def find_scans(inputs: list[Path], elsewhere: list[Path], *, cines: bool = False) -> list[Path]:
    """The files given, and the scans in and under the folders given, apart from label files.

    Searches skip the folders `elsewhere`. With `cines`, a folder of pictures is one scan.
    """
    scans: list[Path] = []
    for given in map(absolute, inputs):
        if not given.is_dir():
            scans.append(given)
            continue
        skipped = [folder for folder in elsewhere if given in folder.parents]
        files = names.scan_files(given, deep=True)
        files = [file for file in files if not any(map(file.is_relative_to, skipped))]
        files = [file for file in files if not names.named_as_labels(file, given)] or files
        folders = _frame_folders(files) if cines else set()
        scans += [
            file.parent if _is_picture(file) and file.parent in folders else file for file in files
        ]
    if not scans:
        raise InputError(f"There are no scans in {', '.join(map(str, inputs))}.")
    return sorted(set(scans), key=names.natural_key)


def name_cases(scans: list[Path], inputs: list[Path]) -> list[Case]:
    """Name each scan by its path under the folder that holds all `inputs`."""
    listed = set(scans)
    tops = [path.parent if path in listed else path for path in map(absolute, inputs)]
    several_drives = len({top.anchor for top in tops}) > 1
    root = None if several_drives else os.path.commonpath(tops)
    files = [scan.relative_to(root or scan.anchor) for scan in scans]
    stems = [file.with_name(names.stem_of(file)).as_posix() for file in files]
    # Case is ignored because Windows and macOS ignore it.
    counts, taken, cases = Counter(stem.casefold() for stem in stems), set(), []
    for scan, file, stem in zip(scans, files, stems, strict=True):
        name = stem if counts[stem.casefold()] == 1 else file.as_posix()
        while name.casefold() in taken:
            name += "_"
        taken.add(name.casefold())
        cases.append(Case(file.as_posix(), name, scan))
    return cases


def with_marks(case: Case, table: CaseTable | None, kind: str, frame: int) -> Case:
    """The case with its prompts, or with the problem that its rows have."""
    try:
        marks = (Mark(frame=frame),) if table is None else table.marks(case.path, kind, frame)
    except InputError as error:
        return replace(case, problem=str(error))
    return replace(case, marks=marks)


def absolute(path: Path) -> Path:
    """The full path, without following a link: cohorts are often folders of named links."""
    return Path(os.path.abspath(path))  # noqa: PTH100


def _is_picture(file: Path) -> bool:
    return names.suffix_of(file) in names.PICTURE_SUFFIXES + names.TIFF_SUFFIXES


def _frame_folders(files: list[Path]) -> set[Path]:
    """The folders whose pictures are stills, and so are the frames of one cine."""
    firsts = {file.parent: file for file in files[::-1] if _is_picture(file)}
    counts = Counter(file.parent for file in files if _is_picture(file))

    def is_still(file: Path) -> bool:
        try:
            return not read(file).is_cine
        except InputError:
            return names.suffix_of(file) in names.PICTURE_SUFFIXES

    return {folder for folder, first in firsts.items() if counts[folder] > 1 and is_still(first)}
