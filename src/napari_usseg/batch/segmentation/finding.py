"""Find the scans among the inputs, and make each a case with its own name and prompts."""

import os
from collections import Counter
from dataclasses import replace
from pathlib import Path

from napari_usseg.base.errors import InputError
from napari_usseg.batch.arguments import LABELS_REASON, absolute, no_scans_error
from napari_usseg.batch.segmentation.cases import Case
from napari_usseg.batch.tables.case_table import CaseTable
from napari_usseg.batch.tables.columns import unclear_frame_in
from napari_usseg.batch.tables.prompts import CasePrompt, prompts_for
from napari_usseg.io import names
from napari_usseg.io.reading import read


def find_scans(
    inputs: list[Path], elsewhere: list[Path], *, cines: bool = False
) -> tuple[list[Path], dict[Path, str]]:
    """The files given and the scans under the folders given; and each other file, with the reason.

    Searches leave out the folders `elsewhere`. With `cines`, a folder of pictures is one scan.
    """
    scans: set[Path] = set()
    skipped: dict[Path, str] = {}
    for given in map(absolute, inputs):
        if not given.is_dir():
            scans.add(given)
            continue
        left_out = [folder for folder in elsewhere if given in folder.parents]
        entries = dict.fromkeys(names.scan_files(given, deep=True), "")
        entries |= names.skipped_files(given, deep=True)
        entries = {f: why for f, why in entries.items() if not any(map(f.is_relative_to, left_out))}
        readable = [file for file, why in entries.items() if not why]
        files = [file for file in readable if not names.named_as_labels(file, given)] or readable
        for file in entries.keys() - files:
            skipped[file] = entries[file] or LABELS_REASON
        folders = _frame_folders(files) if cines else set()
        scans.update(
            file.parent if _is_picture(file) and file.parent in folders else file for file in files
        )
    ordered = {
        file: skipped[file] for file in sorted(skipped.keys() - scans, key=names.natural_key)
    }
    if not scans:
        raise no_scans_error(inputs, ordered)
    return sorted(scans, key=names.natural_key), ordered


def shown_paths(files: list[Path], inputs: list[Path]) -> list[Path]:
    """Each file's path under the folder that holds all `inputs`."""
    listed = set(files)
    tops = [path.parent if path in listed else path for path in map(absolute, inputs)]
    several_drives = len({top.anchor for top in tops}) > 1
    root = None if several_drives else os.path.commonpath(tops)
    return [file.relative_to(root or file.anchor) for file in files]


def name_cases(scans: list[Path], files: list[Path]) -> list[Case]:
    """Give each scan a name of its own, from its path among `shown_paths`."""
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


def with_prompts(case: Case, table: CaseTable | None, kind: str, frame: int) -> Case:
    """The case with its prompts, or with the problem that its rows have."""
    if table is None:
        return replace(case, prompts=(CasePrompt(frame=frame),))
    try:
        prompts = prompts_for(table, case.path, kind, frame)
        unclear = next(filter(None, map(unclear_frame_in, table.rows(case.path))), None)
    except InputError as error:
        return replace(case, problem=str(error))
    if unclear and _is_cine(case.path):
        return replace(case, problem=unclear)
    return replace(case, prompts=prompts)


def _is_picture(file: Path) -> bool:
    return names.suffix_of(file) in names.PICTURE_SUFFIXES + names.TIFF_SUFFIXES


def _frame_folders(files: list[Path]) -> set[Path]:
    """The folders whose pictures are stills, and so are the frames of one cine."""
    firsts = {file.parent: file for file in files[::-1] if _is_picture(file)}
    counts = Counter(file.parent for file in files if _is_picture(file))
    return {
        folder for folder, first in firsts.items() if counts[folder] > 1 and not _is_cine(first)
    }


def _is_cine(scan: Path) -> bool:
    """Whether a scan has frames. One that cannot be read may have, unless it is a picture."""
    try:
        return read(scan).is_cine
    except InputError:
        return names.suffix_of(scan) not in names.PICTURE_SUFFIXES
