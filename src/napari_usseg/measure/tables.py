"""Measurements as table rows. Each column's name ends in its unit.

Without calibration the units are `px`, `px2` and `px3` in place of `mm`, `mm2` and `ml`.
"""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Protocol, TypeAlias, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from napari_usseg.base.checks import check_choice, check_spacing
from napari_usseg.base.errors import InputError
from napari_usseg.base.timing import times_of
from napari_usseg.base.types import Array, SpacingLike
from napari_usseg.geometry.outline import Outline, OutlineLike
from napari_usseg.measure import size
from napari_usseg.measure.beats import (
    Beat,
    ejection_fraction,
    find_beats,
    lost_flags,
    percent_change,
)
from napari_usseg.measure.outlines import is_absent, real_outline
from napari_usseg.measure.plausibility import cavity_problem, lumen_problem
from napari_usseg.measure.volume import MM3_PER_ML, find_discs, lv_volume

Row: TypeAlias = dict[str, Any]
"""Numbers by column. Where a number cannot be right it is None, and "problem" says why."""

STRUCTURES = ("ventricle", "vessel", "other")

_NOT_AVERAGED = ("beat", "ed_frame", "es_frame", "problem", "atrial_problem")
LEFT_OUT = "This beat was left out by hand."
_CURVES = ("volume", "diameter", "area", "length", "distance")


@runtime_checkable
class TrackingResult(Protocol):
    """An outline for each frame and which of them are lost, as `us.track` gives."""

    @property
    def outlines(self) -> Sequence[Outline]:
        """One for each frame."""

    @property
    def lost(self) -> Array:
        """(frames,) bool."""


def units_of(spacing: SpacingLike) -> tuple[str, str, float]:
    """The units of length and of volume, and how many cubed lengths make one of volume."""
    return ("px", "px3", 1.0) if check_spacing(spacing) is None else ("mm", "ml", MM3_PER_ML)


def outline_row(
    outline: OutlineLike,
    spacing: SpacingLike = None,
    structure: str = "other",
    *,
    view: str = "auto",
) -> Row:
    """The measurements of one `Outline`, (n, 2) contour or 2D mask.

    A region has an area, a perimeter and a long and short axis, a curve a length, and a pair a
    distance. A "ventricle" adds its wall length and single-plane volume, and a "vessel" its lumen
    diameter in the given `view`. If the outline cannot be one, those are None beside a "problem".
    """
    check_choice(structure, STRUCTURES, "structure")
    unit = units_of(spacing)[0]
    real = real_outline(outline, spacing)
    row: Row = {f"area_{unit}2": size.area(outline, spacing)} if real.closed else {}
    border = {"region": "perimeter", "curve": "length", "pair": "distance"}[real.kind]
    row[f"{border}_{unit}"] = size.perimeter(real) if real.closed else size.length(real)
    if structure == "ventricle":
        return row | _ventricle_columns(real, spacing)
    if not real.closed:
        return row
    row[f"long_axis_{unit}"], row[f"short_axis_{unit}"] = size.diameters(real)
    if structure == "vessel":
        if problem := lumen_problem(real):
            return row | {f"diameter_{unit}": None, "problem": problem}
        row[f"diameter_{unit}"] = size.lumen_diameter(real.contour, None, view)
    return row


def frame_rows(
    outlines: TrackingResult | Mapping[int, OutlineLike | None] | Iterable[OutlineLike | None],
    spacing: SpacingLike = None,
    frame_time: ArrayLike | None = None,
    structure: str = "other",
    *,
    view: str = "auto",
    lost: Mapping[int, bool] | ArrayLike | None = None,
    breaks: Mapping[int, str] | None = None,
) -> list[Row]:
    """One row for each frame that has an outline, in order.

    Parameters
    ----------
    outlines : the result of `us.track`; or outlines, contours or masks, in order or by frame
        None and empty masks are skipped.
    spacing : (row_mm, col_mm), one number, or None
    frame_time : float or (frames,) array, optional
        Seconds between frames, or the time of each frame of the cine. Adds `time_s`.
    structure, view : str
        See `outline_row`. A vessel adds `diameter_change_pct`, from the first outlined frame.
    lost : (frames,) bool array, or a bool by frame, optional
        Adds `lost`, which `beat_rows` heeds. A tracking result brings its own.
    breaks : mapping of frame to "restart" or "reversal", optional
        Adds `break` in the same way. See `find_beats`.
    """
    breaks = breaks or getattr(outlines, "breaks", None)
    if isinstance(outlines, TrackingResult):
        lost = outlines.lost if lost is None else lost
        outlines = outlines.outlines
    numbered = sorted(outlines.items()) if isinstance(outlines, Mapping) else enumerate(outlines)
    present = {int(frame): outline for frame, outline in numbered if not is_absent(outline)}
    count = max(present, default=0) + 1
    times = None if frame_time is None else times_of(frame_time, count)
    if lost is not None and not isinstance(lost, Mapping):
        lost = dict(enumerate(lost_flags(lost, max(np.size(lost), count))))
    rows: list[Row] = []
    for frame, outline in present.items():
        assert outline is not None
        row: Row = {"frame": frame}
        if times is not None:
            row["time_s"] = float(times[frame])
        if lost is not None:
            row["lost"] = bool(lost.get(frame))
        if breaks:
            row["break"] = breaks.get(frame)
        try:
            # The view is decided once, so that the curve cannot jump.
            if structure == "vessel" and view == "auto" and real_outline(outline, None).closed:
                view = size.vessel_view(outline, spacing)
            rows.append(row | outline_row(outline, spacing, structure, view=view))
        except InputError as error:
            raise InputError(f"Frame {frame}: {error}") from None
    if rows and (diameter := column(rows[0], "diameter")):
        for row in rows:
            first, this = rows[0][diameter], row.get(diameter)
            row["diameter_change_pct"] = percent_change(first, this) if first and this else None
    return rows


def curve_rows(columns: Mapping[str, Array], lost: Array, times: Array | None) -> list[Row]:
    """One row for each frame, from a (frames,) array for each column."""
    columns = ({} if times is None else {"time_s": times}) | dict(columns)
    table = zip(lost.tolist(), np.transpose(list(columns.values())).tolist(), strict=True)
    return [
        {"frame": frame, "lost": is_lost} | known_numbers(dict(zip(columns, values, strict=True)))
        for frame, (is_lost, values) in enumerate(table)
    ]


def known_numbers(values: Row) -> Row:
    """Plain floats, with None in place of NaN."""
    return {name: None if math.isnan(value) else float(value) for name, value in values.items()}


def column(row: Row, quantity: str) -> str | None:
    """The name under which `row` holds a quantity such as "area", whatever its unit."""
    return next((name for name in row if name.rpartition("_")[0] == quantity), None)


def curve_column(row: Row) -> str:
    """The column that best shows the beat: the volume, diameter, area, length or distance."""
    return next(name for each in _CURVES if (name := column(row, each)))


def curve_of(rows: Sequence[Row]) -> Array:
    """The first row's `curve_column` in every row, with NaN where it has no value."""
    name = curve_column(rows[0]) if rows else ""
    return np.array([row.get(name) for row in rows], dtype=float)


def judged_beats(rows: Sequence[Row], phases: Iterable[Sequence[int]] | None = None) -> list[Beat]:
    """The beats in the rows of `frame_rows`, found or stated, each with its problem if any."""
    sizes = curve_of(rows)
    unmeasured = np.isnan(sizes)
    beats = find_beats(
        sizes,
        unmeasured | np.array([bool(row.get("lost")) for row in rows], dtype=bool),
        frames=[row["frame"] for row in rows],
        times=[row["time_s"] for row in rows] if rows and "time_s" in rows[0] else None,
        phases=phases,
        breaks={row["frame"]: row["break"] for row in rows if row.get("break")},
    )
    # An outline that is no cavity counts as lost, but its own reason tells the user more.
    reasons = {row["frame"]: row["problem"] for row in rows if row.get("problem")}
    for index, beat in enumerate(beats):
        first, last = sorted((beat.ed, beat.es))
        near = [frame for frame in reasons if first - 1 <= frame <= last + 1]
        if beat.problem and near:
            beats[index] = replace(beat, problem=f"Frame {near[0]}: {reasons[near[0]]}")
    return beats


def beats_in(rows: Sequence[Row]) -> list[tuple[int, int]]:
    """The (ED, ES) frames of the usable beats in the rows of `frame_rows`."""
    return [(beat.ed, beat.es) for beat in judged_beats(rows) if not beat.problem]


def beat_rows(rows: Sequence[Row], beats: Iterable[Sequence[int]] | None = None) -> list[Row]:
    """One row for each beat in the rows of `frame_rows`.

    "problem" is None, or a sentence that says why the beat's measurements are None.

    `beats` states (ED, ES) frames in place of those found, as half a cycle or two stills need. A
    vessel is widest in systole, so its rows speak of the widest and the narrowest frame, and its
    `beats` are in that order.
    """
    by_frame = {row["frame"]: row for row in rows}
    table = []
    for number, beat in enumerate(judged_beats(rows, beats), start=1):
        pair = (by_frame[beat.ed], by_frame[beat.es])
        is_vessel = column(pair[0], "diameter")
        names = ("widest_frame", "narrowest_frame") if is_vessel else ("ed_frame", "es_frame")
        if beat.problem:
            blank = dict.fromkeys(pair[0], np.nan)
            values = dict.fromkeys(_changes(blank, blank))
        else:
            values = _changes(*pair)
        row = {"beat": number, names[0]: beat.ed, names[1]: beat.es}
        table.append(row | values | {"problem": beat.problem})
    return table


def without_beats(beats: Sequence[Row], numbers: Collection[int]) -> list[Row]:
    """The rows of beats, with a "problem" in those whose number the user left out."""
    return [
        row | {"problem": row["problem"] or (LEFT_OUT if row["beat"] in numbers else None)}
        for row in beats
    ]


def mean_of_beats(beats: Sequence[Row]) -> Row:
    """The means of the usable beats. Without any, they are None and "problem" says why."""
    usable = [row for row in beats if not row["problem"]]
    means: Row = {}
    for name in beats[0]:
        if name not in _NOT_AVERAGED:
            values = [row[name] for row in usable if row[name] is not None]
            means[name] = float(np.mean(values)) if values else None
    problem = None if usable else beats[0]["problem"]
    if problem and len(beats) > 1:
        problem = f"None of the {len(beats)} beats can be used. Beat 1: {problem}"
    return {"beats_used": len(usable), **means, "problem": problem}


def biplane_row(
    four_chamber: Sequence[OutlineLike],
    two_chamber: Sequence[OutlineLike],
    spacing: SpacingLike | Sequence[SpacingLike],
) -> Row:
    """Biplane volumes and ejection fraction from each view's (ED, ES) outlines.

    `spacing` is one for both views or one each, as in `lv_volume`.
    """
    if len(four_chamber) != 2 or len(two_chamber) != 2:
        raise InputError("Each view needs two outlines: end-diastole, then end-systole.")
    edv, esv = (lv_volume(*views, spacing) for views in zip(four_chamber, two_chamber, strict=True))
    if edv <= esv:
        raise InputError("The cavity is no larger at ED than at ES. Check the outlines' order.")
    return ejection_columns(edv, esv, "ml")


def ejection_columns(edv: float, esv: float, unit: str) -> Row:
    """Both volumes, the stroke volume and the ejection fraction."""
    return {
        f"edv_{unit}": edv,
        f"esv_{unit}": esv,
        f"sv_{unit}": edv - esv,
        "ef_pct": ejection_fraction(edv, esv),
    }


def _ventricle_columns(real: Outline, spacing: SpacingLike) -> Row:
    unit, volume_unit, per_volume = units_of(spacing)
    lengths = ("long_axis", "short_axis", "base_diameter", "wall_length")
    names = [*(f"{name}_{unit}" for name in lengths), f"volume_{volume_unit}"]
    if problem := cavity_problem(real):
        return dict.fromkeys(names) | {"problem": problem}
    discs = find_discs(real)
    base = np.hypot(*np.ptp(discs.hinges, axis=0))
    values = (discs.length, discs.diameters.max(), base, discs.wall_length)
    return dict(zip(names, map(float, (*values, discs.volume() / per_volume)), strict=True))


def _changes(full: Row, empty: Row) -> Row:
    """The measurements of a beat, from the rows of its largest and its smallest outline."""
    if diameter := column(full, "diameter"):
        return {
            f"max_{diameter}": full[diameter],
            f"min_{diameter}": empty[diameter],
            "diameter_change_pct": percent_change(empty[diameter], full[diameter]),
        }
    row: Row = {}
    if volume := column(full, "volume"):
        row |= ejection_columns(full[volume], empty[volume], volume.rpartition("_")[2])
    if area := column(full, "area"):
        row |= {f"ed_{area}": full[area], f"es_{area}": empty[area]}
        row["fac_pct"] = ejection_fraction(full[area], empty[area])
    if span := column(full, "length") or column(full, "distance"):
        row |= {f"ed_{span}": full[span], f"es_{span}": empty[span]}
    if length := column(full, "wall_length") or span:
        row["strain_pct"] = percent_change(full[length], empty[length])
    return row
