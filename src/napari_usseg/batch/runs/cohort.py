"""Do the cases that an output folder still lacks. Nothing here depends on the command."""

import gc
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

from tqdm import tqdm

from napari_usseg.base.errors import InputError
from napari_usseg.batch.runs.scheduling import Workers
from napari_usseg.batch.runs.store import OutputFolder, StoredCase

_CRASHED = "It crashed the process that read it, or took all the memory."


@dataclass(frozen=True)
class CaseReport:
    """How a case went. `reused` says that an earlier run's result was kept."""

    problem: str | None = None
    reused: bool = False
    remarks: tuple[str, ...] = ()


@dataclass(frozen=True)
class RunSummary:
    """Lines that sum a run up, and the cause of each failure by file."""

    lines: list[str]
    failures: list[tuple[str, str]]


CaseWork: TypeAlias = Callable[[Any, OutputFolder], CaseReport]
"""Makes one case's result and saves it in the folder. It must be picklable."""


def run_cases(
    work: CaseWork,
    cases: Sequence[StoredCase],
    folder: OutputFolder,
    summaries: Mapping[str, bool],
    workers: Workers,
    unit: str,
) -> dict[str, CaseReport]:
    """Bring every case up to date, and report on each by name. One that fails stops no other.

    Call this, and publish the `summaries`, within `folder.locked()`. `unit` names a case on the
    progress bar.
    """
    to_do = folder.begin(cases, summaries)
    reports = {case.name: CaseReport(case.problem, reused=not case.problem) for case in cases}
    tqdm.monitor_interval = 0  # with the monitor's thread, workers could not be forked
    with tqdm(total=len(cases), initial=len(cases) - len(to_do), unit=unit) as progress:

        def record(case: StoredCase, report: CaseReport | None) -> None:
            reports[case.name] = report or CaseReport(_CRASHED)
            progress.update()

        workers.run(partial(_attempt, work, folder), to_do, record)
    return reports


def _attempt(work: CaseWork, folder: OutputFolder, case: StoredCase) -> CaseReport:
    gc.collect(1)  # the last case's cycles hold its frames
    try:
        folder.check_worker()
        return work(case, folder)
    except InputError as error:
        return CaseReport(str(error))
    except Exception as error:  # whatever one file does, the cohort goes on
        return CaseReport(f"{type(error).__name__}: {error}")
