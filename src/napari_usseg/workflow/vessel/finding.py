"""Decide whether a click lies in a vessel seen along its axis, and find its walls.

The scan sector is not used: a black lumen that crosses the whole scan looks like its edge.
"""

import numpy as np

from napari_usseg.base.errors import InputError
from napari_usseg.base.types import Array
from napari_usseg.geometry.contours import whole_image
from napari_usseg.image.frame import Frame
from napari_usseg.workflow.vessel.longitudinal import Band, find_band
from napari_usseg.workflow.vessel.tracker import refined
from napari_usseg.workflow.vessel.walls import lumen_contour

# Set by hand, on the training stills of ventricles, lesions, heads and transverse carotids.
_LEAST_COVER = 0.7
_LEAST_LENGTHS = 6.0, 4.0, 2.0  # in diameters, by the number of ends that run off the scan
_STATED = 0.6  # of those lengths, where the user has said that this is a vessel
_MEASURED_REACH, _OUTLINED_REACH = 9.0, 30.0  # diameters to each side of the click
_TO_THE_EDGE = 0.25  # diameters from the last station to the scan's edge


def longitudinal_walls(frame: Frame, point: Array) -> Array | None:
    """The isotropic walls of the vessel that runs through `point`, or None."""
    walls = _walls(frame, find_band(frame, point, _MEASURED_REACH), _STATED, 0.0)
    if walls is None:
        walls = _walls(frame, find_band(frame, point, _MEASURED_REACH, narrow=True), 1.0, 0.0)
    return walls


def longitudinal_lumen(frame: Frame, point: Array) -> Array | None:
    """The contour, in pixels, of what is clearly a vessel along its axis at `point`, or None."""
    frame = Frame(frame.pixels, frame.scale, frame.valid, whole_image(frame.shape))
    walls = _walls(frame, find_band(frame, point, _OUTLINED_REACH), 1.0, _TO_THE_EDGE)
    if walls is None:
        return None
    return (lumen_contour(walls) / frame.aspect).clip(-0.5, np.array(frame.shape) - 0.5)


def _walls(frame: Frame, band: Band | None, strictness: float, beyond: float) -> Array | None:
    if band is None or band.cover < _LEAST_COVER:
        return None
    if band.length < strictness * _LEAST_LENGTHS[sum(band.open_ends)]:
        return None
    try:
        return refined(frame, band.walls(beyond))
    except InputError:  # the fitted walls meet, so this was no vessel
        return None
