"""Outlines that the user gave, and the vertices that stand for them in the other frames."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from napari_usseg.base.checks import as_numbers, check_mask
from napari_usseg.base.errors import InputError
from napari_usseg.base.types import Array
from napari_usseg.geometry.bending import thin_out
from napari_usseg.geometry.contours import (
    along,
    arc_positions,
    centroid,
    nearest_on,
    resample,
    untangle,
)
from napari_usseg.geometry.masks import bounds, trace
from napari_usseg.geometry.prompt import make_prompt
from napari_usseg.image.frame import Frame
from napari_usseg.workflow.constraints.apply import apply_constraints
from napari_usseg.workflow.task import Edits

VERTICES = 48

_FEWEST_VERTICES, _MOST_VERTICES = 16, 128  # of a contour that is tracked as it was given
_DENSE = 8 * VERTICES
_STARTS = 4  # tried per vertex when two contours are lined up


@dataclass(frozen=True)
class Keyframe:
    """A given outline. One that came as a mask also keeps that mask's `pixels` within `bounds`."""

    contour: Array
    bounds: tuple[slice, slice] | None = None
    pixels: Array | None = None

    @classmethod
    def checked(cls, value: Any, frame: Frame, name: str) -> "Keyframe":
        """From a mask of the frame's shape, or from (n, 2) vertices."""
        array = as_numbers(value, name)
        if array.shape != frame.shape and array.shape[1:] == (2,):
            try:
                return cls(make_prompt(frame.shape, frame.aspect, contour=array).points)
            except InputError as error:
                raise InputError(f"Cannot use the {name}. {error}") from None
        mask = check_mask(array, frame.shape, name)
        if not mask.any():
            raise InputError(f"The {name} is empty: there is nothing to track.")
        box = bounds(mask)
        return cls(_few_vertices(trace(mask), frame.aspect), box, mask[box].copy())

    def through(self, edits: Edits, frame: Frame) -> "Keyframe":
        """With the pins as vertices. A mask stays as it is unless a pin lies off its border."""
        contour = apply_constraints(self.contour, edits, frame)
        on_border = nearest_on(self.contour, edits.pins)[0].max() <= 1
        return replace(self, contour=contour) if on_border else Keyframe(contour)

    def vertices(self, aspect: Array) -> Array:
        """The outline with enough vertices to bend, and few enough to edit."""
        if _FEWEST_VERTICES <= len(self.contour) <= _MOST_VERTICES:
            return self.contour
        return _few_vertices(self.contour, aspect)


def correspond(reference: Array, contour: Array, aspect: Array) -> Array:
    """The point of `contour` that answers to each vertex of `reference`; both anticlockwise."""
    count = len(reference)
    if len(contour) == count:  # as after a vertex was dragged
        choices = contour[(np.arange(count)[:, None] + np.arange(count)) % count]
    else:
        arc, perimeter = arc_positions(reference * aspect)
        starts = np.arange(_STARTS * count)[:, None] / (_STARTS * count)
        fractions = (starts + arc / perimeter) % 1
        path = np.concatenate((contour, contour[:1])) * aspect
        choices = along(path, fractions.ravel()).reshape(-1, count, 2) / aspect
    return choices[(((choices - reference) * aspect) ** 2).sum(axis=(1, 2)).argmin()]


def _few_vertices(contour: Array, aspect: Array) -> Array:
    """`VERTICES` vertices with the shape and corners of a contour that has any number."""
    contour = contour * aspect
    tip = np.hypot(*(contour - centroid(contour)).T).argmax()  # the same in a transposed image
    dense = untangle(resample(np.roll(contour, -tip, axis=0), _DENSE))
    return thin_out(dense, np.zeros(len(dense), dtype=bool), VERTICES) / aspect
