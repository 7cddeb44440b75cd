"""What the user marked: a click, a box, an outline, three landmarks, or nothing."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from napari_usseg.base.checks import as_numbers
from napari_usseg.base.errors import InputError
from napari_usseg.base.types import Array, PointLike, PointsLike, Shape
from napari_usseg.geometry import contours
from napari_usseg.geometry.cleaning import clean_polygon, is_flat, pixel_positions

PromptKind: TypeAlias = Literal["none", "point", "box", "landmarks", "contour"]

_SMALLEST_SIDE = 2.0  # pixels
_LARGEST_REACH = 3.0  # image sizes beyond the image's border


@dataclass(frozen=True)
class Prompt:
    """A checked prompt. `points` is (n, 2), in image pixels.

    A point has one row; a box its top-left and bottom-right corners; landmarks the apex and then
    the hinges, anticlockwise; a contour is simple and anticlockwise.
    """

    kind: PromptKind
    points: Array

    def transposed(self) -> "Prompt":
        """The prompt in the transposed image."""
        if self.kind == "contour":
            return Prompt(self.kind, contours.transposed(self.points))
        points = self.points[[0, 2, 1]] if self.kind == "landmarks" else self.points
        return Prompt(self.kind, points[:, ::-1].copy())


def make_prompt(
    shape: Shape,
    aspect: Array,
    *,
    point: PointLike | None = None,
    box: PointsLike | None = None,
    contour: PointsLike | None = None,
    landmarks: PointsLike | None = None,
) -> Prompt:
    """Check the one prompt given, if any, against an image of `shape` with pixels of `aspect`."""
    values = {"point": point, "box": box, "contour": contour, "landmarks": landmarks}
    given = [name for name, value in values.items() if value is not None]
    if len(given) > 1:
        raise InputError(f"Give one prompt, not {' and '.join(given)} together.")
    if point is not None:
        prompt = Prompt("point", _coordinates(point, "point", 1, "(row, column)"))
    elif box is not None:
        prompt = Prompt("box", _box_corners(box))
    elif contour is not None:
        prompt = Prompt("contour", clean_polygon(contour))
    elif landmarks is not None:
        prompt = Prompt("landmarks", _apex_first(landmarks, aspect))
    else:
        return Prompt("none", np.empty((0, 2)))
    check_on_image(prompt.points, shape, f"{prompt.kind} prompt")
    return prompt


def _coordinates(value: PointsLike, name: str, count: int, form: str) -> Array:
    numbers = as_numbers(value, name)
    if numbers.size != 2 * count or (numbers.ndim > 1 and numbers.shape[-1] != 2):
        raise InputError(f"The {name} must be {form}, not of shape {numbers.shape}.")
    return pixel_positions(numbers.reshape(count, 2), name)


def _box_corners(box: PointsLike) -> Array:
    corners = np.sort(_coordinates(box, "box", 2, "(top, left, bottom, right)"), axis=0)
    if (corners[1] - corners[0]).min() < _SMALLEST_SIDE:
        raise InputError(f"The box must be at least {_SMALLEST_SIDE:g} pixels high and wide.")
    return corners


def _apex_first(landmarks: PointsLike, aspect: Array) -> Array:
    points = _coordinates(landmarks, "landmarks", 3, "three (row, column) points")
    if not np.ptp(points, axis=0).any() or is_flat(points):
        raise InputError("The three landmarks lie on a line; mark the apex and both hinges.")
    points = contours.anticlockwise(points)
    # The hinges are the two points closest to each other.
    first_hinge = int(contours.edge_lengths(points * aspect).argmin())
    return np.roll(points, 1 - first_hinge, axis=0)


def check_on_image(points: Array, shape: Shape, name: str) -> None:
    """Refuse points that all lie beside an image of `shape`, or that reach far beyond it."""
    low, high = contours.corners_of(points)
    size = np.array(shape)
    image = f"the {shape[0]} x {shape[1]} image"
    if (high < -0.5).any() or (low > size - 0.5).any():
        raise InputError(f"The {name} lies outside {image}.")
    if (low < -_LARGEST_REACH * size).any() or (high > (1 + _LARGEST_REACH) * size).any():
        raise InputError(f"The {name} reaches far outside {image}.")
