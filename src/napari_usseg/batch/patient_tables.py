"""The tables of `analyse`, and the plan from which a review finds its patients again."""

import json
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from napari_usseg.base.errors import InputError
from napari_usseg.base.files import write_bytes
from napari_usseg.batch.cases import absolute
from napari_usseg.batch.cohort import CaseReport
from napari_usseg.batch.patients import AnalysisSettings, Patient
from napari_usseg.batch.store import NOTES, OutputFolder
from napari_usseg.batch.summary import RunSummary
from napari_usseg.io.tables import write_table
from napari_usseg.workflow.confidence import CHECK_BELOW

PATIENTS, OBSERVERS = "patients.csv", "observers.csv"
SUMMARIES = dict.fromkeys((PATIENTS, "scans.csv", "beats.csv", OBSERVERS), True)
"""Each table, with whether a change to it may be a user's edit."""
FINAL = "final"
"""The observer of the readings that count, whoever made them."""

_PLAN = f"{NOTES}/patients.plan"


@dataclass(frozen=True)
class PatientResult:
    """A patient's rows of each table, and the scan files that could not be used."""

    summary: dict[str, Any]
    scans: list[dict[str, Any]]
    beats: list[dict[str, Any]]
    observers: list[dict[str, Any]]
    unread: list[str]

    def rows(self) -> dict[str, list[dict[str, Any]]]:
        """By the table's name."""
        tables = [self.summary], self.scans, self.beats, self.observers
        return dict(zip(SUMMARIES, tables, strict=True))


def publish_patients(
    patients: list[Patient],
    reports: Mapping[str, CaseReport],
    folder: OutputFolder,
    note: Callable[[str], object],
) -> RunSummary:
    """Write the tables, holding one result in memory at a time. `note` hears of unused scans."""
    done = [patient for patient in patients if not reports[patient.name].problem]
    failures = [(each.name, why) for each in patients if (why := reports[each.name].problem)]
    columns: dict[str, dict[str, Any]] = {name: {"patient": None} for name in SUMMARIES}
    measured = doubted = reviewed = 0
    for patient in done:
        result = PatientResult(**folder.result(patient))
        for name, rows in result.rows().items():
            for row in rows:
                columns[name] |= row
        summary = result.summary
        measured += not summary["problem"]
        doubted += not summary["problem"] and summary["confidence"] < CHECK_BELOW
        reviewed += summary["reviewed"]
        for row in result.scans:
            if row["problem"] and (row["file"] in result.unread or "analysis" in row):
                note(f"Not measured: {row['file']}: {row['problem']}")
            elif row["problem"]:
                note(f"Skipped: {row['file']}: {row['problem']}")
    if not done:
        columns[PATIENTS]["ef_pct"] = None

    def write(name: str, path: Path) -> None:
        def rows() -> Iterator[dict[str, Any]]:
            for patient in patients:
                if not (problem := reports[patient.name].problem):
                    own = PatientResult(**folder.result(patient)).rows()[name]
                    yield from ({"patient": patient.name} | row for row in own)
                elif name == PATIENTS:
                    yield {"patient": patient.name, "problem": problem}

        write_table(path, rows(), [*(c for c in columns[name] if c != "problem"), "problem"])

    lines = [
        f"{measured} of {len(patients)} patients measured, {doubted} with confidence under "
        f"{CHECK_BELOW}; {len(done) - measured} have a problem, and {len(failures)} failed.",
        *([f"{reviewed} follow exams that were reviewed."] if reviewed else []),
        *(remark for report in reports.values() for remark in report.remarks),
    ]
    for name in SUMMARIES:
        lines += folder.publish(name, partial(write, name), done)
    if reused := sum(report.reused for report in reports.values()):
        lines.append(f"{reused} were kept from an earlier run.")
    return RunSummary(lines, failures)


def write_plan(
    folder: OutputFolder,
    settings: AnalysisSettings,
    patients: list[Patient],
    reports: Mapping[str, CaseReport],
) -> None:
    """Record where each patient's scans are, since an exam holds no paths."""
    roots = [str(patients[0].root)]
    with suppress(ValueError):  # on another drive
        roots.insert(0, os.path.relpath(roots[0], folder.path))
    listed = [replace(each, problem=reports[each.name].problem).to_json() for each in patients]
    plan = {"roots": roots, "settings": asdict(settings), "patients": listed}
    write_bytes(folder.path / _PLAN, json.dumps(plan).encode())


def has_plan(out: Path) -> bool:
    """Whether `analyse` has finished a run in this folder."""
    return (out / _PLAN).is_file()


def read_plan(out: Path) -> tuple[AnalysisSettings, list[Patient]]:
    """The last run's settings and patients. Those that failed have their `problem`."""
    if not has_plan(out):
        raise InputError(f"{out} is not the output folder of a finished `napari-usseg analyse`.")
    try:
        plan = json.loads((out / _PLAN).read_bytes())
        first = next(file for each in plan["patients"] for file in each["files"])
        # The results may have moved together with the scans, or alone.
        roots = [absolute(out / root) for root in plan["roots"]]
        root = next((each for each in roots if (each / first).exists()), roots[-1])
        patients = [Patient.from_json(each, root) for each in plan["patients"]]
        return AnalysisSettings(**plan["settings"]), patients
    except (ValueError, TypeError, KeyError, StopIteration):
        raise InputError(f"The notes in {out} are damaged; run the command again.") from None
