"""Whether an outline can be a lumen, or a left ventricle's cavity in an apical view."""

import numpy as np

from napari_usseg.geometry.contours import convex_hull, second_moments, signed_area
from napari_usseg.geometry.outline import Outline

# Set by hand: stray pixels and papillary muscles pass.
_MOST_IN_OTHER_PIECES = 0.1  # of the main piece's area
_MOST_IN_HOLES = 0.15

# Set outside the range of 640 CAMUS training cavities. They fill 0.83 or more of their convex
# hull, where myocardia fill at most 0.59, and are 1.22 to 4.75 times as long as wide. The
# roundest of the 200 validation cavities is at 1.14.
_LEAST_SOLIDITY = 0.72
_LEAST_ELONGATION = 1.1
_MOST_ELONGATION = 7.0


def lumen_problem(outline: Outline) -> str | None:
    """Why the outline is not one filled region, or None."""
    if not outline.closed:
        return "The outline is open, so it encloses no cavity. Draw a closed one."
    areas, holes = np.array([signed_area(path) for path in outline.paths]), outline.is_hole
    if areas[list(holes)].sum() > _MOST_IN_HOLES * areas[0]:
        return "The outline is a ring, as a wall is. Choose the label of the cavity inside it."
    if areas[np.logical_not(holes)][1:].sum() > _MOST_IN_OTHER_PIECES * areas[0]:
        return "The outline is in several pieces, so it is not one cavity. Keep only the cavity."
    return None


def cavity_problem(outline: Outline, *, may_be_round: bool = False) -> str | None:
    """Why an outline in square pixels is no ventricle's cavity, or None."""
    if problem := lumen_problem(outline):
        return problem
    contour = outline.contour
    if signed_area(contour) < _LEAST_SOLIDITY * signed_area(convex_hull(contour)):
        return "The outline is hollow, as the myocardium is. Choose the label of the cavity."
    across, along = np.sqrt(np.linalg.eigvalsh(second_moments(contour)))
    if along > _MOST_ELONGATION * across:
        return "The outline is too thin for a ventricle. Choose the label of the cavity."
    if along < _LEAST_ELONGATION * across and not may_be_round:
        return "The outline is round, unlike a ventricle in an apical view. Check the view."
    return None
