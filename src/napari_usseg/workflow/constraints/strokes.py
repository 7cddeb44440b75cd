"""Move one polygon so that it includes the inside strokes and excludes the outside strokes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from napari_usseg.base.errors import InputError
from napari_usseg.base.types import Array, Shape
from napari_usseg.geometry.bending import bend
from napari_usseg.geometry.contours import following, nearest_on, normals, points_at, untangle
from napari_usseg.geometry.masks import bounds, components, main_component, rasterise, trace
from napari_usseg.workflow.task import Edits

_MOST_PUSHES = 40
_CLEARANCE = 0.75  # pixels between a stroke and the outline that was pushed past it
_PIN_PRECEDENCE = 1.5  # pixels around a pin in which it overrules a stroke
_MOST_PIXELS_RANKED = 256
_AROUND_PIN = np.mgrid[-2:3, -2:3].reshape(2, -1).T


@dataclass(frozen=True)
class Strokes:
    """The painted pixels, cropped so that `inside[0, 0]` is the image's pixel `origin`."""

    origin: Array
    inside: Array
    outside: Array

    @classmethod
    def around(cls, contour: Array, edits: Edits) -> "Strokes | None":
        """The strokes of `edits` on a crop that holds the contour too; None if there are none."""
        masks = (edits.inside, edits.outside)
        painted = [mask for mask in masks if mask is not None and mask.any()]
        if not painted:
            return None
        boxes = [[(axis.start, axis.stop) for axis in bounds(mask)] for mask in painted]
        extent = np.vstack([contour, edits.pins, *np.transpose(boxes, (0, 2, 1))])
        low = np.maximum(np.floor(extent.min(axis=0)) - 2, 0).astype(int)
        high = np.ceil(extent.max(axis=0)).astype(int) + 3
        crop = np.s_[low[0] : high[0], low[1] : high[1]]
        nothing = np.zeros(painted[0][crop].shape, dtype=bool)
        inside, outside = (nothing if mask is None else mask[crop].copy() for mask in masks)
        if (inside & outside).any():
            row, col = np.argwhere(inside & outside)[0] + low
            raise InputError(f"The pixel ({row}, {col}) is painted both inside and outside.")
        for pin in edits.pins:
            for name, mask in (("inside", inside), ("outside", outside)):
                if _clear_around(mask, pin - low):
                    raise InputError(
                        f"The pinned point ({pin[0]:.0f}, {pin[1]:.0f}) lies within a stroke "
                        f"painted {name}; move the point or erase the stroke there."
                    )
        return cls(low, inside, outside)

    def as_edits(self, pins: Array, shape: Shape) -> Edits:
        """The strokes as masks of the whole image, with `pins`."""
        after = np.subtract(shape, self.origin) - self.inside.shape
        widths = np.column_stack((self.origin, after))
        return Edits(pins, np.pad(self.inside, widths), np.pad(self.outside, widths))

    def covered(self, contour: Array | Sequence[Array]) -> Array:
        """The crop's pixels that lie in a contour, or in the region that several bound."""
        paths = [contour] if isinstance(contour, np.ndarray) else contour
        return rasterise([path - self.origin for path in paths], self.inside.shape)

    def broken(self, contour: Array | Sequence[Array]) -> Array:
        """The (n, 2) painted pixels that lie on the wrong side of a contour, or of several."""
        covered = self.covered(contour)
        wrong = np.flatnonzero((self.inside & ~covered) | (self.outside & covered))
        return np.stack(np.divmod(wrong, covered.shape[1]), axis=1) + self.origin


def apply_strokes(
    contour: Array, strokes: Strokes, pins: Array, aspect: Array, reach: float
) -> Array:
    """Move a contour that passes through `pins` until every stroke is on its right side."""
    if len(strokes.broken(contour)) == 0:
        return contour

    def through(outline: Array, points: Array, stretch: float) -> Array:
        return bend(outline * aspect, points * aspect, stretch) / aspect

    pushed = contour = through(_without_severed_parts(contour, strokes), pins, reach)
    for push in range(_MOST_PUSHES):
        wrong = strokes.broken(pushed)
        if len(wrong) == 0:
            return pushed
        wrong = wrong[:: len(wrong) // _MOST_PIXELS_RANKED + 1]
        distances, positions = nearest_on(pushed * aspect, wrong * aspect)
        worst = distances.argmax()
        way = wrong[worst] - points_at(pushed, positions[[worst]])[0]
        if distances[worst] < 1e-6:  # the pixel's centre lies on the outline
            is_inside = strokes.inside[tuple(wrong[worst] - strokes.origin)]
            way = normals(pushed)[int(positions[worst]) % len(pushed)] * (1 if is_inside else -1)
        target = wrong[worst] + _CLEARANCE * way / max(np.hypot(*way), 1e-12)
        # Strokes of both kinds may lie close together, so the pushes become ever more local.
        pushed = through(pushed, np.vstack((pins, target)), reach * 0.9**push)
    carved = through(_carved(contour, strokes, pins), pins, 0.0)
    if len(strokes.broken(carved)):
        raise InputError("No single outline can satisfy these strokes and pinned points together.")
    return carved


def are_buried(pins: Array, stroke: Array) -> Array:
    """Which pins lie so deep in a stroke of (n, 2) pixels that no outline can obey both."""
    around = (np.rint(pins)[:, None] + _AROUND_PIN) @ (1, 1j)
    return np.asarray(np.isin(around, stroke @ (1, 1j)).all(axis=1))


def _clear_around(mask: Array, pin: Array) -> bool:
    """Erase the mask next to a pin, and say whether the pin lay deep inside it."""
    pixels = np.rint(pin).astype(int) + _AROUND_PIN
    on_mask = ((pixels >= 0) & (pixels < mask.shape)).all(axis=1)
    buried = on_mask.all() and mask[tuple(pixels.T)].all()
    mask[tuple(pixels[on_mask & (np.hypot(*(pixels - pin).T) <= _PIN_PRECEDENCE)].T)] = False
    return bool(buried)


def _without_severed_parts(contour: Array, strokes: Strokes) -> Array:
    """An outside stroke right across the outline cuts off what lies beyond it."""
    covered = strokes.covered(contour)
    left = covered & ~strokes.outside
    if not (left.any() or strokes.inside.any()):
        raise InputError("The strokes painted outside cover the whole outline.")
    if not left.any():
        return trace(strokes.inside) + strokes.origin
    kept = main_component(left, strokes.inside)
    severed = left & ~kept
    if np.count_nonzero(severed) <= 0.01 * np.count_nonzero(kept):
        return contour
    # Only the cut comes from the pixels; the rest keeps its own vertices.
    traced = trace(kept) + strokes.origin
    distances, positions = nearest_on(traced, contour)
    cut = np.flatnonzero(nearest_on(contour, traced)[0] > 1)
    order = np.concatenate((positions[distances < 1], cut)).argsort()
    spliced = np.vstack((contour[distances < 1], traced[cut]))[order]
    return untangle(spliced) if len(spliced) > 3 else traced


def _carved(contour: Array, strokes: Strokes, pins: Array) -> Array:
    """Follow winding strokes pixel by pixel, with channels to those that lie apart."""
    inside, outside, covered = (
        np.pad(mask, 1) for mask in (strokes.inside, strokes.outside, strokes.covered(contour))
    )
    # The border must pass each pin, so one pixel next to it goes inside and one outside.
    rows, cols = (
        (np.floor(pins - strokes.origin) + 1).clip(1, np.array(inside.shape) - 2).T.astype(int)
    )
    inside[rows, cols] = ~outside[rows, cols]
    outside[rows, cols + 1] = ~inside[rows, cols + 1]
    # One pixel more makes a thin slanted line one piece.
    widened = inside | following(inside) | following(inside.T).T
    frame = np.pad(np.zeros_like(strokes.inside), 1, constant_values=True)
    region = (covered | widened) & ~outside & ~frame
    region = _joined(region, main_component(region, inside), inside, outside | frame, False)
    region = ~_joined(~region, frame, outside, inside, True)
    return trace(region) + strokes.origin - 1


def _joined(region: Array, main: Array, wanted: Array, barred: Array, diagonal: bool) -> Array:
    """The region with a shortest channel from its `main` piece to each piece that is `wanted`."""
    from skimage.graph import MCP

    paths = MCP(np.where(barred, -1.0, np.where(region, 1e-9, 1.0)), fully_connected=diagonal)
    costs, _ = paths.find_costs(np.argwhere(main)[:1])
    labels, _ = components(region)
    region = region.copy()
    for label in np.unique(labels[wanted & (costs > 0.5)]):
        piece = np.argwhere(labels == label)
        end = tuple(piece[costs[tuple(piece.T)].argmin()])
        if np.isinf(costs[end]):
            raise InputError("A stroke is enclosed by strokes of the other kind; erase a gap.")
        region[tuple(np.transpose(paths.traceback(end)))] = True
    return region
