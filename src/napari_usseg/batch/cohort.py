"""Run a command over its cases, then write the table and the sheet."""

import statistics
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from tqdm import tqdm

from napari_usseg.base.errors import InputError
from napari_usseg.batch.cases import Case
from napari_usseg.batch.scheduling import run_locally, run_on_cluster
from napari_usseg.batch.sheet import CHECK_BELOW, write_sheet
from napari_usseg.batch.store import SHEET, TABLE, Store
from napari_usseg.io.tables import write_table

_SCORES = {
    "dice": "Dice",
    "blind_dice": "Dice with the image ignored",
    "mean_distance_mm": "Mean distance in mm",
    "hausdorff_mm": "Hausdorff distance in mm",
}


@dataclass(frozen=True)
class Outcome:
    """Lines that sum the run up, and the cause of each failure by file."""

    summary: list[str]
    failures: list[tuple[str, str]]
    reused: int


def run_cohort(
    cases: list[Case], store: Store, workers: int | None = None, scheduler: str | None = None
) -> Outcome:
    """Do the cases that the store does not hold yet. A case that fails does not stop the others."""
    problems = {case.name: case.problem for case in cases if case.problem}
    states = {case.name: store.state(case) for case in cases if not case.problem}
    in_the_way = [name for name, state in states.items() if state == "in the way"]
    if in_the_way := in_the_way or store.summaries_in_the_way(cases):
        more = f" and {len(in_the_way) - 3} more" if len(in_the_way) > 3 else ""
        raise InputError(
            f"{store.folder} holds results that were edited, or made from other files, prompts or "
            f"settings ({', '.join(in_the_way[:3])}{more}). "
            "Choose another --out, or replace them with --overwrite."
        )
    to_do = [case for case in cases if states.get(case.name) == "to do"]
    store.prepare()
    with tqdm(total=len(cases), initial=len(cases) - len(to_do), unit="file") as progress:

        def report(case: Case, problem: str | None) -> None:
            if problem:
                problems[case.name] = problem
            progress.update()

        if scheduler is None:
            run_locally(partial(_do, store), to_do, report, workers)
        else:
            run_on_cluster(partial(_do, store), to_do, report, scheduler)
    failures = [(case.file, problems[case.name]) for case in cases if case.name in problems]
    return Outcome(_publish(cases, problems, failures, store), failures, len(states) - len(to_do))


def _do(store: Store, case: Case) -> str | None:
    # Imported in the worker, so that the command's own process starts quickly.
    from napari_usseg.batch.work import do_case

    try:
        do_case(case, store)
    except InputError as error:
        return str(error)
    except Exception as error:  # whatever one file does, the cohort goes on
        return f"{type(error).__name__}: {error}"
    return None


def _publish(
    cases: list[Case], problems: dict[str, str], failures: list[tuple[str, str]], store: Store
) -> list[str]:
    """Write the table and the sheet, holding one result at a time, and return the summary."""
    done = [case for case in cases if case.name not in problems]
    columns, confidences = dict.fromkeys(("file", "name")), {}
    scores: dict[str, list[float]] = {score: [] for score in _SCORES}
    for case in done:
        result = store.result(case)
        confidences[case.name] = result.confidence
        for row in result.rows:
            columns |= dict.fromkeys(row)
        for score, values in scores.items():
            if given := [row[score] for row in result.rows if row.get(score) is not None]:
                values.append(statistics.fmean(given))

    def rows() -> Iterator[dict[str, Any]]:
        for case in cases:
            problem = problems.get(case.name)
            for row in [{"error": problem}] if problem else store.result(case).rows:
                yield {"file": case.file, "name": case.name, **row}

    doubted = sum(value is not None and value < CHECK_BELOW for value in confidences.values())
    summary = [
        f"{len(done)} of {len(cases)} files done, {len(failures)} failed; "
        f"{doubted} with confidence under {CHECK_BELOW}.",
        *(
            f"{_SCORES[score]}: mean {statistics.fmean(values):.3f}, "
            f"median {statistics.median(values):.3f} over {len(values)} files."
            for score, values in scores.items()
            if values
        ),
    ]
    ranked = sorted(done, key=lambda case: confidences[case.name] or 0.0)
    cards = ((case.file, store.result(case)) for case in ranked)
    store.publish(TABLE, lambda path: write_table(path, rows(), [*columns, "error"]), done)
    store.publish(SHEET, lambda path: write_sheet(path, summary, failures, cards), done)
    return summary
