"""Find a vessel seen across its axis: a round dark lumen within brighter tissue."""

import numpy as np

from napari_usseg.base.errors import InputError
from napari_usseg.base.types import Array
from napari_usseg.geometry import contours
from napari_usseg.geometry.window import Window
from napari_usseg.image.frame import Frame
from napari_usseg.image.grey_scale import GreyScale
from napari_usseg.workflow.segmentation import segment
from napari_usseg.workflow.vessel.interface import snap_to_interface
from napari_usseg.workflow.vessel.longitudinal import BRIGHTEST_LUMEN
from napari_usseg.workflow.vessel.profiles import Patch

# Set by hand, on phantoms and the training stills of transverse carotids.
_HARMONICS = 3  # of the ring's radius
_LONGEST = 2.0  # long axis over short axis
_SMALLEST_RADIUS = 4.0  # pixels; a smaller ring is a hole in the speckle or in a letter
_LEAST_CONTRAST = 3.0  # the rise from lumen to wall, in standard deviations of the lumen
_FAINTEST_SIDE = 0.12  # of that rise
_RAYS, _SECTIONS = 96, 16


def transverse_wall(frame: Frame, point: Array) -> Array | None:
    """The isotropic wall of the round vessel at `point`, or None."""
    grey = frame.pick(Window(np.zeros(2), np.ones(2), frame.shape))
    scale = GreyScale.of(grey[::4, ::4])
    # Colour flow counts as blood, and so looks as a scan's black surround does.
    filled = np.nan_to_num(grey - scale.black)
    try:
        outline = segment(filled, point, spacing=frame.scale).contour * frame.aspect
        ring = snap_to_interface(frame, _smoothed(outline)[None])
    except InputError:
        return None
    short, long = np.linalg.eigvalsh(contours.second_moments(ring[0]))
    holds_click = not contours.beyond(ring[0], point[None] * frame.aspect)[0]
    plain = Frame(filled, frame.scale, sector=contours.whole_image(frame.shape))
    is_vessel = (
        holds_click and long <= _LONGEST**2 * short and _encloses_lumen(plain, ring[0], scale.span)
    )
    return ring if is_vessel else None


def _smoothed(contour: Array) -> Array:
    centre = contours.centroid(contour)
    offsets = contours.resample(contour, _RAYS) - centre
    angles = np.linspace(0, 2 * np.pi, _RAYS, endpoint=False)
    radii = np.interp(angles, np.arctan2(*offsets.T), np.hypot(*offsets.T), period=2 * np.pi)
    radii = np.fft.irfft(np.fft.rfft(radii)[: _HARMONICS + 1], _RAYS)
    return centre + radii[:, None] * np.c_[np.sin(angles), np.cos(angles)]


def _encloses_lumen(frame: Frame, ring: Array, span: float) -> bool:
    """Whether most of the ring is a clear rise from the lumen."""
    points = contours.resample(ring, _RAYS)
    radii = points - contours.centroid(ring)
    patch = Patch.around(frame, ring, contours.radius_of(ring))
    lumen = patch.profiles(points, radii, np.linspace(-0.9, -0.3, 8), 1)
    wall = patch.profiles(points, radii, np.linspace(0, 0.4, 24), _RAYS // _SECTIONS)
    lumen = lumen[np.isfinite(lumen)]
    if not len(lumen) or contours.radius_of(ring) < _SMALLEST_RADIUS:
        return False
    rises = np.fmax.reduce(wall, axis=1, initial=lumen.min()) - lumen.mean()
    rise = np.median(rises)
    is_clear = rise > _LEAST_CONTRAST * (lumen.std() + 0.01 * span)
    # A shadow may hide one side, but a lumen that is open on opposite sides runs along the image.
    is_closed = rises.reshape(2, -1).max(axis=0).min() > _FAINTEST_SIDE * rise
    return bool(is_clear and is_closed and lumen.mean() < BRIGHTEST_LUMEN * rise)
