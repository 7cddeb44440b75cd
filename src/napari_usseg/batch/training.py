"""The `train` command."""

import sys
from pathlib import Path
from typing import Any

from tqdm import tqdm

from napari_usseg.base.checks import check_spacing
from napari_usseg.base.errors import InputError
from napari_usseg.base.steps import Result, Step, Steps, finish
from napari_usseg.batch.priors import open_prior, prior_source
from napari_usseg.batch.tables.case_table import CaseTable
from napari_usseg.batch.tables.columns import spacing_in
from napari_usseg.io import names
from napari_usseg.io.pairing import find_pairs
from napari_usseg.io.scan import Scan
from napari_usseg.io.training_sets import TrainingSet, training_set_steps
from napari_usseg.prior.model import Prior
from napari_usseg.prior.training import train_steps

_GROUP_COLUMNS = ("group", "patient", "patient_id", "subject", "subject_id")


def train_from_folder(
    folder: Path,
    out: Path,
    labels: Path | None,
    label: int | None,
    structures: str | None,
    cases: Path | None,
    mm_per_pixel: float | None,
    start: str | None,
    folds: int,
    overwrite: bool,
) -> tuple[str, list[str]]:
    """Train and save a prior. Return its report, and a sentence for each file left out."""
    if out.is_dir():
        raise InputError(f"{out} is a folder; --out is the .usprior file to write.")
    if out.exists() and not overwrite:
        raise InputError(f"{out} exists. Choose another --out, or replace it with --overwrite.")
    check_spacing(mm_per_pixel)
    source = None if start == "scratch" else prior_source(start)
    values = None if structures is None else _parsed_structures(structures)
    found = _with_progress(training_set_steps(folder, labels, label=label, structures=values))
    for file, reason in _skipped(folder, labels, cases).items():
        tqdm.write(f"Skipped: {file}: {reason}", sys.stderr)
    table = None if cases is None else CaseTable(cases, sorted(set(found.files)))
    for remark in table.unmatched_notes() if table else ():
        tqdm.write(remark, sys.stderr)
    _describe(found, table, mm_per_pixel)
    out.parent.mkdir(parents=True, exist_ok=True)

    def save(prior: Prior) -> None:
        prior.save(out)
        if folds:
            tqdm.write(f"{out} is ready to use. Ctrl+C now stops only its cross-validation.")

    options: dict[str, Any] = {"names": found.names, "groups": found.groups, "folds": folds}
    options |= {"structures": values, "sequences": found.sequences}
    options["start"] = open_prior(source) if source else start
    steps = train_steps(found.masks, found.images, found.spacings, on_trained=save, **options)
    prior = _with_progress(steps)
    return "" if prior.report is None else prior.report.summary(), found.problems


def _parsed_structures(option: str) -> dict[str, int]:
    """The label values in `cavity=1,myocardium=2`, by name."""
    values: dict[str, int] = {}
    for part in filter(str.strip, option.split(",")):
        name, _, value = map(str.strip, part.partition("="))
        if not name or not value.isdecimal():
            raise InputError(f"--structures takes pairs such as cavity=1,atrium=3, not {part!r}.")
        if name in values:
            raise InputError(f"--structures names {name} twice.")
        values[name] = int(value)
    return values


def _skipped(folder: Path, labels: Path | None, cases: Path | None) -> dict[Path, str]:
    """The files under the folders that are neither a label nor its image, each with the reason."""
    used = {cases and cases.absolute()}
    used.update(file for pair in find_pairs(folder, labels) for file in (pair.image, pair.labels))
    reasons: dict[Path, str] = {}
    for root in filter(None, (folder, labels)):
        reasons |= dict.fromkeys(names.scan_files(root, deep=True), "It is in no labelled pair.")
        reasons |= names.skipped_files(root, deep=True)
    return {file: reason for file, reason in reasons.items() if file.absolute() not in used}


def _describe(found: TrainingSet, table: CaseTable | None, mm_per_pixel: float | None) -> None:
    """Take each entry's patient and scale from the table, or the scale from the option."""
    for index, (file, own) in enumerate(zip(found.files, found.spacings, strict=True)):
        rows = table.rows(file) if table else []
        groups = {next(filter(None, map(row.text, _GROUP_COLUMNS)), None) for row in rows} - {None}
        scales = set(map(spacing_in, rows)) - {None}
        if len(groups) > 1 or len(scales) > 1:
            raise InputError(f"{rows[-1].place} gives {file.name} a second group or scale.")
        found.groups[index] = next(iter(groups), None) or found.groups[index]
        given = next(iter(scales), None if check_spacing(own) else mm_per_pixel)
        try:
            scan = Scan(found.masks[index], spacing=own)
            found.spacings[index] = scan.checked_spacing(given) or own
        except InputError as error:
            raise InputError(f"{file.name}: {error}") from None


def _with_progress(steps: Steps[Result]) -> Result:
    with tqdm(total=1.0, bar_format="{l_bar}{bar}| {elapsed}<{remaining}", miniters=0) as bar:

        def show(step: Step) -> None:
            bar.set_description(step.label, refresh=False)
            bar.update(min(step.fraction, 1.0) - bar.n)

        result = finish(steps, show)
        show(Step("Done", 1.0))
    return result
