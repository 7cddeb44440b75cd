"""Write the tables of `analyse`."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from napari_usseg.base.confidence import CHECK_BELOW
from napari_usseg.batch.analysis.patients import Patient
from napari_usseg.batch.runs.cohort import CaseReport, RunSummary
from napari_usseg.batch.runs.store import OutputFolder
from napari_usseg.io.tables import write_table

PATIENTS, OBSERVERS = "patients.csv", "observers.csv"
SUMMARIES = dict.fromkeys((PATIENTS, "scans.csv", "beats.csv", OBSERVERS), True)
"""Each table, with whether a change to it may be a user's edit."""
FINAL = "final"
"""The observer of the readings that count, whoever made them."""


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
    remark: Callable[[str], object],
) -> RunSummary:
    """Write the tables, holding one result in memory at a time. Unused scans go to `remark`."""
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
                remark(f"Not measured: {row['file']}: {row['problem']}")
            elif row["problem"]:
                remark(f"Skipped: {row['file']}: {row['problem']}")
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
        *(line for report in reports.values() for line in report.remarks),
    ]
    for name in SUMMARIES:
        lines += folder.publish(name, partial(write, name), done)
    if reused := sum(report.reused for report in reports.values()):
        lines.append(f"{reused} were kept from an earlier run.")
    return RunSummary(lines, failures)
