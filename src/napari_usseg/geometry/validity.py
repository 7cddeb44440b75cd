"""Keep a region valid while its vertices move: no crossings, and holes within their pieces."""

from collections.abc import Callable

import numpy as np

from napari_usseg.base.types import Array
from napari_usseg.geometry import contours, topology
from napari_usseg.geometry.outline import Outline

_LOCAL_ROUNDS = 24
_FIRST_REACH, _REACH_GROWTH = 0.03, 1.15  # of the outline's extent; in each round


def is_valid(outline: Outline) -> bool:
    """Whether a region's paths are anticlockwise, do not cross, and nest as `is_hole` says."""
    if not outline.closed:
        return True
    paths = outline.paths
    if not all(len(path) > 2 and contours.signed_area(path) > 0 for path in paths):
        return False
    if topology.find_crossing(paths) is not None:
        return False
    return len(paths) == 1 or all(
        is_hole == (parent is not None and not outline.is_hole[parent])
        for is_hole, parent in zip(outline.is_hole, topology.parents(paths), strict=True)
    )


def simplified(outline: Outline, simplify: Callable[[int, int], Array]) -> Outline:
    """The outline with `simplify(index, detail)` in place of each path.

    `detail` multiplies the number of vertices. It rises from 1 until the paths do not cross.
    """
    for detail in (1, 2, 4):
        paths = tuple(simplify(index, detail) for index in range(len(outline.paths)))
        if is_valid(candidate := outline.with_paths(paths)):
            return candidate
    return outline


def uncrossed(outline: Outline, earlier: Outline) -> Outline:
    """The outline made valid without losing a vertex. `earlier` is valid, vertex for vertex.

    An affine map cannot make paths cross. So the vertices around each crossing go back towards
    the affine image of `earlier` that fits the outline best.
    """
    if is_valid(outline):
        return outline
    vertices, safe = outline.vertices, earlier.vertices
    design = np.column_stack((safe - safe.mean(axis=0), np.ones(len(safe))))
    affine = np.linalg.lstsq(design, vertices, rcond=None)[0]
    if np.linalg.det(affine[:2]) > 0.1:
        safe = design @ affine
    reach = _FIRST_REACH * np.ptp(safe, axis=0).max()
    for _ in range(_LOCAL_ROUNDS):
        if (crossing := topology.find_crossing(outline.paths)) is None:
            break
        distances = np.linalg.norm(vertices[:, None] - crossing.ends, axis=2).min(axis=1)
        vertices = vertices + 0.5 * np.exp(-((distances / reach) ** 2))[:, None] * (safe - vertices)
        outline, reach = outline.with_vertices(vertices), reach * _REACH_GROWTH
    return outline if is_valid(outline) else outline.with_vertices(safe)


def without_crossings(outline: Outline) -> Outline:
    """Make any region valid: cut off each path's loops, and drop paths that cross others."""
    if is_valid(outline):
        return outline
    paths = [contours.anticlockwise(contours.untangle(path)) for path in outline.paths]
    paths = paths[:1] + [path for path in paths[1:] if contours.signed_area(path) > 0]
    while len(paths) > 1 and (crossing := topology.find_crossing(paths)) is not None:
        del paths[max(*crossing.paths, 1)]
    return Outline.nested(paths)
