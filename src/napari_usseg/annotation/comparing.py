"""How two readings of one scan differ, in their outlines and in their numbers."""

from dataclasses import dataclass

import numpy as np

from napari_usseg.annotation.reading import Reading
from napari_usseg.annotation.summary import main_results
from napari_usseg.base.errors import InputError
from napari_usseg.base.steps import Step, Steps, finish
from napari_usseg.measure.agreement import compare
from napari_usseg.measure.tables import Row


@dataclass(frozen=True)
class Comparison:
    """Two tables.

    Attributes
    ----------
    overlap : list of rows
        For each structure that both outlined: its name, the number of shared `frames`, and the
        means over them of Dice overlap, mean border distance and Hausdorff distance.
    differences : list of rows
        For each `measurement` of the summaries: `first`, `second`, and the `difference`, second
        less first, which is None unless both have the number.
    """

    overlap: list[Row]
    differences: list[Row]


def compare_readings(first: Reading, second: Reading) -> Comparison:
    """Compare two readings of one scan. Frames on which either is lost do not count."""
    return finish(compare_steps(first, second))


def compare_steps(first: Reading, second: Reading) -> Steps[Comparison]:
    """`compare_readings` of both as they are now, as steps that any thread may run."""
    if not first.source.is_same_scan(second.source):
        raise InputError("Only readings of the same scan can be compared.")
    return _steps(_copy(first), _copy(second))


def _copy(reading: Reading) -> Reading:
    copy = Reading(reading.source)
    copy.adopt(reading.records, reading.state)
    return copy


def _steps(first: Reading, second: Reading) -> Steps[Comparison]:
    shared = sorted(key for key in first.records if not (first[key].lost or second[key].lost))
    scores: dict[int, list[dict[str, float]]] = {}
    for done, key in enumerate(shared):
        yield Step("Comparing", done / len(shared))
        if (theirs := second.region(*key)) and (ours := first.region(*key)):
            spacing = first.source.scale_at(ours.vertices)
            scores.setdefault(key.label, []).append(compare(ours, theirs, spacing))
    overlap = [
        {"structure": first.structure(label).name, "frames": len(rows)}
        | {name: float(np.mean([row[name] for row in rows if name in row])) for name in rows[0]}
        for label, rows in scores.items()
    ]
    one, other = main_results(first).summary, second.results(first.main_label).summary
    differences = []
    for name in one | other:
        a, b = one.get(name), other.get(name)
        if not name.endswith("problem") and (a, b) != (None, None):
            difference = None if a is None or b is None else b - a
            differences.append(
                {"measurement": name, "first": a, "second": b, "difference": difference}
            )
    return Comparison(overlap, differences)
