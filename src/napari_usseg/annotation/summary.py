"""Which views of an exam belong together, and its one row of results."""

from collections.abc import Sequence
from itertools import combinations, product
from typing import TypeAlias

from napari_usseg.annotation.reading import Reading
from napari_usseg.annotation.results import Results
from napari_usseg.measure.exam import biplane_summary, indexed
from napari_usseg.measure.tables import Row

VIEWS = ("4CH", "2CH")
Pair: TypeAlias = tuple[Reading | None, Reading | None]

_VALUES = (
    *("ef_pct", "edv_ml", "esv_ml", "sv_ml", "atrial_volume_ml", "mass_g"),
    *("strain_pct", "heart_rate_bpm"),
)
_NO_SCAN = "There is no scan."
_NO_CINE = "There is no cine. A still shows no beat."
_NOT_ANALYSED = "No scan has been analysed yet."


def main_results(reading: Reading) -> Results:
    """The results that stand for a reading, whichever structure is chosen."""
    return reading.results(reading.main_label)


def pairing_problem(first: Reading, second: Reading) -> str | None:
    """Why two scans cannot be the two views of one heart, or None."""
    one, other = first.source, second.source
    if one.is_same_scan(other):
        return "One cine cannot be both views. Choose a four- and a two-chamber view."
    if difference := one.identity_difference(other):
        return f"The DICOM headers say that the two views are of different {difference}."
    return None


def best_pair(scans: Sequence[Reading]) -> Pair:
    """The most confident usable four- and two-chamber views, from one study if there are such."""
    four, two = ([r for r in _usable(scans) if main_results(r).view == view] for view in VIEWS)
    fitting = (pair for pair in product(four, two) if not pairing_problem(*pair))
    return next(fitting, (next(iter(four), None), next(iter(two), None)))


def summary_row(
    scans: Sequence[Reading],
    pair: Pair,
    is_stated: bool,
    height_cm: float | None,
    weight_kg: float | None,
) -> Row:
    """See `Exam.summary`. `is_stated` says whether the user chose the `pair`."""
    analysed = [each for each in scans if each.kind or each.records]
    hearts = [each for each in analysed if main_results(each).kind == "heart"]
    if analysed and not any(not main_results(each).problem for each in hearts):
        others = [each for each in analysed if each not in hearts]
        if others:
            best = (_usable(others, None) or others)[0]
            results = main_results(best)
            row = {"method": results.kind} | results.summary | _trust([best])
            return row | {"problem": row.pop("problem")}
    values, used, biplane_problem = _heart_values(scans, hearts, pair, is_stated)
    row = {"method": values.get("method")} | {name: values.get(name) for name in _VALUES}
    row |= {"beats_used": sum(main_results(each).summary["beats_used"] for each in used)}
    row |= {"height_cm": height_cm, "weight_kg": weight_kg}
    if height_cm and weight_kg:
        row = indexed(row, height_cm, weight_kg)
    else:
        row = dict.fromkeys(indexed(row, 100, 100)) | row
    return row | _trust(used) | {"biplane_problem": biplane_problem, "problem": values["problem"]}


def _heart_values(
    scans: Sequence[Reading], hearts: list[Reading], pair: Pair, is_stated: bool
) -> tuple[Row, list[Reading], str | None]:
    """The values, the readings that they come from, and why they are not biplane."""
    usable, (four, two) = _usable(hearts), pair
    if not usable:
        return {"problem": _why_none(scans, hearts)}, [], None
    sources = [each.source for each in usable]
    if not is_stated and any(
        a.identity_difference(b) == "patients" for a, b in combinations(sources, 2)
    ):
        problem = (
            "The DICOM headers name more than one patient. Open one patient's scans at a time."
        )
        return {"problem": problem}, [], problem
    if four is None or two is None:
        missing = [name for name, each in zip(("four", "two"), pair, strict=True) if each is None]
        problem = f"No usable {'- or '.join(missing)}-chamber view was recognised."
    elif not (problem := pairing_problem(four, two) or ""):
        first, second = main_results(four), main_results(two)
        if first.heart is None or second.heart is None:
            problem = first.problem or second.problem or "Both views must be analysed as hearts."
        elif not (problem := (values := biplane_summary(first.heart, second.heart))["problem"]):
            rates = [rate for each in (first, second) if (rate := each.summary["heart_rate_bpm"])]
            rate = sum(rates) / len(rates) if rates else None
            return values | {"method": "biplane", "heart_rate_bpm": rate}, [four, two], None
    best = next(each for each in (*pair, *usable) if each in usable)
    assert best is not None
    results = main_results(best)
    return (
        results.summary | {"method": f"single plane {results.view or ''}".strip()},
        [best],
        problem,
    )


def _usable(readings: Sequence[Reading], kind: str | None = "heart") -> list[Reading]:
    """Those that give numbers, the most confident first."""
    found = [(each, main_results(each)) for each in readings if each.records]
    usable = [
        (r, results) for r, results in found if not results.problem and kind in (None, results.kind)
    ]
    return [each for each, results in sorted(usable, key=lambda item: -item[1].confidence)]


def _why_none(scans: Sequence[Reading], hearts: list[Reading]) -> str:
    if hearts:  # a view that was recognised says more than one that was not
        return str(main_results(max(hearts, key=lambda each: bool(each.records))).problem)
    if any(each.source.frame_count > 1 for each in scans):
        return _NOT_ANALYSED
    return _NO_CINE if scans else _NO_SCAN


def _trust(used: Sequence[Reading]) -> Row:
    return {
        "confidence": min((main_results(each).confidence for each in used), default=0.0),
        "frames_edited": sum(len({key.frame for key in each.corrections()}) for each in used),
    }
