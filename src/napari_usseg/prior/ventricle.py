"""The built-in prior: left ventricles in apical views, drawn from a geometric model.

The dimensions are round figures for adult hearts, normal to dilated; none was fitted to labels.
Coordinates are millimetres, with the probe at (0, 0), depth along the rows and the septum or the
inferior wall on the left.
"""

from functools import cache

import numpy as np

from napari_usseg.base.types import Array
from napari_usseg.prior.model import Prior
from napari_usseg.prior.training import prior_from_outlines

_HEARTS = 24
_WALL_POINTS = 24


@cache
def ventricle_prior() -> Prior:
    """A shape prior for the left ventricle in apical two- and four-chamber views.

    It needs no training, and holds end-diastolic and end-systolic cavities closed by a straight
    line between the mitral hinges. It works best with the apex and both hinges as the prompt.
    """
    return prior_from_outlines(model_cavities())


def is_ventricle_prior(prior: Prior) -> bool:
    """Whether this is `ventricle_prior()`, or a saved copy of it."""
    return prior.label_count == 4 * _HEARTS and prior.fingerprint == ventricle_prior().fingerprint


def model_cavities() -> list[Array]:
    """Each model heart's cavity in both views and both phases, as polygons in millimetres."""
    normal = np.random.default_rng(0).normal
    cavities = []
    for _ in range(_HEARTS):
        length = normal(82, 8)
        width = length * normal(0.58, 0.06)
        apex = np.array([normal(22, 4), normal(0, 4)])
        squeeze = normal(0.22, 0.06)  # of the width, from diastole to systole
        for view in (4, 2):
            wall = {
                "bluntness": normal(2.2, 0.15),
                "widest": normal(0.35, 0.06),
                # The septum is straighter than the lateral wall; two-chamber walls are more alike.
                "bow": normal(0.11 * (1 if view == 4 else 0.5), 0.07),
                "slant": normal(-0.05, 0.12),
            }
            annulus, tilt = width * normal(0.75, 0.06), normal(0.1, 0.1)
            turn = np.array([[np.cos(tilt), np.sin(tilt)], [-np.sin(tilt), np.cos(tilt)]])
            for sizes in (
                (length, width, annulus),
                (length * (1 - 0.6 * squeeze), width * (1 - squeeze), annulus * (1 - squeeze / 2)),
            ):
                cavities.append(apex + _cavity(*sizes, **wall) @ turn)
    return cavities


def _cavity(
    length: float,
    width: float,
    annulus: float,
    *,
    bluntness: float,
    widest: float,
    bow: float,
    slant: float,
) -> Array:
    """A bullet from hinge to hinge, with its apex at (0, 0).

    From the level `widest` (0 at the base, 1 at the apex) it closes as a superellipse of exponent
    `bluntness`, and narrows as a parabola to the annulus. `bow` bends the long axis, in widths,
    and `slant` is the slope of the base.
    """
    angle = np.linspace(-np.pi / 2, np.pi / 2, 2 * _WALL_POINTS + 1)
    level = np.cos(angle)
    dome = (1 - (np.maximum(level - widest, 0) / (1 - widest)) ** bluntness) ** (1 / bluntness)
    waist = (np.maximum(widest - level, 0) / widest) ** 2
    across = np.sign(angle) * (width * dome - (width - annulus) * waist) / 2
    depth = (1 - level) * (length + slant * across)
    return np.stack([depth, across + 4 * bow * width * level * (1 - level)], axis=1)
