"""Type names shared by every layer."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Shape: TypeAlias = tuple[int, int]
"""(rows, columns)."""
Spacing: TypeAlias = tuple[float, float]
"""Millimetres per pixel along (rows, columns)."""
