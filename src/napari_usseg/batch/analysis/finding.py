"""Group the inputs of `analyse` into patients, and give them the prompts table's options."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from napari_usseg.base.errors import InputError
from napari_usseg.batch.analysis.patients import Patient, ScanOptions
from napari_usseg.batch.arguments import LABELS_REASON, absolute, no_scans_error
from napari_usseg.batch.runs.store import is_output_folder
from napari_usseg.batch.tables.case_table import CaseTable
from napari_usseg.batch.tables.columns import frame_in, spacing_in, unclear_frame_in
from napari_usseg.batch.tables.prompts import click_in
from napari_usseg.io import names
from napari_usseg.io.grouping import are_frames, patients_named, without_view
from napari_usseg.io.tables import Row


def find_patients(
    inputs: list[Path], out: Path, as_one: bool = False, trust_folders: bool = False
) -> tuple[list[Patient], dict[str, str]]:
    """The patients, and the reason for each loose file or subfolder that is not used.

    Each subfolder of an input is a patient, and so is each loose file. Loose files whose names
    differ only in the view belong together. With `as_one`, all inputs are of one patient.
    With either option, the names of a patient's files do not count against that.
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
        if as_one or trust_folders:
            patient = replace(patient, is_trusted=True)
        elif len(named := patients_named(patient.files)) > 1:
            problem = (
                f"Its paths name several patients, such as {named[0]} and {named[1]}. "
                "Give each a subfolder of the input."
            )
            patient = replace(patient, problem=problem)
        patients.append(patient)
    if not any(patient.files for patient in patients):
        raise no_scans_error(inputs, skipped)
    return patients, {file.relative_to(root).as_posix(): why for file, why in skipped.items()}


def with_table(patient: Patient, table: CaseTable) -> Patient:
    """The patient with its scans' options from the table, or with a problem if a row is bad."""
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
    """Its files, where each folder of frames stands for the pictures in it."""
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
