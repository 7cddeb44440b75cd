"""Write the table and the review sheet of `segment`, `track` and `evaluate`."""

import statistics
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from napari_usseg.base.confidence import CHECK_BELOW
from napari_usseg.batch.runs.cohort import CaseReport, RunSummary
from napari_usseg.batch.runs.store import OutputFolder
from napari_usseg.batch.segmentation.cases import CORRECTED, Case, CaseResult
from napari_usseg.batch.segmentation.sheet import write_sheet
from napari_usseg.io.tables import write_table

TABLE, SHEET = "results.csv", "review.html"
SUMMARIES = {TABLE: True, SHEET: False}
"""Each summary, with whether a change to it may be a user's edit."""

_SCORES = {
    "dice": "Dice",
    "blind_dice": "Dice with the image ignored",
    "mean_distance_mm": "Mean distance in mm",
    "hausdorff_mm": "Hausdorff distance in mm",
}


def publish(
    cases: list[Case],
    reports: dict[str, CaseReport],
    skipped: dict[str, str],
    folder: OutputFolder,
    terms: str,
) -> RunSummary:
    """Write the table and the sheet, holding one result in memory at a time.

    `terms` are those of the chosen prior, if it has any.
    """

    def result_of(case: Case) -> CaseResult:
        return CaseResult(**folder.result(case))

    done = [case for case in cases if not reports[case.name].problem]
    failures = [(case.file, why) for case in cases if (why := reports[case.name].problem)]
    columns, confidences, corrected = dict.fromkeys(("file", "name")), {}, 0
    scores: dict[str, list[float]] = defaultdict(list)
    for case in done:
        result = result_of(case)
        confidences[case.name] = 1.0 if result.confidence is None else result.confidence
        corrected += any(row["method"] == CORRECTED for row in result.rows)
        for row in result.rows:
            columns |= dict.fromkeys(row)
        for title, values in _scores_of(result.rows).items():
            scores[title].append(statistics.fmean(values))

    def rows() -> Iterator[dict[str, Any]]:
        for case in cases:
            problem = reports[case.name].problem
            for row in [{"error": problem}] if problem else result_of(case).rows:
                yield {"file": case.file, "name": case.name, **row}

    doubted = sum(value < CHECK_BELOW for value in confidences.values())
    lines = [
        f"{len(done)} of {len(cases)} files done, {len(failures)} failed; "
        f"{doubted} with confidence under {CHECK_BELOW}.",
        *([f"{len(skipped)} other files were skipped."] if skipped else []),
        *([f"{corrected} follow masks that were corrected by hand."] if corrected else []),
        *(
            f"{title}: mean {statistics.fmean(values):.3f}, "
            f"median {statistics.median(values):.3f} over {len(values)} files."
            for title, values in scores.items()
        ),
        *([f"The prior's terms: {terms}"] if terms else []),
    ]
    ranked = sorted(done, key=lambda case: confidences[case.name])
    cards = ((case.file, result_of(case)) for case in ranked)
    remarks = [remark for report in reports.values() for remark in report.remarks]
    remarks += folder.publish(
        TABLE, lambda path: write_table(path, rows(), [*columns, "error"]), done
    )
    remarks += folder.publish(
        SHEET, lambda path: write_sheet(path, lines, failures, cards, skipped), done
    )
    if reused := sum(report.reused for report in reports.values()):
        remarks.append(f"{reused} were kept from an earlier run.")
    return RunSummary([*lines, *remarks], failures)


def _scores_of(rows: list[dict[str, Any]]) -> dict[str, list[float]]:
    """One file's scores by their title, which names the structure where there are several."""
    scores = defaultdict(list)
    for score, title in _SCORES.items():
        for row in rows:
            if row.get(score) is not None:
                name = row.get("structure")
                scores[f"{title}, {name}" if name else title].append(row[score])
    return scores
