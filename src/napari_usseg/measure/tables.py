"""Measurements as table rows. Each column's name ends in its unit.

Without calibration the units are `px`, `px2` and `px3` in place of `mm`, `mm2` and `ml`.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from napari_usseg.base.checks import check_choice, check_spacing
from napari_usseg.base.errors import InputError
from napari_usseg.base.timing import times_of
from napari_usseg.measure import size
from napari_usseg.measure.beats import Beat, ejection_fraction, find_beats, percent_change
from napari_usseg.measure.outlines import is_absent, pixel_size, real_contour
from napari_usseg.measure.volume import MM3_PER_ML, find_discs, lv_volume

Row: TypeAlias = dict[str, float]

STRUCTURES = ("ventricle", "vessel", "other")


def outline_row(
    outline: Any, spacing: Any = None, structure: str = "other", *, view: str = "auto"
) -> Row:
    """The measurements of one (n, 2) contour or 2D mask.

    Every `structure` has an area, a perimeter and a long and short axis. A "ventricle" adds its
    wall length and single-plane volume, and a "vessel" its lumen diameter in the given `view`.
    """
    check_choice(structure, STRUCTURES, "structure")
    unit = "px" if check_spacing(spacing) is None else "mm"
    area = size.area(outline, spacing)
    contour = real_contour(outline, None)
    row = {f"area_{unit}2": area, f"perimeter_{unit}": size.perimeter(contour, spacing)}
    if structure == "ventricle":
        discs = find_discs(contour, spacing)
        volume = discs.volume()
        return row | {
            f"long_axis_{unit}": discs.length,
            f"short_axis_{unit}": float(discs.diameters.max()),
            f"base_diameter_{unit}": float(
                np.hypot(*np.ptp(discs.hinges, axis=0) * pixel_size(spacing))
            ),
            f"wall_length_{unit}": discs.wall_length,
            **({"volume_px3": volume} if unit == "px" else {"volume_ml": volume / MM3_PER_ML}),
        }
    row[f"long_axis_{unit}"], row[f"short_axis_{unit}"] = size.diameters(contour, spacing)
    if structure == "vessel":
        row[f"diameter_{unit}"] = size.lumen_diameter(contour, spacing, view)
    return row


def frame_rows(
    outlines: Mapping[int, Any] | Iterable[Any],
    spacing: Any = None,
    frame_time: ArrayLike | None = None,
    structure: str = "other",
    *,
    view: str = "auto",
) -> list[Row]:
    """One row for each frame that has an outline, in order.

    Parameters
    ----------
    outlines : contours or masks, as a sequence or by frame number
        None and empty masks are skipped.
    spacing : (row_mm, col_mm), one number, or None
    frame_time : float or (frames,) array, optional
        Seconds between frames, or the time of each frame of the cine. Adds `time_s`.
    structure, view : str
        See `outline_row`. A vessel adds `diameter_change_pct`, from the first outlined frame.
    """
    rows: list[Row] = []
    numbered = sorted(outlines.items()) if isinstance(outlines, Mapping) else enumerate(outlines)
    present = {int(frame): outline for frame, outline in numbered if not is_absent(outline)}
    times = None if frame_time is None else times_of(frame_time, max(present, default=0) + 1)
    for frame, outline in present.items():
        row: Row = {"frame": frame}
        if times is not None:
            row["time_s"] = float(times[frame])
        try:
            if structure == "vessel" and view == "auto":  # once, so that the curve cannot jump
                view = size.vessel_view(outline, spacing)
            rows.append(row | outline_row(outline, spacing, structure, view=view))
        except InputError as error:
            raise InputError(f"Frame {frame}: {error}") from None
    if rows and (diameter := column(rows[0], "diameter")):
        for row in rows:
            row["diameter_change_pct"] = percent_change(rows[0][diameter], row[diameter])
    return rows


def column(row: Row, quantity: str) -> str | None:
    """The name under which `row` holds a quantity such as "area", whatever its unit."""
    return next((name for name in row if name.rpartition("_")[0] == quantity), None)


def curve_column(row: Row) -> str:
    """The column that best shows the beat: the volume, the diameter or else the area."""
    return next(name for each in ("volume", "diameter", "area") if (name := column(row, each)))


def beats_in(rows: Sequence[Row]) -> list[Beat]:
    """The beats in the rows of `frame_rows`, as frame numbers."""
    beats = find_beats([row[curve_column(row)] for row in rows])
    return [Beat(int(rows[ed]["frame"]), int(rows[es]["frame"])) for ed, es in beats]


def beat_rows(rows: Sequence[Row], beats: Iterable[tuple[int, int]] | None = None) -> list[Row]:
    """One row for each beat in the rows of `frame_rows`.

    `beats` gives (ED, ES) frames in place of those found. A vessel is widest in systole, so its
    rows speak of the widest and the narrowest frame, and its `beats` are in that order.
    """
    by_frame = {row["frame"]: row for row in rows}
    table = []
    for number, frames in enumerate(beats_in(rows) if beats is None else beats, start=1):
        for frame in frames:
            if frame not in by_frame:
                raise InputError(f"Beat {number} uses frame {frame}, which has no outline.")
        table.append({"beat": number} | _beat_row(*(by_frame[frame] for frame in frames)))
    return table


def biplane_row(four_chamber: Sequence[Any], two_chamber: Sequence[Any], spacing: Any) -> Row:
    """Biplane volumes and ejection fraction from each view's (ED, ES) outlines.

    `spacing` is one for both views or one each, as in `lv_volume`.
    """
    if len(four_chamber) != 2 or len(two_chamber) != 2:
        raise InputError("Each view needs two outlines: end-diastole, then end-systole.")
    edv, esv = (lv_volume(*views, spacing) for views in zip(four_chamber, two_chamber, strict=True))
    return _ejection(edv, esv, "ml")


def _ejection(edv: float, esv: float, unit: str) -> Row:
    return {
        f"edv_{unit}": edv,
        f"esv_{unit}": esv,
        f"sv_{unit}": edv - esv,
        "ef_pct": ejection_fraction(edv, esv),
    }


def _beat_row(full: Row, empty: Row) -> Row:
    if diameter := column(full, "diameter"):
        return {
            "widest_frame": full["frame"],
            "narrowest_frame": empty["frame"],
            f"max_{diameter}": full[diameter],
            f"min_{diameter}": empty[diameter],
            "diameter_change_pct": percent_change(empty[diameter], full[diameter]),
        }
    row = {"ed_frame": full["frame"], "es_frame": empty["frame"]}
    if volume := column(full, "volume"):
        row |= _ejection(full[volume], empty[volume], volume.rpartition("_")[2])
    if area := column(full, "area"):
        row |= {f"ed_{area}": full[area], f"es_{area}": empty[area]}
        row["fac_pct"] = ejection_fraction(full[area], empty[area])
    if wall := column(full, "wall_length"):
        row["strain_pct"] = percent_change(full[wall], empty[wall])
    return row
