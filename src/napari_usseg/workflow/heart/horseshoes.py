"""A wall that was drawn as a horseshoe, as the two borders that a prior holds for it."""

import numpy as np
import scipy

from napari_usseg.base.types import Array, Shape
from napari_usseg.geometry.contours import centroid
from napari_usseg.geometry.masks import bounds, rasterise, trace
from napari_usseg.geometry.topology import contains

_BETWEEN = -0.7  # cosine of the ways to the wall and to the cavity, from a pixel between them


def outside_of(wall: Array, cavity: Array, shape: Shape) -> Array:
    """The outer border of a wall that was given as that border, or as a horseshoe."""
    return wall if _is_outer(wall, cavity) else trace(_filled(wall, cavity, shape))


def _is_outer(wall: Array, cavity: Array) -> bool:
    return bool(contains(wall, centroid(cavity)[None])[0])


def inside_of(wall: Array, cavity: Array, shape: Shape) -> Array | None:
    """The cavity that a horseshoe leaves, with its base where `cavity` has it.

    None for a wall that was given as its outer border.
    """
    if _is_outer(wall, cavity):
        return None
    inside = scipy.ndimage.binary_opening(_filled(wall, cavity, shape) & ~rasterise(wall, shape))
    return trace(inside) if inside.any() else None


def _filled(wall: Array, cavity: Array, shape: Shape) -> Array:
    """The mask of a horseshoe, the cavity, and any gap where the cavity does not reach the wall."""
    muscle, blood = rasterise(wall, shape), rasterise(cavity, shape)
    both = muscle | blood
    if not (muscle.any() and blood.any()):
        return both
    box = bounds(both)
    to_muscle, to_blood = (
        scipy.ndimage.distance_transform_edt(
            ~mask[box], return_distances=False, return_indices=True
        )
        - np.indices(mask[box].shape)
        for mask in (muscle, blood)
    )
    lengths = np.hypot(*to_muscle) * np.hypot(*to_blood)
    both[box] |= (to_muscle * to_blood).sum(axis=0) < _BETWEEN * lengths
    return scipy.ndimage.binary_fill_holes(both | scipy.ndimage.binary_closing(both, iterations=3))
