"""From the inputs of `analyse` to its patients. Two patients' scans never share one."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from napari_usseg.base.errors import InputError
from napari_usseg.base.ranges import check_number
from napari_usseg.base.types import Spacing
from napari_usseg.batch.case_table import CaseTable
from napari_usseg.batch.cases import LABELS_REASON, absolute, by_option
from napari_usseg.batch.columns import frame_in, spacing_in, unclear_frame_in
from napari_usseg.batch.prompt_table import click_in
from napari_usseg.batch.store import OutputFolder, is_output_folder
from napari_usseg.io import names
from napari_usseg.io.grouping import are_frames, patients_named, without_view
from napari_usseg.io.tables import Row

LABELS = "labels"
"""The extra output of `--save-labels`."""


@dataclass(frozen=True)
class AnalysisSettings:
    """What is the same for every patient of a run."""

    prior: str | None
    prior_digest: str | None
    mm_per_pixel: float | None
    frame_rate: float | None
    phases: tuple[int, int] | None
    click: tuple[float, float] | None
    baseline: tuple[float, float] | None
    release: float | None

    def folder(self, path: Path, overwrite: bool = False, labels: bool = False) -> OutputFolder:
        """The output folder of a run with these settings."""
        settings, extras = by_option("analyse", asdict(self)), (LABELS,) if labels else ()
        return OutputFolder(path, settings, overwrite, extras=extras, keeps_edits=True)


@dataclass(frozen=True)
class ScanOptions:
    """What a row of the prompts table says of one scan. A `click` makes it a vessel."""

    click: tuple[float, ...] | None = None
    frame: int | None = None
    spacing: float | Spacing | None = None
    frame_rate: float | None = None
    phases: tuple[int, int] | None = None
    height_cm: float | None = None
    weight_kg: float | None = None


@dataclass(frozen=True)
class Patient:
    """One exam to analyse. One with a `problem` is only listed.

    Attributes
    ----------
    name : str
        Of its row and its outputs.
    root : Path
        The folder under which `paths`, `files` and `options` name things.
    paths : tuple of str
        What is opened: its folder, or its loose files.
    files : tuple of str
        Every scan file among them.
    options : dict
        The `ScanOptions` of the files that the prompts table names.
    """

    name: str
    root: Path
    paths: tuple[str, ...]
    files: tuple[str, ...]
    options: dict[str, ScanOptions] = field(default_factory=dict)
    problem: str | None = None

    @classmethod
    def from_json(cls, content: dict[str, Any], root: Path) -> "Patient":
        """The inverse of `to_json`."""
        options = {file: ScanOptions(**each) for file, each in content["options"].items()}
        paths, files = tuple(content["paths"]), tuple(content["files"])
        return cls(content["name"], root, paths, files, options, content["problem"])

    def to_json(self) -> dict[str, Any]:
        """All but the root."""
        return {name: value for name, value in asdict(self).items() if name != "root"}

    @property
    def exam_name(self) -> str:
        """The path of its exam in the output folder."""
        return f"exams/{self.name}.usstudy"

    @property
    def report_name(self) -> str:
        """The path of its report in the output folder."""
        return f"reports/{self.name}.html"

    def shown(self, path: Path) -> str:
        """A file's path as the tables give it."""
        return absolute(path).relative_to(self.root).as_posix()

    def labels_name(self, scan: str) -> str:
        """The path in the output folder of the label image of a file, or of a folder of frames."""
        stems = Counter(_stem(file).casefold() for file in self.files)
        stem = _stem(scan) if stems[_stem(scan).casefold()] < 2 else scan
        return f"labels/{self.name if scan == '.' else stem}.nii.gz"

    def output_names(self) -> list[str]:
        """Its exam and report, and the label image of all that may be a scan."""
        pictures = (file for file in self.files if file.lower().endswith(names.PICTURE_SUFFIXES))
        folders = {Path(file).parent.as_posix() for file in pictures} if self._is_folder else set()
        scans = [file for file in self.files if not file.lower().endswith(names.PICTURE_SUFFIXES)]
        return [
            self.exam_name,
            self.report_name,
            *map(self.labels_name, [*scans, *sorted(folders)]),
        ]

    def input_files(self) -> list[Path]:
        """The files of its scans."""
        parts = (part for file in self.files for part in names.parts_of(self.root / file))
        return [part for part in parts if part.exists()]

    def parameters(self) -> dict[str, Any]:
        """What its result depends on besides those files and the settings."""
        return {"files": self.files, "options": self.to_json()["options"]}

    @property
    def _is_folder(self) -> bool:
        return self.paths != self.files


def find_patients(
    inputs: list[Path], out: Path, as_one: bool = False
) -> tuple[list[Patient], dict[str, str]]:
    """The patients, and the reason for each loose file or subfolder that is not used.

    Each subfolder of an input is a patient, and so is each loose file. Loose files whose names
    differ only in the view belong together. With `as_one`, all inputs are of one patient.
    """
    given = list(dict.fromkeys(map(absolute, inputs)))
    for path in given:
        if not path.exists():
            raise InputError(f"{path} does not exist.")
        if path.is_relative_to(out):
            raise InputError(f"{path} lies in the output folder; choose another --out.")
    if len({path.anchor for path in given}) > 1:
        raise InputError("The inputs lie on several drives; give each drive a run of its own.")
    root = Path(os.path.commonpath([path if path.is_dir() else path.parent for path in given]))
    skipped: dict[Path, str] = {}
    groups = {root: given} if as_one else _groups(given, out, skipped)
    patients, taken = [], set[str]()
    for place in sorted(groups, key=names.natural_key):
        name = place.relative_to(root).as_posix() if place != root else root.name or "patient"
        while name.casefold() in taken:  # Windows and macOS ignore case
            name += "_"
        taken.add(name.casefold())
        patient = _patient(name, root, groups[place], out)
        if not as_one and len(named := patients_named(patient.files)) > 1:
            problem = (
                f"Its paths name several patients, such as {named[0]} and {named[1]}. "
                "Give each a subfolder of the input."
            )
            patient = replace(patient, problem=problem)
        patients.append(patient)
    if not any(patient.files for patient in patients):
        reasons = "".join(f"\nSkipped: {file}: {why}" for file, why in skipped.items())
        raise InputError(f"There are no scans in {', '.join(map(str, inputs))}.{reasons}")
    return patients, {file.relative_to(root).as_posix(): why for file, why in skipped.items()}


def check_frame_rate(rate: float | None) -> None:
    """Refuse frames per second that no scanner records."""
    if rate is not None:
        check_number(rate, 0.1, 10_000, "frame rate, in frames per second,")


def with_table(patient: Patient, table: CaseTable) -> Patient:
    """The patient with the options that the table gives its scans, or with the rows' problem."""
    try:
        options = {
            file: _options_in(rows)
            for file in scan_names(patient)
            if (rows := table.rows(patient.root / file))
        }
    except InputError as error:
        return replace(patient, problem=patient.problem or str(error))
    return replace(patient, options=options)


def scan_names(patient: Patient) -> list[str]:
    """Its files, with a folder of frames in place of those."""
    by_folder: dict[Path, list[str]] = {}
    for file in patient.files:
        by_folder.setdefault(Path(file).parent, []).append(file)
    return [
        name
        for folder, files in by_folder.items()
        for name in ([folder.as_posix()] if are_frames(list(map(Path, files))) else files)
    ]


def _groups(given: list[Path], out: Path, skipped: dict[Path, str]) -> dict[Path, list[Path]]:
    """Each patient's folder or files, by the path that names the patient."""
    groups: dict[Path, list[Path]] = {}
    loose = [path for path in given if not path.is_dir()]
    for folder in (path for path in given if path.is_dir()):
        files, inner = names.scan_files(folder), list(_subfolders(folder, out, skipped))
        skipped |= names.skipped_files(folder)
        if not inner and are_frames(files):
            inner, files = [folder], []
        groups |= {each: [each] for each in inner}
        loose += files
    scans = [file for file in loose if not names.has_label_ending(file)]
    skipped |= dict.fromkeys(set(loose).difference(scans), LABELS_REASON)
    by_name: dict[Path, list[Path]] = {}
    for file in dict.fromkeys(scans):
        by_name.setdefault(file.parent / without_view(names.stem_of(file)), []).append(file)
    for place, files in by_name.items():
        stems = {names.stem_of(file).casefold() for file in files}
        has_no_view = place.name.casefold() in stems and len(files) > 1
        if place in groups or len(stems) < len(files) or has_no_view:
            groups |= {file: [file] for file in files}  # `a.dcm` and `a.avi` may be anybody's
        else:
            groups[place] = files
    return groups


def _subfolders(folder: Path, out: Path, skipped: dict[Path, str]) -> Iterator[Path]:
    for entry in folder.iterdir():
        if not entry.is_dir() or entry.name.startswith(".") or entry == out:
            continue
        if is_output_folder(entry):
            skipped[entry] = "It holds the results of another run."
        elif names.is_label_folder(entry.name):
            skipped[entry] = LABELS_REASON
        elif not out.is_relative_to(entry) or any(_scan_files([entry], out)):
            yield entry


def _scan_files(paths: Iterable[Path], out: Path) -> Iterator[Path]:
    for path in paths:
        for file in names.scan_files(path, deep=True) if path.is_dir() else [path]:
            if not file.is_relative_to(out) and (
                file == path or not names.named_as_labels(file, path)
            ):
                yield file


def _patient(name: str, root: Path, paths: list[Path], out: Path) -> Patient:
    def shown(files: Iterable[Path]) -> tuple[str, ...]:
        return tuple(file.relative_to(root).as_posix() for file in files)

    try:
        patient = Patient(name, root, shown(paths), shown(_scan_files(paths, out)))
    except OSError as error:
        return Patient(name, root, shown(paths), (), problem=f"It cannot be read: {error}")
    return patient if patient.files else replace(patient, problem="Its folder holds no scan.")


def _options_in(rows: list[Row]) -> ScanOptions:
    row = rows[0]
    if len(rows) > 1:
        raise InputError(f"{rows[1].place} is a second row for one scan; remove one.")
    click, stated = click_in(row) or None, [row.has(name) for name in ("ed_frame", "es_frame")]
    if click and (unclear := unclear_frame_in(row)):
        raise InputError(unclear)
    if any(stated) != all(stated):
        raise InputError(f"{row.place} needs both ed_frame and es_frame, or neither.")
    phases = row.whole_number("ed_frame", 0), row.whole_number("es_frame", 0)
    return ScanOptions(
        click,
        frame_in(row),
        spacing_in(row),
        row.number("frame_rate"),
        phases if all(stated) else None,
        row.number("height_cm"),
        row.number("weight_kg"),
    )


def _stem(file: str) -> str:
    return file[: len(file) - len(names.suffix_of(Path(file)))]
