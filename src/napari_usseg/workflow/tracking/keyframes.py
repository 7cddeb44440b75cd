"""Outlines that the user gave, and the vertices that stand for them in the other frames."""

from dataclasses import dataclass, replace

import numpy as np

from napari_usseg.base.checks import as_numbers, check_mask
from napari_usseg.base.errors import InputError
from napari_usseg.base.types import Array
from napari_usseg.geometry.bending import thin_out
from napari_usseg.geometry.contours import along, centroid, path_length, resample, untangle
from napari_usseg.geometry.masks import bounds
from napari_usseg.geometry.outline import Outline, OutlineLike, is_contour
from napari_usseg.geometry.prompt import check_on_image
from napari_usseg.geometry.validity import simplified
from napari_usseg.image.frame import Frame
from napari_usseg.workflow.constraints.outlines import constrained_outline
from napari_usseg.workflow.task import Edits

VERTICES = 48

_FEWEST_VERTICES, _MOST_VERTICES = 16, 128  # of a path that is tracked as it was given
_DENSE = 8  # samples for each vertex that is kept


@dataclass(frozen=True)
class Keyframe:
    """A given outline. One that came as a mask also keeps that mask's `pixels` within `bounds`."""

    outline: Outline
    bounds: tuple[slice, slice] | None = None
    pixels: Array | None = None

    @classmethod
    def checked(cls, value: OutlineLike, frame: Frame, name: str) -> "Keyframe":
        """From an `Outline`, (n, 2) vertices, or a mask of the frame's shape."""
        if isinstance(value, Outline) or is_contour(as_numbers(value, name), frame.shape):
            try:
                outline = Outline.of(value, name="contour")
                check_on_image(outline.vertices, frame.shape, "outline")
            except InputError as error:
                raise InputError(f"Cannot use the {name}. {error}") from None
            return cls(outline)
        mask = check_mask(value, frame.shape, name)
        if not mask.any():
            raise InputError(f"The {name} is empty: there is nothing to track.")
        box, traced = bounds(mask), Outline.from_mask(mask)

        def thinned(index: int, detail: int) -> Array:
            path = traced.paths[index]
            if index and len(path) <= VERTICES:
                return path
            return _thinned(path, frame.aspect, detail * VERTICES)

        return cls(simplified(traced, thinned), box, mask[box].copy())

    def through(self, edits: Edits, frame: Frame) -> "Keyframe":
        """With the pins as vertices. A mask stays as it is unless a pin lies off its border."""
        outline = constrained_outline(self.outline, edits, frame)
        on_border = self.outline.nearest_path(edits.pins)[1].max() <= 1
        return replace(self, outline=outline) if on_border else Keyframe(outline)


def trackable(outline: Outline, aspect: Array) -> Outline:
    """The outline with enough vertices to bend, and few enough to edit."""
    if outline.kind == "pair":
        return outline

    def resampled(index: int, detail: int) -> Array:
        path = outline.paths[index]
        is_speck = index > 0 and np.ptp(path, axis=0).max() < _FEWEST_VERTICES
        if len(path) <= _MOST_VERTICES and (is_speck or len(path) >= _FEWEST_VERTICES):
            return path
        return (_thinned if outline.closed else _curve_vertices)(path, aspect, detail * VERTICES)

    return simplified(outline, resampled)


def _thinned(contour: Array, aspect: Array, count: int) -> Array:
    """`count` vertices with the shape and corners of a contour that has any number."""
    contour = contour * aspect
    tip = np.hypot(*(contour - centroid(contour)).T).argmax()  # the same in a transposed image
    dense = untangle(resample(np.roll(contour, -tip, axis=0), _DENSE * count))
    return thin_out(dense, np.zeros(len(dense), dtype=bool), count) / aspect


def _curve_vertices(curve: Array, aspect: Array, count: int) -> Array:
    """`count` evenly spaced points of an open curve. A coarse curve's corners are among them."""
    curve = curve * aspect
    fractions = np.linspace(0, 1, count)
    if len(curve) < count:
        corners = np.array([path_length(curve[:end]) for end in range(2, len(curve))])
        corners /= path_length(curve)
        fractions[np.rint(corners * (count - 1)).astype(int).clip(1, count - 2)] = corners
    return along(curve, fractions) / aspect
