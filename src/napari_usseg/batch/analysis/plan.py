"""The record of a run's settings and patients, from which a review finds the scans again."""

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path

from napari_usseg.base.errors import InputError
from napari_usseg.base.files import write_bytes
from napari_usseg.batch.analysis.patients import AnalysisSettings, Patient
from napari_usseg.batch.arguments import absolute
from napari_usseg.batch.runs.cohort import CaseReport
from napari_usseg.batch.runs.store import HIDDEN, OutputFolder

_PLAN = f"{HIDDEN}/patients.plan"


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
        raise InputError(
            f"The record of the run in {out} is damaged; run the command again."
        ) from None
