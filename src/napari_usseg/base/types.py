"""Type names shared by every layer."""

import os
from collections.abc import Sequence
from typing import Any, Protocol, TypeAlias

from numpy.typing import ArrayLike, NDArray

Array: TypeAlias = NDArray[Any]
Shape: TypeAlias = tuple[int, int]
"""(rows, columns)."""
Spacing: TypeAlias = tuple[float, float]
"""Millimetres per pixel along (rows, columns)."""

# What callers may pass. The functions of `base.checks` turn these into the types above.
PathLike: TypeAlias = str | os.PathLike[str]
ImageLike: TypeAlias = ArrayLike
"""One frame: (rows, cols) grey, or (rows, cols, 3 or 4) colour."""
MaskLike: TypeAlias = ArrayLike
"""(rows, cols), set where it is not zero."""
PointLike: TypeAlias = ArrayLike
"""(row, column) in pixels."""
PointsLike: TypeAlias = ArrayLike
"""(n, 2) rows and columns in pixels."""
SpacingLike: TypeAlias = float | Sequence[float] | Array | None
"""(row_mm, col_mm), one number for square pixels, or None without a calibration."""


class FramesLike(Protocol):
    """Frames by number: an array, a list of images, or a lazy array such as dask's."""

    def __getitem__(self, index: int, /) -> Any: ...


class PixelAspect(tuple[float, float]):
    """A pixel's (height, width) without a unit. It stands in for a spacing that is not known.

    `check_spacing` gives None for it, so nothing is reported in millimetres, while `pixel_size`
    keeps its shape.
    """

    __slots__ = ()
