"""The shape of a vessel's walls in either view, and the ways in which they can move.

Positions are isotropic (`pixels * aspect`). Walls are (2, n, 2) vertices along the vessel, the
near wall first, or (1, n, 2) vertices of a ring across it.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.polynomial import legendre

from napari_usseg.base.errors import InputError
from napari_usseg.base.types import Array
from napari_usseg.geometry import contours

SECTIONS = 24
"""The number of stretches, of both walls together, that are each matched as one profile."""
RAYS = 16
"""The number of rays in a section."""
DEGREE = 4
"""The degree of the polynomials that a wall along the vessel bends by."""

_WALL_VERTICES, _RING_VERTICES = 16, 64
_NARROWEST = 3.0  # pixels


@dataclass(frozen=True)
class WallModel:
    """Rays across the walls, and a linear model of their motion.

    Attributes
    ----------
    points, normals : (rays, 2) arrays
        Where each ray meets its wall, and its direction away from the lumen.
    modes : (k, rays, 2) array
        Displacements of the points. The first two are rigid, the third widens the lumen by two
        pixels, and the rest change its shape.
    count : int
        The number of walls: 2, or 1 for a ring.
    """

    points: Array
    normals: Array
    modes: Array
    count: int

    @classmethod
    def of(cls, walls: Array | list[Array]) -> "WallModel":
        """From one closed path, or from two open ones over the stretch that they share."""
        model = _ring(walls[0]) if len(walls) == 1 else _tube(walls[0], walls[1])
        if not model.diameter >= _NARROWEST:
            raise InputError(f"The walls must lie at least {_NARROWEST:g} pixels apart.")
        return model

    @cached_property
    def diameter(self) -> float:
        """The diameter before any motion."""
        return float(diameter_of(self.vertices(self.points)))

    def moved(self, pose: Array) -> Array:
        """The points, displaced by `pose` times the modes."""
        return self.points + (pose @ self.modes.reshape(len(pose), -1)).reshape(-1, 2)

    def outward(self, distances: Array) -> Array:
        """The displacement of the points that moves each wall outward by its distance."""
        return np.repeat(distances, len(self.points) // self.count)[:, None] * self.normals

    def vertices(self, points: Array) -> Array:
        """The walls through one point for each ray."""
        if self.count == 1:
            return points[None, :: len(points) // _RING_VERTICES]
        chosen = np.linspace(0, len(points) // 2 - 1, _WALL_VERTICES).round().astype(int)
        return points.reshape(2, -1, 2)[:, chosen]


def diameter_of(walls: Array) -> Array:
    """The diameter of (..., walls, n, 2) vertices.

    It is the mean distance of two walls at right angles to their centre line, or the diameter of
    the circle with a ring's area.
    """
    if walls.shape[-3] == 1:
        ring = walls[..., 0, :, :]
        return np.sqrt(2 * np.abs(_cross(ring, np.roll(ring, -1, axis=-2)).sum(axis=-1)) / np.pi)
    near, far = walls[..., 0, :, :], walls[..., 1, :, :]
    tangent = np.gradient(near + far, axis=-2)
    return (np.abs(_cross(far - near, tangent)) / np.linalg.norm(tangent, axis=-1)).mean(axis=-1)


def lumen_contour(walls: Array) -> Array:
    """The anticlockwise contour of the region within the walls."""
    return contours.anticlockwise(np.vstack([walls[0], *walls[1:, ::-1]]).astype(np.float64))


def axes_of(chord: Array) -> Array:
    """Unit vectors along `chord` and across it. The second points down the image."""
    along = chord / np.hypot(*chord) * (1 if (chord[1], chord[0]) > (0, 0) else -1)
    return np.array([along, [along[1], -along[0]]])


def _cross(first: Array, second: Array) -> Array:
    return first[..., 0] * second[..., 1] - first[..., 1] * second[..., 0]


def _tube(first: Array, second: Array) -> WallModel:
    one, other = first[-1] - first[0], second[-1] - second[0]
    chord = one + (other if one @ other >= 0 else -other)
    if not chord.any():
        raise InputError("The walls must run along the vessel, and not end where they begin.")
    axes = axes_of(chord)
    paths = [path @ axes.T for path in (first, second)]
    paths = [path[path[:, 0].argsort()] for path in paths]
    start, end = max(path[0, 0] for path in paths), min(path[-1, 0] for path in paths)
    if end - start < _NARROWEST:
        raise InputError("The two walls must face each other.")
    along = np.linspace(start, end, SECTIONS * RAYS // 2)
    near, far = sorted((np.interp(along, *path.T) for path in paths), key=np.mean)
    if (near >= far).any():
        raise InputError("The two walls cross each other.")
    side = np.repeat([-1.0, 1.0], len(along))
    bends = np.tile(legendre.legvander(np.linspace(-1, 1, len(along)), DEGREE).T, 2)
    sizes = np.vstack([bends[:2], side * bends, bends[2:]])
    points = np.c_[np.tile(along, 2), np.r_[near, far]] @ axes
    return WallModel(points, np.outer(side, axes[1]), sizes[..., None] * axes[1], 2)


def _ring(path: Array) -> WallModel:
    path = contours.anticlockwise(path)
    points = contours.resample(path, SECTIONS * RAYS)
    radii = points - contours.centroid(path)
    # Rings of different keyframes are blended vertex by vertex, so all start at the top.
    first = np.abs(np.arctan2(radii[:, 1], -radii[:, 0])).argmin()
    points, radii = np.roll(points, -first, axis=0), np.roll(radii, -first, axis=0)
    angle = np.arctan2(*radii.T)
    normals = np.c_[np.sin(angle), np.cos(angle)]
    waves = [np.ones_like(angle), *(wave(k * angle) for k in (2, 3) for wave in (np.cos, np.sin))]
    shifts = np.broadcast_to(np.eye(2)[:, None], (2, *points.shape))
    return WallModel(points, normals, np.vstack([shifts, np.array(waves)[..., None] * normals]), 1)
