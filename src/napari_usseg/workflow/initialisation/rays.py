"""The first outline around a click, where the wall has gaps and no threshold closes it.

Rays leave the click, sampled at radii that grow geometrically, so that one search covers objects of
every size. Dynamic programming finds the smooth closed path across them with the most contrast.
"""

from typing import Any

import numpy as np

from napari_usseg.base.jit import kernel
from napari_usseg.base.types import Array
from napari_usseg.geometry.contours import centroid
from napari_usseg.geometry.window import Window
from napari_usseg.image.filters import blur_known
from napari_usseg.image.frame import Frame
from napari_usseg.image.grey_scale import GreyScale, check_not_blank

# Set by hand, on the training images.
_RAYS = 32
_SMALLEST_RADIUS = 2.5  # pixels
_GROWTH = 1.06  # from one radius to the next
_CELLS = 48  # along each side of a view
_ZOOM = 3.0  # from one view's cells to the next one's
_BLUR = 0.7  # cells
_SEARCHES = 3  # each starts from the centre of what the last one found
_SIGNS = {"auto": (1.0, -1.0), "dark": (1.0,), "bright": (-1.0,)}
_BRIGHT_HANDICAP = 0.1  # of its score: in a near tie, the object is dark

_DEPTH = 3  # radii averaged on each side of a border
_CLEAR_STEP = 0.48  # the step in amplitude that earns half of the highest score
_GRAIN = 16.0  # pixels; at smaller radii, speckle alone makes steps
_INTERIOR_SHARE = 0.4  # of the level inside a border, taken from the whole ray up to it
_WALL_COST = 0.04
_UNEVENNESS_COST = 0.5
_UNSEEN_COST = 0.3
_STIFFNESS = 0.012  # the cost of a squared change of radius index between rays
_STEEPEST = 5


def outline_by_rays(frame: Frame, point: Array, polarity: str) -> Array:
    """The anticlockwise contour around `point` that most looks like a border, in image pixels."""
    farthest = max((frame.aspect * frame.shape).max() / 2, 4 * _SMALLEST_RADIUS)
    views = _views(frame, point, farthest)
    radii = np.exp(np.arange(np.log(_SMALLEST_RADIUS), np.log(farthest), np.log(_GROWTH)))
    angles = np.arange(_RAYS) * (2 * np.pi / _RAYS)
    directions = np.stack([np.cos(angles), np.sin(angles)], axis=1)
    found = []
    for sign in _SIGNS[polarity]:
        centre = np.zeros(2)
        for _ in range(_SEARCHES):
            profiles = _sample(views, centre + directions[:, None] * radii[:, None])
            path, score = _closed_path(_scores(profiles, radii, sign))
            contour = centre + directions * radii[path, None] / _GROWTH**0.5
            centre = centroid(contour)
        handicap = _BRIGHT_HANDICAP * abs(score) if sign < 0 else 0.0
        found.append((score - handicap, contour))
    return point + max(found, key=lambda pair: pair[0])[1] / frame.aspect


def _views(frame: Frame, point: Array, farthest: float) -> Array:
    """Smoothed amplitudes on ever wider windows centred on `point`; NaN without evidence."""
    zooms = 1 + int(np.ceil(np.log(max(2 * farthest / _CELLS, 1)) / np.log(_ZOOM)))
    steps = [_ZOOM**zoom / frame.aspect for zoom in range(zooms)]
    windows = [Window(point - step * (_CELLS - 1) / 2, step, (_CELLS, _CELLS)) for step in steps]
    grey = np.stack([frame.average(window) for window in windows])
    check_not_blank(grey)
    views, share = blur_known(GreyScale.of(grey).amplitudes(grey), _BLUR)
    return np.where(share > 0.5, views, np.float32(np.nan))


@kernel
def _scores(profiles: Array, radii: Array, sign: float) -> Array:
    """How much each radius on each ray looks like the border of a dark (+1) or bright object.

    The level should rise there, and what lies within should be even and hold no other wall.
    """
    rays, count = profiles.shape
    levels = np.empty((rays, count))
    enclosed = np.empty((rays, count))  # the mean level up to each radius
    overall = np.empty(count)
    for k in range(count):
        overall[k] = 0.0
    for ray in range(rays):
        level, mass, area = 0.0, 0.0, 0.0
        for k in range(count):
            if not np.isnan(profiles[ray, k]):
                level = sign * profiles[ray, k]
            mass, area = mass + level * radii[k], area + radii[k]
            levels[ray, k], enclosed[ray, k] = level, mass / area
            overall[k] += mass / area / rays
    scores = np.empty((rays, count))
    for ray in range(rays):
        walls, unevenness, area, seen = 0.0, 0.0, 0.0, 0.0
        for k in range(count):
            before, after = 0.0, 0.0
            for depth in range(_DEPTH):
                before += levels[ray, max(k - 1 - depth, 0)] / _DEPTH
                after += levels[ray, min(k + depth, count - 1)] / _DEPTH
            trust = radii[k] / (radii[k] + _GRAIN)
            rise = after - _INTERIOR_SHARE * enclosed[ray, k] - (1 - _INTERIOR_SHARE) * before
            fall = max(before - after, 0.0)
            walls += trust * fall / (_CLEAR_STEP + fall)
            unevenness += abs(levels[ray, k] - overall[k]) * radii[k]
            area += radii[k]
            # From a click at the scan's edge, half of the rays see nothing whatever the object is.
            unseen = np.isnan(profiles[ray, k])
            seen = seen if unseen else trust
            scores[ray, k] = (
                trust * rise / (_CLEAR_STEP + abs(rise))
                - _WALL_COST * walls
                - _UNEVENNESS_COST * unevenness / area
                - _UNSEEN_COST * seen * unseen
            )
    return scores


@kernel
def _sample(views: Array, offsets: Array) -> Array:
    """The value at each offset from the views' centre, from the finest view that holds it."""
    values = np.empty((offsets.shape[0], offsets.shape[1]))
    middle = (_CELLS - 1) / 2
    for ray in range(offsets.shape[0]):
        for k in range(offsets.shape[1]):
            row, col, zoom = offsets[ray, k, 0], offsets[ray, k, 1], 0
            while max(abs(row), abs(col)) >= middle:
                row, col, zoom = row / _ZOOM, col / _ZOOM, zoom + 1
            if zoom >= len(views):
                values[ray, k] = np.nan
                continue
            top, left = int(row + middle), int(col + middle)
            down, across = row + middle - top, col + middle - left
            view = views[zoom]
            upper = (1 - across) * view[top, left] + across * view[top, left + 1]
            lower = (1 - across) * view[top + 1, left] + across * view[top + 1, left + 1]
            values[ray, k] = (1 - down) * upper + down * lower
    return values


@kernel
def _closed_path(scores: Array) -> tuple[Array, float]:
    """The radius on each ray, and the mean score. Of three laps, the middle one closes."""
    rays, count = scores.shape
    # Padding, and finding each origin only on the way back, let the forward loops vectorise.
    best = np.empty((3 * rays + 1, count + 2 * _STEEPEST))
    for step in range(len(best)):
        for k in range(best.shape[1]):
            best[step, k] = 0.0 if _STEEPEST <= k < count + _STEEPEST else -np.inf
    for step in range(3 * rays):
        before, after, gains = best[step], best[step + 1, _STEEPEST:], scores[step % rays]
        for k in range(count):
            highest = -np.inf
            for j in range(2 * _STEEPEST + 1):
                value = before[k + j] - _STIFFNESS * (j - _STEEPEST) ** 2
                highest = value if value > highest else highest
            after[k] = highest + gains[k]
    path = np.empty(rays, dtype=np.int64)
    here = _origin(best[-1], np.int64(0), best.shape[1], 0.0)
    score = best[-1, here] / (3 * rays)
    for step in range(3 * rays - 1, rays - 1, -1):
        path[step % rays] = here - _STEEPEST
        here = _origin(best[step], here, np.int64(_STEEPEST), _STIFFNESS)
    return path, score


@kernel
def _origin(values: Array, here: Any, reach: Any, stiffness: float) -> int:
    """The index within `reach` of `here` whose value is highest after the cost of the change."""
    highest, origin = -np.inf, here
    for k in range(max(here - reach, 0), min(here + reach + 1, len(values))):
        value = values[k] - stiffness * (k - here) ** 2
        if value > highest:
            highest, origin = value, k
    return origin
