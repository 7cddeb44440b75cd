"""What the headers of NIfTI, MetaImage and NRRD files say, in one form."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from napari_usseg.base.errors import InputError
from napari_usseg.base.types import Array
from napari_usseg.io import limits
from napari_usseg.io.calibration import plausible_frame_time
from napari_usseg.io.scan import Grid
from napari_usseg.io.volumes.pixel_data import Storage

NO_UNIT_NOTE = "Uncalibrated: the spacing gives only the shape of a pixel"
"""Marks a mask in a format that takes a spacing without a unit as millimetres."""

_MAX_HEADER_BYTES = 64 << 20  # a tracked sequence lists several poses for every frame
_TIMESTAMP = re.compile(r"Seq_Frame(\d+)_Timestamp")


@dataclass(frozen=True)
class SourceGrid(Grid):
    """A grid in millimetres, with the header fields that gave it, which a mask repeats."""

    format: str = ""
    fields: Mapping[str, Any] = field(default_factory=dict, compare=False, repr=False)


@dataclass(frozen=True)
class VolumeHeader:
    """A file's header.

    Attributes
    ----------
    axes : str
        A letter for each stored axis, fastest first: x, y, c for colour, t for any other.
    sizes : tuple of int
        Their lengths.
    in_mm : bool
        Whether the grid's spacing is a length. Otherwise it is the numbers as they are stored.
    same_units : bool
        Whether the two sides of a pixel are in one unit, so that their ratio is its shape.
    frame_time : float
        Seconds between frames; NaN if not given.
    times : sequence of float
        A timestamp in seconds for each frame; empty if not given.
    rescale : (slope, intercept) or None
    """

    axes: str
    sizes: tuple[int, ...]
    dtype: np.dtype
    storage: Storage
    grid: SourceGrid
    in_mm: bool = True
    same_units: bool = True
    frame_time: float = math.nan
    times: Sequence[float] = ()
    rescale: tuple[float, float] | None = None

    def length(self, axis: str) -> int:
        """The number of entries along all axes with this letter."""
        return math.prod(n for own, n in zip(self.axes, self.sizes, strict=True) if own == axis)


@dataclass(frozen=True)
class MaskGeometry:
    """What a mask's header states. With `unitless`, the spacing must not be read as a length."""

    grid: Grid
    unitless: bool = False
    times: Array | None = None

    def fields_of(self, format: str) -> dict[str, Any]:
        """The source's own header fields if it is of this format; otherwise none."""
        same = isinstance(self.grid, SourceGrid) and self.grid.format == format
        return dict(self.grid.fields) if isinstance(self.grid, SourceGrid) and same else {}

    def timestamp_fields(self) -> dict[str, str]:
        """The frames' times, as the PLUS toolkit names them."""
        times = () if self.times is None else self.times
        return {f"Seq_Frame{n:04d}_Timestamp": f"{time:.12g}" for n, time in enumerate(times)}


def source_grid(
    size: Sequence[int],
    steps: ArrayLike,
    origin: ArrayLike,
    frame_time: float,
    format: str,
    fields: Mapping[str, Any],
) -> SourceGrid:
    """The grid whose first axes advance by the rows of `steps`, in LPS millimetres.

    A missing step is 1 mm, square to the others. A frame that lies outside the xy plane gets a
    third axis of length 1. A fourth axis advances by `frame_time`.
    """
    given, start = np.nan_to_num(np.atleast_2d(steps))[:3, :3], np.nan_to_num(origin)[:3]
    vectors, corner = np.zeros((3, 3)), np.zeros(max(len(size), 3))
    vectors[: len(given), : given.shape[1]], corner[: len(start)] = given, start
    for axis in (0, 1):
        vectors[axis, axis] += not vectors[axis].any()
    if not vectors[2].any():
        normal = np.cross(vectors[0], vectors[1])
        vectors[2] = normal / np.linalg.norm(normal) if normal.any() else (0, 0, 1)
    flat = len(size) == 2 and not (vectors[:2, 2].any() or corner[2])
    rank = 2 if flat else len(corner)
    matrix = np.eye(len(corner))
    matrix[:3, :3] = vectors.T
    if rank > 3:
        matrix[3, 3] = plausible_frame_time(frame_time) or 1
    spacing = np.linalg.norm(matrix[:rank, :rank], axis=0)
    return SourceGrid(
        (*map(int, size), 1, 1)[:rank],
        tuple(spacing.tolist()),
        tuple(corner[:rank].tolist()),
        tuple((matrix[:rank, :rank] / spacing).ravel().tolist()),
        format,
        fields,
    )


def text_header(path: Path, is_last: Callable[[str], bool]) -> tuple[list[str], int]:
    """A file's lines up to the first that `is_last`, and the offset of what follows."""
    lines = []
    with path.open("rb") as file:
        while line := file.readline(_MAX_HEADER_BYTES - file.tell()):
            lines.append(line.decode(errors="replace").strip())
            if is_last(lines[-1]):
                break
        return lines, file.tell()


def data_files(path: Path, named: str, offset: int) -> tuple[Path, ...]:
    """The files that a detached header names: one, a numbered series, or a LIST from `offset`."""
    if re.fullmatch(r"LIST( +\d+D?)?", named):
        with path.open("rb") as file:
            file.seek(offset)
            lines = file.read(_MAX_HEADER_BYTES).decode(errors="replace").splitlines()
        return tuple(path.parent / line.strip() for line in lines if line.strip())
    series = re.fullmatch(r"(.*%\d*d\S*) +(-?\d+) +(-?\d+)(?: +(-?\d+))?(?: +\d+)?", named)
    if series is None:
        return (path.parent / named,)
    first, last, step = (int(number or 1) for number in series.groups()[1:])
    numbers = range(first, last + (1 if step > 0 else -1), step)
    if len(numbers) > limits.MAX_FRAMES:
        raise InputError(f"{path.name} names more than the limit of {limits.MAX_FRAMES:,} files.")
    return tuple(path.parent / (series[1] % number) for number in numbers)


def plus_timestamps(fields: Mapping[str, Any]) -> list[float]:
    """The seconds that the PLUS toolkit records for each frame, in the frames' order."""
    found = {int(m[1]): value for key, value in fields.items() if (m := _TIMESTAMP.fullmatch(key))}
    return numbers_in(" ".join(found[frame] for frame in sorted(found)))


def numbers_in(text: str) -> list[float]:
    """The numbers in a text that holds nothing else; otherwise none."""
    try:
        return [float(word) for word in text.split()]
    except ValueError:
        return []
