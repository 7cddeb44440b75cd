"""Find the part of a frame that the probe scanned.

Scanners paint the surround in flat values, and what they write on it is thin. The echoes are what
is left. Their convex hull takes cavities and shadows back in, however black they are.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from napari_usseg.base.types import Array
from napari_usseg.geometry.contours import (
    beyond,
    corners_of,
    nearest_on,
    second_moments,
    signed_area,
    whole_image,
)
from napari_usseg.geometry.masks import bounds, components, rasterise
from napari_usseg.image.echoes import SMALLEST_PATCH, find_echoes, is_ink
from napari_usseg.image.fans import separate_fans
from napari_usseg.image.grid import count_around, hull_of, share
from napari_usseg.image.hollow import hollow_of
from napari_usseg.image.probe import probe_side
from napari_usseg.image.screen import Screen

# Set by hand, on generated screens and scanners' sample files.
_EDGE_ERROR = 0.015  # of the image's longer side
_SMALL_SCAN = 0.4  # of each side of the image
_FULL = 0.95  # the share of its bounding box that a rectangle fills
_MARGIN = 0.04  # of a black screen's side, between its edge and the scan on it
_CINE_FRAMES = 7


class ScanLayout(NamedTuple):
    """Convex polygons round all echoes, each of several fans, and each curved probe's hollow."""

    sector: Array
    fans: tuple[Array, ...] = ()
    hollows: tuple[Array, ...] = ()


def find_sector(pixels: Array, valid: Array | None = None) -> Array:
    """The scan's extent, without the surround and what is written on it.

    Parameters
    ----------
    pixels : (rows, cols) or (rows, cols, 3 or 4) array
        Only a fixed number of them are read.
    valid : (rows, cols) bool array, optional
        False where the scan is known not to be.

    Returns
    -------
    (n, 2) array
        A convex anticlockwise polygon in pixels: the whole image if that has no surround.
    """
    return shared_sector([pixels], valid)


def spread_indices(count: int) -> list[int]:
    """The frames of a cine from which its sector is found."""
    return np.linspace(0, count - 1, min(count, _CINE_FRAMES)).round().astype(int).tolist()


def shared_sector(frames: Sequence[Array], valid: Array | None = None) -> Array:
    """`find_sector` for a few frames of one cine. What moves is scan, and still text is not."""
    return find_layout(frames, valid).sector


def find_layout(frames: Sequence[Array], valid: Array | None = None) -> ScanLayout:
    """The sector that `frames` share, with its separate fans and its hollows."""
    greys = [_grey(pixels) for pixels in frames]
    shape = greys[0].shape

    def within(low: Array, high: Array) -> tuple[ScanLayout, bool]:
        crop = np.s_[low[0] : high[0], low[1] : high[1]]
        screen = Screen.of([grey[crop] for grey in greys], None if valid is None else valid[crop])
        sector, *parts = _layout(screen, greys[0][crop].shape)
        moved = ScanLayout(low + sector, *(tuple(low + each for each in part) for part in parts))
        return moved, bool(screen and screen.is_black)

    screen = Screen.of(greys, valid)
    layout = _layout(screen, shape)
    low, high = corners_of(layout.sector)
    size = high - low
    if (size < _SMALL_SCAN * np.array(shape)).all():
        # A small scan got few samples: look again from closer.
        low = np.maximum(np.floor(low - size / 4), 0).astype(int)
        layout = within(low, np.ceil(high + size / 4).astype(int) + 1)[0]
    elif screen and not screen.is_black and signed_area(layout.sector) > _FULL * size.prod():
        # A rectangle on white or grey is a linear scan, or a black screen with a scan on it.
        inner, is_black = within(*np.rint([low + size / 100, high - size / 100]).astype(int))
        margins = (corners_of(inner.sector) - (low, high)) * [[1], [-1]]
        has_margins = (margins > _MARGIN * size).all()
        if is_black and (has_margins or probe_side(inner.sector, np.ones(2)) is not None):
            layout = inner
    is_object = signed_area(layout.sector) < shape[0] * shape[1] / 2 and _is_ellipse(layout.sector)
    return ScanLayout(whole_image(shape)) if is_object else layout


def extend_sector(sector: Array, marks: Array, pixels: Array, valid: Array | None = None) -> Array:
    """The sector, grown to take in the echoes that the user marked outside it.

    `marks` are (n, 2) points: a click, or points along an outline or a stroke. Marks on the bare
    surround change nothing, so an outline may cross the scan's edge.
    """
    if not beyond(sector, marks).any():
        return sector
    points = np.vstack([marks, marks.mean(axis=0)])
    is_stray = beyond(sector, points)
    error = _EDGE_ERROR * max(pixels.shape[:2])
    is_stray[is_stray] = nearest_on(sector, points[is_stray])[0] > error
    if not is_stray.any() or (screen := Screen.of([_grey(pixels)], valid)) is None:
        return sector
    corners, at = (np.rint(screen.to_grid(each)).astype(int) for each in (sector, points))
    scan, strays = rasterise(corners, screen.levels.shape), np.zeros_like(screen.blank)
    scan[*corners.T] = strays[*at[is_stray].T] = True
    lit = screen.lit & (count_around(scan, 1) == 0)
    labels, sizes = components(count_around(lit, 1) > 1)
    marked = np.bincount(labels[count_around(strays, 1) > 0], minlength=len(sizes)) > 0
    large = sizes >= SMALLEST_PATCH
    candidates = (marked | large) if is_stray[-1] else (marked & large)
    marked[0] = candidates[0] = False
    for label in np.flatnonzero(candidates):
        piece = lit & (labels == label)
        # The middle of a black lumen touches no echo, but lies between its walls.
        is_wall = is_stray[-1] and not beyond(hull_of(scan | piece), at[-1:])[0]
        candidates[label] = (marked[label] or is_wall) and not is_ink(piece, screen.levels)
    if not candidates.any():
        return sector
    echoes = count_around(lit & candidates.take(labels), 1) > 0
    return screen.to_pixels(hull_of(scan | echoes | (strays & is_stray[-1])))


def _is_ellipse(polygon: Array) -> bool:
    """No shape has more area for its second moments than an ellipse; a rectangle has 95.5%."""
    ellipse_area = 4 * np.pi * np.sqrt(abs(np.linalg.det(second_moments(polygon))))
    return bool(signed_area(polygon) > 0.992 * ellipse_area)


def _grey(pixels: Array) -> Array:
    return pixels if pixels.ndim == 2 else pixels[..., 1]


def _layout(screen: Screen | None, shape: tuple[int, ...]) -> ScanLayout:
    """The hull of the echoes, or else all of the image but its banners."""
    if screen is None or not screen.blank.any():
        return ScanLayout(whole_image(shape))
    if (scan := find_echoes(screen)) is not None:
        sector, fans = screen.to_pixels(hull_of(scan)), separate_fans(scan, screen)
        hollows = (hollow_of(outline, screen) for outline in fans or [sector])
        return ScanLayout(sector, fans, tuple(each for each in hollows if each is not None))
    scan, free = np.zeros_like(screen.bands), ~screen.bands
    scan[bounds(free) if share(free) > 0.5 else ...] = True
    return ScanLayout(screen.to_pixels(hull_of(scan)))
