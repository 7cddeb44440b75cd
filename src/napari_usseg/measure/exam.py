"""Values that take more than one view: biplane volumes, and volumes for the patient's size."""

import numpy as np

from napari_usseg.base.ranges import check_number
from napari_usseg.measure.heart import HeartMeasurements, volume_columns
from napari_usseg.measure.tables import Row, known_numbers
from napari_usseg.measure.volume import MM3_PER_ML, DiscStacks

# Of the longer axis at ED. In 160 CAMUS training patients, the experts' two views differ by a
# median of 0.05 and at most 0.26.
_MOST_AXIS_DIFFERENCE = 0.3

_INDEXED = ("edv_ml", "esv_ml", "sv_ml", "atrial_volume_ml", "mass_g")
_BIPLANE = (*_INDEXED[:3], "ef_pct", *_INDEXED[3:], "strain_pct", "long_axis_difference_pct")


def biplane_summary(four_chamber: HeartMeasurements, two_chamber: HeartMeasurements) -> Row:
    """Biplane volumes, ejection fraction and mass, and the mean strain of both views.

    Each view's discs are averaged over its usable beats. If the views cannot be combined, every
    value is None and "problem" says why.
    """
    pair = {"four-chamber": four_chamber, "two-chamber": two_chamber}
    if problem := _pairing_problem(pair):
        return _without_values(problem)
    stacks = list(zip(_mean_discs(four_chamber), _mean_discs(two_chamber), strict=True))
    four, two = (float(cavity.lengths) for cavity in stacks[0])
    difference = abs(four - two) / max(four, two)
    if difference > _MOST_AXIS_DIFFERENCE:
        problem = (
            f"The long axes are {four:.0f} and {two:.0f} mm, which one ventricle cannot have. "
            "Check for a foreshortened view, a wrong scale or another patient's scan."
        )
        return _without_values(problem)
    summaries = [each.summary for each in pair.values()]
    values = volume_columns([float(a.volumes(b)) / MM3_PER_ML for a, b in stacks], "ml") | {
        "strain_pct": np.mean([row["strain_pct"] for row in summaries]),
        "long_axis_difference_pct": 100 * difference,
    }
    if atrial_problem := summaries[0]["atrial_problem"] or summaries[1]["atrial_problem"]:
        values["atrial_volume_ml"] = np.nan
    return known_numbers(values) | {"atrial_problem": atrial_problem, "problem": None}


def indexed(row: Row, height_cm: float, weight_kg: float) -> Row:
    """The row with the body surface area (Mosteller), and its volumes and mass divided by it."""
    check_number(height_cm, 20.0, 280.0, "height in centimetres")
    check_number(weight_kg, 0.3, 500.0, "weight in kilograms")
    area = (height_cm * weight_kg / 3600) ** 0.5
    names = [name for name in _INDEXED if name in row]
    return (
        row
        | {"bsa_m2": area}
        | {f"{name}_per_m2": None if row[name] is None else row[name] / area for name in names}
    )


def _without_values(problem: str) -> Row:
    return dict.fromkeys((*_BIPLANE, "atrial_problem")) | {"problem": problem}


def _mean_discs(view: HeartMeasurements) -> list[DiscStacks]:
    """Over the usable beats: the cavity at ED and ES, the epicardium at ED and the atrium at ES."""
    usable, chambers = [row for row in view.beats if not row["problem"]], view.chambers
    eds, ess = ([row[name] for row in usable] for name in ("ed_frame", "es_frame"))
    atrial = [row["es_frame"] for row in usable if not row["atrial_problem"]]
    return [
        chambers.cavity.mean(eds),
        chambers.cavity.mean(ess),
        chambers.epicardium.mean(eds),
        chambers.atrium.mean(atrial or ess),
    ]


def _pairing_problem(pair: dict[str, HeartMeasurements]) -> str | None:
    for name, each in pair.items():
        summary = each.summary
        if summary["problem"]:
            return f"The {name} view has no usable beat. {summary['problem']}"
        if "edv_ml" not in summary:
            return f"The {name} view has no scale, which a biplane volume needs. Calibrate it."
    first, second = pair.values()
    if first.view is not None and first.view == second.view:
        return f"Both scans are {first.view} views. Choose a four- and a two-chamber view."
    if np.isin(first.chambers.cavity.volumes(), second.chambers.cavity.volumes()).any():
        return "Both views are the same scan. Choose a four- and a two-chamber view."
    return None
