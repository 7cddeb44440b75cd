"""Read a row's frame and scale, whatever their columns are called.

A column is read if its heading leaves no doubt about its meaning and unit. One that only looks
like a frame or a scale is refused, because ignoring it would measure the wrong thing.
"""

import math
import re
from functools import cache

from napari_usseg.base.checks import check_spacing
from napari_usseg.base.errors import InputError
from napari_usseg.base.types import Spacing
from napari_usseg.io.tables import Row

# Headings are matched without their separators, so `Frame index` and `FrameIndex` are the same.
_FRAME = "(?:frame|slice)(?:number|no|nr|num|index|idx)?"
_FRAME_FROM_0 = re.compile(rf"frame(?:index|idx)?|{_FRAME}(?:from0|0based|zerobased|0indexed)")
_FRAME_FROM_1 = re.compile(rf"{_FRAME}(?:from1|1based|onebased|1indexed)")
_LIKE_A_FRAME = re.compile(
    r".*(?:frame|slice|timepoint|timestamp|timestep|instancen|trame|fotogram).*"
    r"|(?:cine|loop|clip|video|movie|stack|sequence|seq|temporal|cardiac|key|lv)?"
    r"(?:t|z|f|fr|frm|ed|es|time|phase|plane|index|idx|image|img|bild|pos|position|instance|page"
    r"|picture|tp|(?:end)?diastole|(?:end)?systole)"
    r"(?:number|nummer|no|nr|num|index|idx|pos|position|s|sec|seconds|ms)?|axis0|seconds"
)
_NOT_A_FRAME = re.compile(
    r"image|.*(?:rate|count|thickness|spacing|interval|duration|width|height|frames|slices"
    r"|framespersecond)(?:mm|s|ms|hz|fps)?"
)

_MM_PER_UNIT = {"mm": 1.0, "cm": 10.0, "um": 1e-3, "µm": 1e-3, "μm": 1e-3, "micron": 1e-3}
_UNIT = rf"(?P<unit>{'|'.join(_MM_PER_UNIT)})s?"
_PIXEL = "(?:pixels?|pix|px|voxel)"
_AXES = {"row": 0, "y": 0, "height": 0, "col": 1, "column": 1, "x": 1, "width": 1}
_AXIS = f"(?P<axis>{'|'.join(_AXES)})"
_SIZE = f"(?:{_PIXEL}(?:size|spacing)|spacing|resolution)"
_PREFIX = f"(?:{_SIZE}|scale|calibration)?"
_PIXEL_SIZE = [
    re.compile(pattern)
    for pattern in (
        f"{_PREFIX}{_UNIT}(?:per)?{_PIXEL}{_AXIS}?",
        f"{_SIZE}{_AXIS}?(?:in)?{_UNIT}",
        f"{_AXIS}{_SIZE}(?:in)?{_UNIT}",
        f"{_PIXEL}(?P<axis>width|height)(?:in)?{_UNIT}",
        f"(?P<axis>row|col|column){_UNIT}",
    )
]
_PIXELS_PER_LENGTH = re.compile(f"{_PREFIX}{_PIXEL}per{_UNIT}{_AXIS}?")
_LIKE_A_SCALE = re.compile(
    rf".*(?:spacing|(?<!gr[ae]y)scal(?:e|ing)|resolution|calib|physicaldelta|ma(?:ss|ß)stab"
    rf"|[eé]chelle|{_PIXEL}(?:size|width|height|dim|pitch|length|gr|per)|per{_PIXEL}"
    rf"|sizeof(?:a)?{_PIXEL}|[mcuµμ]m{_PIXEL}|{_PIXEL}(?:to|2)?[mcuµμ]m).*"
    rf"|{_PIXEL}|res|mm|mpp|mmpp|ppmm|ppcm|dpi|ppi|(?:d|delta|res)[xy](?:[mc]m)?|[xy](?:[mc]m|res)"
)
_NOT_A_SCALE = re.compile(r".*(?:slice|frame|time|temporal).*|z.*|.*z(?:[mc]m)?")


def frame_in(row: Row) -> int | None:
    """The row's frame, counted from 0, or None if it gives none."""
    frames = {}
    for column in filter(row.has, row.cells):
        if (first := _first_frame(column)) is not None:
            frames[column] = row.whole_number(column, first) - first
            if frames[column] < 0:
                raise InputError(f"{row.place}: {column} is 0, but it counts from 1.")
    if len(set(frames.values())) > 1:
        raise InputError(f"{row.place}: {' and '.join(frames)} give different frames.")
    return next(iter(frames.values()), None)


def unclear_frame_in(row: Row) -> str | None:
    """Why the row cannot be used on a cine, if it has a column that only looks like the frame."""
    if frame_in(row) is None:
        for column in filter(row.has, row.cells):
            heading = _joined(column)
            if _LIKE_A_FRAME.fullmatch(heading) and not _NOT_A_FRAME.fullmatch(heading):
                return (
                    f"{row.place}: the column {column} may be the frame. Call it frame if it "
                    "counts from 0, or frame_from_1 if it counts from 1 as ImageJ and DICOM do. "
                    "If it is something else, add a frame column."
                )
    return None


def spacing_in(row: Row) -> float | Spacing | None:
    """The row's mm per pixel or its (row_mm, col_mm); None if it gives no scale."""
    sizes: dict[int | None, float] = {}  # by axis; None is both
    for column in row.cells:
        if (meaning := _scale_column(column)) and (number := row.number(column)) is not None:
            axis, unit_mm, inverse = meaning
            size = unit_mm / number if inverse and number else unit_mm * number
            if not math.isclose(sizes.setdefault(axis, size), size, rel_tol=1e-3):
                raise InputError(f"{row.place}: {column} disagrees with another scale in the row.")
    if (0 in sizes) != (1 in sizes):
        raise InputError(
            f"{row.place}: {'col_mm' if 0 in sizes else 'row_mm'} is empty or missing."
        )
    if not sizes:
        _refuse_unclear_scale(row)
    spacing = (sizes[0], sizes[1]) if 0 in sizes else sizes.get(None)
    try:
        check_spacing(spacing)
    except InputError as error:
        raise InputError(f"{row.place}: {error}") from None
    return spacing


def _refuse_unclear_scale(row: Row) -> None:
    for column in filter(row.has, row.cells):
        heading = _joined(column)
        has_digits = any(map(str.isdigit, row.cells[column]))
        if has_digits and _LIKE_A_SCALE.fullmatch(heading) and not _NOT_A_SCALE.fullmatch(heading):
            raise InputError(
                f"{row.place}: the column {column} may be the scale, but its unit is unclear. "
                "Call it mm_per_pixel, cm_per_pixel or pixels_per_mm, or remove it."
            )


def _joined(column: str) -> str:
    return column.replace("_", "")


@cache
def _first_frame(column: str) -> int | None:
    """The number that a frame column gives the first frame; None for any other column."""
    if _FRAME_FROM_0.fullmatch(_joined(column)):
        return 0
    return 1 if _FRAME_FROM_1.fullmatch(_joined(column)) else None


@cache
def _scale_column(column: str) -> tuple[int | None, float, bool] | None:
    """A scale column's axis, its unit in mm, and whether it holds pixels per unit."""
    for pattern in (*_PIXEL_SIZE, _PIXELS_PER_LENGTH):
        if match := pattern.fullmatch(_joined(column)):
            inverse = pattern is _PIXELS_PER_LENGTH
            return _AXES.get(match["axis"]), _MM_PER_UNIT[match["unit"]], inverse
    return None
