"""Which views of an exam belong together, and its one row of results."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations, product
from typing import NamedTuple

from napari_usseg.annotation.reading import Reading
from napari_usseg.annotation.results import Results, confidence_of
from napari_usseg.base.checks import check_spacing
from napari_usseg.base.errors import InputError
from napari_usseg.measure.exam import biplane_summary, indexed
from napari_usseg.measure.heart import measure_heart
from napari_usseg.measure.heart_outlines import HeartOutlines
from napari_usseg.measure.tables import Row

VIEWS = ("4CH", "2CH")
SAME_PATIENT = "same_patient"
"""In a reading's settings: the user has said that its scan is of the exam's patient."""

_VALUES = (
    *("ef_pct", "edv_ml", "esv_ml", "sv_ml", "atrial_volume_ml", "mass_g"),
    *("strain_pct", "heart_rate_bpm"),
)
_NO_SCAN = "There is no scan."
_NO_CINE = "There is no cine, and a still shows no beat."
_NOT_ANALYSED = "No scan has been analysed yet."
_TWO_PATIENTS = "The headers or paths name more than one patient. Open one patient at a time."
_TWO_NAMES = (
    "The scans' names may be those of different patients. If they are one patient's, pair two "
    "views, or give the command --trust-folders."
)
_TWO_FOLDERS = (
    "Several folders each hold both views, so they may be of several patients or visits. "
    "Open one folder, or pair two views."
)


class Plane(NamedTuple):
    """One view: the reading of a cine, or those of its ED and ES stills, with their results."""

    readings: tuple[Reading, ...]
    results: Results

    @classmethod
    def of(cls, readings: Sequence[Reading], view: str | None = None) -> "Plane":
        """`view` names that of two stills."""
        if len(readings) == 1:
            return cls(tuple(readings), main_results(readings[0]))
        try:
            return cls(tuple(readings), _stills_results(readings, view))
        except InputError as error:
            return cls(tuple(readings), Results("heart", {"problem": str(error)}))


def main_results(reading: Reading) -> Results:
    """The results that stand for a reading, whichever structure is chosen."""
    return reading.results(reading.main_label)


def pairing_problem(readings: Sequence[Reading]) -> str | None:
    """Why these scans cannot together be the two views of one heart, or None."""
    for one, other in combinations([each.source for each in readings], 2):
        if one.is_same_scan(other):
            return "One scan cannot be both views, or both phases. Choose different scans."
        if difference := one.identity_difference(other):
            return f"The headers or paths say that the views are of different {difference}."
    return None


def best_pair(scans: Sequence[Reading]) -> tuple[Plane | None, Plane | None]:
    """The most confident usable four- and two-chamber views, if possible filed together."""
    hearts = [plane for plane in _usable(scans) if plane.results.kind == "heart"]
    four, two = ([plane for plane in hearts if plane.results.view == view] for view in VIEWS)
    fitting = (
        (a, b) for a, b in product(four, two) if not pairing_problem(a.readings + b.readings)
    )
    return min(
        fitting,
        key=lambda pair: pair[0].readings[0].source.is_filed_apart(pair[1].readings[0].source),
        default=(next(iter(four), None), next(iter(two), None)),
    )


def summary_row(
    scans: Sequence[Reading],
    stated: Sequence[Plane] | None,
    height_cm: float | None,
    weight_kg: float | None,
) -> Row:
    """See `Exam.summary`. `stated` holds the two views, if the user paired them."""
    return _summarised(scans, stated, height_cm, weight_kg)[0]


def counted_readings(
    scans: Sequence[Reading], paired: Sequence[Sequence[Reading]]
) -> list[Reading]:
    """The readings that an exam's numbers come from, given its `scans` and `paired`."""
    row, used = _summarised(scans, list(map(Plane.of, paired, VIEWS)), None, None)
    return [] if row["problem"] else [reading for plane in used for reading in plane.readings]


def _summarised(
    scans: Sequence[Reading],
    stated: Sequence[Plane] | None,
    height_cm: float | None,
    weight_kg: float | None,
) -> tuple[Row, list[Plane]]:
    analysed = [each for each in scans if each.kind or each.records]
    hearts = [each for each in analysed if main_results(each).kind == "heart"]
    others = [each for each in analysed if each not in hearts]
    if others and not stated and not any(each.records for each in hearts):
        best = next(iter(_usable(others)), Plane.of(others[:1]))
        row = {"method": best.results.kind} | best.results.summary | _trust([best])
        row["problem"] = row.pop("problem")  # last, as for a heart
        return row, [best]
    usable = [
        plane for plane in stated or () if plane.results.heart and not plane.results.problem
    ] + _usable(hearts)
    pairs = combinations([plane.readings[0].source for plane in usable], 2)
    values: Row
    used: list[Plane]
    if not usable:
        values = {"problem": stated[0].results.problem if stated else _why_none(scans, hearts)}
        used = []
    elif not stated and any(a.identity_difference(b) == "patients" for a, b in pairs):
        values, used = {"problem": _TWO_PATIENTS}, []
    elif not stated and _has_second_pair(hearts):
        values, used = {"problem": _TWO_FOLDERS}, []
    elif not stated and _has_two_names(usable):
        values, used = {"problem": _TWO_NAMES}, []
    else:
        values, used = _heart_values(usable, *(stated or best_pair(hearts)))
    row = {name: values.get(name) for name in ("method", *_VALUES)}
    row |= {"beats_used": sum(plane.results.summary["beats_used"] for plane in used)}
    row |= {"height_cm": height_cm, "weight_kg": weight_kg}
    if height_cm and weight_kg:
        row = indexed(row, height_cm, weight_kg)
    else:
        row = dict.fromkeys(indexed(row, 100, 100)) | row
    problems = {name: values.get(name) for name in ("atrial_problem", "biplane_problem", "problem")}
    return row | _trust(used) | problems, used


def _has_two_names(planes: Sequence[Plane]) -> bool:
    readings = (plane.readings[0] for plane in planes)
    sources = [each.source for each in readings if not each.settings.get(SAME_PATIENT)]
    return any(one.may_be_named_apart(other) for one, other in combinations(sources, 2))


def _has_second_pair(hearts: Sequence[Reading]) -> bool:
    """Whether two folders each hold both views, and no header says that they are one patient's."""
    if not all(pair := best_pair(hearts)):
        return False
    first = [plane.readings[0].source for plane in pair if plane]
    elsewhere = [
        each
        for each in hearts
        if all(
            each.source.is_filed_apart(s) and not each.source.identity_difference(s) for s in first
        )
    ]
    four, two = best_pair(elsewhere)
    return bool(four and two and not four.readings[0].source.is_filed_apart(two.readings[0].source))


def _heart_values(
    usable: list[Plane], four: Plane | None, two: Plane | None
) -> tuple[Row, list[Plane]]:
    """The biplane values or else those of one plane, and the planes that they come from."""
    problem: str | None
    if four is None or two is None:
        missing = [name for name, plane in (("four", four), ("two", two)) if plane is None]
        problem = f"No usable {'- or '.join(missing)}-chamber view was recognised."
    elif four.results.heart is None or two.results.heart is None:
        problem = four.results.problem or two.results.problem or "Measure both views as hearts."
    else:
        values = biplane_summary(four.results.heart, two.results.heart)
        if not (problem := pairing_problem(four.readings + two.readings) or values["problem"]):
            rates = [
                rate for each in (four, two) if (rate := each.results.summary["heart_rate_bpm"])
            ]
            rate = sum(rates) / len(rates) if rates else None
            return values | {"method": "biplane", "heart_rate_bpm": rate}, [four, two]
    best = next(plane for plane in (four, two, *usable) if plane and plane in usable)
    method = f"single plane {best.results.view or ''}".strip()
    return best.results.summary | {"method": method, "biplane_problem": problem}, [best]


def _stills_results(readings: Sequence[Reading], view: str | None) -> Results:
    """Of one beat from its ED and ES stills, which may differ in scale."""
    borders, confidence = [], 1.0
    for phase, reading in zip(("ED", "ES"), readings, strict=True):
        labels = reading.state.labels if reading.kind == "heart" else (reading.main_label,)
        record = reading[labels[0], 0]
        if record.outline is None or record.lost:
            raise InputError(f"The {view} still of {phase} has no outline of the cavity.")
        if (spacing := check_spacing(reading.source.scale_at(record.outline.vertices))) is None:
            raise InputError(f"The {view} still of {phase} has no scale. Calibrate it.")
        pixels = reading.measurer.borders(reading, reading.source, spacing, labels, 0)
        if isinstance(pixels, InputError):
            raise InputError(f"The {view} still of {phase}: {pixels}")
        borders.append(pixels * spacing)
        confidence = min(confidence, confidence_of(record))
    heart = measure_heart(HeartOutlines.from_borders(borders), 1.0, phases=(0, 1), view=view)
    return replace(Results.of_heart(heart), confidence=confidence)


def _usable(readings: Sequence[Reading]) -> list[Plane]:
    """Those that give numbers, the most confident first."""
    planes = [Plane.of([each]) for each in readings if each.records]
    usable = [plane for plane in planes if not plane.results.problem]
    return sorted(usable, key=lambda plane: -plane.results.confidence)


def _why_none(scans: Sequence[Reading], hearts: list[Reading]) -> str:
    if hearts:  # a view that was recognised says more than one that was not
        return str(main_results(max(hearts, key=lambda each: bool(each.records))).problem)
    if any(each.source.frame_count > 1 for each in scans):
        return _NOT_ANALYSED
    return _NO_CINE if scans else _NO_SCAN


def _trust(used: Sequence[Plane]) -> Row:
    readings = [reading for plane in used for reading in plane.readings]
    return {
        "confidence": min((plane.results.confidence for plane in used), default=0.0),
        "frames_edited": sum(len({key.frame for key in each.corrections()}) for each in readings),
    }
