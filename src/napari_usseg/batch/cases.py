"""From the command's arguments to a list of cases, each with a name of its own."""

import json
import os
from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from napari_usseg.base.errors import InputError
from napari_usseg.batch.case_table import CaseTable
from napari_usseg.batch.columns import unclear_frame_in
from napari_usseg.batch.prompt_table import CasePrompt, prompts_for
from napari_usseg.io import names
from napari_usseg.io.reading import read

LABELS_REASON = "Its name or folder says that it holds labels."
CORRECTED = "corrected"
"""The `method` of a row that follows a mask corrected by hand."""


@dataclass(frozen=True)
class RunSettings:
    """What is the same for every case of a run."""

    command: str
    prior: str | None = None
    """A prior's file, or the name of a bundled one."""
    prior_digest: str | None = None
    method: str = "auto"
    mm_per_pixel: float | None = None
    label: int | None = None
    """The value to take from label files."""
    mask_format: str = "auto"
    structure: str = "auto"
    prompt: str = "auto"
    frame: int = 0
    phases: tuple[int, int] | None = None

    def by_option(self) -> dict[str, Any]:
        """The settings as the output folder records them."""
        values = asdict(self)
        return by_option(values.pop("command"), values)


@dataclass(frozen=True)
class Case:
    """One scan and what to do with it.

    `file` is its path as the table shows it, and `name` that of its outputs. `labels` is the file
    that starts a track or is the reference. A case with a `problem` is only listed.
    """

    file: str
    name: str
    path: Path
    prompts: tuple[CasePrompt, ...] = ()
    labels: Path | None = None
    problem: str | None = None

    @property
    def outlines_name(self) -> str:
        """The path of its outlines in the output folder."""
        return f"outlines/{self.name}.csv"

    def mask_name(self, mask_format: str, is_cine: bool) -> str:
        """The path of its mask in the output folder."""
        is_picture = names.suffix_of(self.path) in names.PICTURE_SUFFIXES and not is_cine
        if mask_format == "auto" and is_picture:
            return f"masks/{self.name}.png"
        return f"masks/{self.name}{'.tif' if mask_format == 'tiff' else '.nii.gz'}"

    def output_names(self) -> list[str]:
        """Its outlines, and its mask in every format."""
        masks = [f"masks/{self.name}{suffix}" for suffix in (".png", ".tif", ".nii.gz")]
        return [*masks, self.outlines_name]

    def input_files(self) -> list[Path]:
        """The files of the scan and of its labels."""
        scans = filter(None, (self.path, self.labels))
        return [part for scan in scans for part in names.parts_of(scan) if part.exists()]

    def parameters(self) -> dict[str, Any]:
        """What its result depends on besides those files and the settings."""
        return {"file": self.file, "prompts": list(map(asdict, self.prompts))}


@dataclass(frozen=True)
class CaseResult:
    """What a case gave: rows of the table, and a card for the sheet."""

    rows: list[dict[str, Any]]
    pictures: list[tuple[str, str]]
    """Captions and base64 JPEGs."""
    confidence: float | None


def by_option(command: str, settings: dict[str, Any]) -> dict[str, Any]:
    """Settings as plain JSON, by the name of their option. A prior counts by its contents."""
    values = json.loads(json.dumps(settings))
    values["prior"] = values.pop("prior_digest")
    return {"command": command} | {f"--{name.replace('_', '-')}": v for name, v in values.items()}


def frames_from_end(frames: Iterable[int], count: int) -> list[int]:
    """The frames of a cine of `count`, where negative ones count from its end."""
    return [frame + count * (frame < 0) for frame in frames]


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
        reasons = "".join(f"\nSkipped: {file}: {why}" for file, why in ordered.items())
        raise InputError(f"There are no scans in {', '.join(map(str, inputs))}.{reasons}")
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


def absolute(path: Path) -> Path:
    """The full path, without following a link: cohorts are often folders of named links."""
    return Path(os.path.abspath(path))  # noqa: PTH100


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
