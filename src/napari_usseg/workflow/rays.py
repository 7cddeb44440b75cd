"""The first outline around a click, where the wall has gaps and no threshold closes it.

Rays leave the click, sampled at radii that grow geometrically, so that one search covers objects of
every size. Dynamic programming finds the smooth closed path across them with the most contrast.
"""

import numpy as np

from napari_usseg.base.jit import kernel
from napari_usseg.base.types import Array
from napari_usseg.geometry.contours import centroid
from napari_usseg.geometry.window import Window
from napari_usseg.speckle.frame import Frame
from napari_usseg.speckle.noise import GreyScale

Q = dict(sat=.48,stiff=.012,grain=16.,cross=.04,again=1,mix=.4,bright=.9,glob=.5,unseen=.3,blur=4,pull=1.)
_DEPTH = 3
_RAYS = 32
_GROWTH = 1.06
_SMALLEST_RADIUS = 2.5
_CELLS = 48
_ZOOM = 3.0
_STEEPEST = 5


def outline_by_rays(frame: Frame, point: Array, polarity: str) -> Array:
    extent = (frame.shape * frame.aspect).max()
    farthest = max(0.5 * extent, 4 * _SMALLEST_RADIUS)
    zooms = 1 + int(np.ceil(np.log(max(2 * farthest / _CELLS, 1)) / np.log(_ZOOM)))
    steps = [_ZOOM**zoom / frame.aspect for zoom in range(zooms)]
    windows = [Window(point - step * (_CELLS - 1) / 2, step, (_CELLS, _CELLS)) for step in steps]
    views = np.stack([frame.average(window) for window in windows])
    views = GreyScale.of(views).amplitudes(views)
    for _ in range(int(Q["blur"])):
        v = views[0 if _ else slice(None)]
        v[..., 1:-1, :] = (v[..., :-2, :] + 2 * v[..., 1:-1, :] + v[..., 2:, :]) / 4
        v[..., 1:-1] = (v[..., :-2] + 2 * v[..., 1:-1] + v[..., 2:]) / 4
    radii = _SMALLEST_RADIUS * _GROWTH ** np.arange(np.log(farthest / _SMALLEST_RADIUS) / np.log(_GROWTH))
    angles = np.arange(_RAYS) * (2 * np.pi / _RAYS)
    directions = np.stack([np.cos(angles), np.sin(angles)], axis=1)
    best = []
    for sign in {"auto": (1, -1), "dark": (1,), "bright": (-1,)}[polarity]:
        centre = np.zeros(2)
        for _ in range(int(Q["again"]) + 1):
            profiles = _sample(views, centre + directions[:, None] * radii[:, None])
            scores = _scores(profiles, radii, float(sign), tuple(float(Q[k]) for k in "sat grain mix cross glob unseen".split()))
            path, score = _closed_path(scores, Q["stiff"])
            contour = centre + directions * radii[path, None] / _GROWTH**0.5
            centre = Q["pull"] * centroid(contour)
        best.append((score * (1 if sign > 0 else Q["bright"]), contour))
    return point + max(best, key=lambda b: b[0])[1] / frame.aspect


@kernel
def _scores(profiles: Array, radii: Array, sign: float, q) -> Array:
    """How much each radius on each ray looks like the border of a dark (+1) or bright object."""
    sat, grain, mix, cross, glob, unseen = q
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
        walls, unevenness, area = 0.0, 0.0, 0.0
        for k in range(count):
            before, after = 0.0, 0.0
            for depth in range(_DEPTH):
                before += levels[ray, max(k - 1 - depth, 0)] / _DEPTH
                after += levels[ray, min(k + depth, count - 1)] / _DEPTH
            trust = radii[k] / (radii[k] + grain)
            rise = after - mix * enclosed[ray, k] - (1 - mix) * before
            fall = max(before - after, 0.0)
            walls += trust * fall / (sat + fall)
            unevenness += abs(levels[ray, k] - overall[k]) * radii[k]
            area += radii[k]
            scores[ray, k] = (
                trust * rise / (sat + abs(rise))
                - cross * walls
                - glob * unevenness / area
                - unseen * np.isnan(profiles[ray, k])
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
            upper = (1 - across) * views[zoom, top, left] + across * views[zoom, top, left + 1]
            lower = (1 - across) * views[zoom, top + 1, left] + across * views[zoom, top + 1, left + 1]
            values[ray, k] = (1 - down) * upper + down * lower
    return values


@kernel
def _closed_path(scores: Array, stiffness: float) -> tuple[Array, float]:
    """The radius on each ray, and the mean score. Of three laps, the middle one closes."""
    rays, count = scores.shape
    best = np.empty((3 * rays + 1, count))
    came_from = np.empty((3 * rays, count), dtype=np.int64)
    for k in range(count):
        best[0, k] = 0.0
    for step in range(3 * rays):
        for k in range(count):
            highest, origin = -np.inf, k
            for j in range(max(k - _STEEPEST, 0), min(k + _STEEPEST + 1, count)):
                value = best[step, j] - stiffness * (j - k) ** 2
                if value > highest:
                    highest, origin = value, j
            best[step + 1, k], came_from[step, k] = highest + scores[step % rays, k], origin
    here = np.int64(0)
    for k in range(count):
        if best[-1, k] > best[-1, here]:
            here = k
    score = best[-1, here] / (3 * rays)
    path = np.empty(rays, dtype=np.int64)
    for step in range(3 * rays - 1, rays - 1, -1):
        path[step % rays] = here
        here = came_from[step, here]
    return path, score
