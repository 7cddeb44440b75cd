"""Decide whether a click lies in a vessel seen along its axis, and find its walls.

The scan sector is not used: a black lumen that crosses the whole scan looks like its edge.
"""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from napari_usseg.base.errors import InputError
from napari_usseg.base.types import Array
from napari_usseg.geometry.contours import whole_image
from napari_usseg.geometry.topology import contains
from napari_usseg.image.frame import Frame
from napari_usseg.workflow.vessel.grey_map import GreyMap
from napari_usseg.workflow.vessel.interface import snap_to_interface
from napari_usseg.workflow.vessel.longitudinal import Band, BandSize, find_band
from napari_usseg.workflow.vessel.lookalikes import holds_wall
from napari_usseg.workflow.vessel.walls import WallModel, lumen_contour

# Set by hand, on the training stills of ventricles, lesions, heads and transverse carotids.
_LEAST_COVER = 0.7
_LEAST_LENGTHS = 6.0, 4.0, 2.0  # in diameters, by the number of ends that run off the scan
# Set by hand, on a brachial artery under other grey maps.
_TOO_DARK = 1.25  # times the standard gamma, beyond which a faint wall may have been missed
_NARROWER = 0.8
_CLEARLY_LONG = 1 / 3  # of the image's longer side
_WIDEST_GAP = 0.05  # of that side
_ASIDE = 4.0  # widths of a narrow band, at which a vessel across it is sought


@dataclass(frozen=True)
class _Search:
    """One way to look for a band."""

    gamma: float
    size: BandSize = "any"
    strictness: float = 1.0  # of `_LEAST_LENGTHS`
    reach: float = 9.0  # diameters to each side of the click


_GAMMAS = 1.0, 0.5, 0.33, 2.0
# The user has said that this is a vessel, so a shorter band will do.
_MEASURING = (
    *(_Search(gamma, size, strictness=0.6) for gamma in _GAMMAS for size in ("any", "wide")),
    *(_Search(gamma, "narrow") for gamma in _GAMMAS),
)
_OUTLINING = tuple(_Search(gamma, reach=30.0) for gamma in _GAMMAS[:2])
_TO_THE_EDGE = 0.25  # diameters from the last station to the scan's edge


def longitudinal_walls(frame: Frame, point: Array) -> Array | None:
    """The isotropic walls of the vessel that runs through `point`, or None."""
    with suppress(InputError):  # the fitted walls meet, so this was no vessel
        if band := _vessel_band(frame, point, _MEASURING):
            return snap_to_interface(frame, band.trimmed().walls())
    return None


def longitudinal_lumen(frame: Frame, point: Array) -> Array | None:
    """The contour, in pixels, of what is clearly a vessel along its axis at `point`, or None."""
    frame = Frame(frame.pixels, frame.scale, frame.valid, whole_image(frame.shape))
    with suppress(InputError):
        if band := _vessel_band(frame, point, _OUTLINING):
            contour = lumen_contour(snap_to_interface(frame, band.walls(_TO_THE_EDGE)))
            return (contour / frame.aspect).clip(-0.5, np.array(frame.shape) - 0.5)
    return None


def _vessel_band(frame: Frame, point: Array, searches: tuple[_Search, ...]) -> Band | None:
    """The band at `point`; or, if that is narrow, a wider and clearly long one across it.

    At the scan's edge no strip through the click shows the vessel, and the gap between the edge
    and a line on the screen can pass for one.
    """
    band = _longest_band(frame, point, searches)
    if band is None or band.width > _WIDEST_GAP * (frame.aspect * frame.shape).max():
        return band
    for beside in point + np.outer((-_ASIDE, _ASIDE), band.across * band.width / frame.aspect):
        is_inside = (beside >= 0).all() and (beside <= np.array(frame.shape) - 1).all()
        other = _longest_band(frame, beside, searches[:2]) if is_inside else None
        if other and _is_clearly_long(other, frame) and _crosses(other, band):
            lumen = lumen_contour(replace(other, open_ends=(True, True)).walls(beyond=1))
            if contains(lumen, (point * frame.aspect)[None])[0]:
                return other
    return band


def _crosses(wide: Band, narrow: Band) -> bool:
    """Whether a band is at least twice as wide as another, and at over 45 degrees to it."""
    return wide.width > 2 * narrow.width and bool((wide.across @ narrow.across) ** 2 < 0.5)


def _is_clearly_long(band: Band, frame: Frame) -> bool:
    return bool(band.length * band.width > _CLEARLY_LONG * (frame.aspect * frame.shape).max())


def _longest_band(frame: Frame, point: Array, searches: tuple[_Search, ...]) -> Band | None:
    """The first band that is clearly long, or else the longest that is long enough."""
    longest, most = None, 0.0
    for search in searches:
        band = _band(frame, point, search)
        if band and band.length * band.width > most:
            longest, most = band, band.length * band.width
            if _is_clearly_long(band, frame):
                break
    return longest


def _band(frame: Frame, point: Array, search: _Search) -> Band | None:
    """The long band at `point`. It is sought again, brighter, if it may hide a faint wall."""
    band = find_band(frame, point, search.reach, search.gamma, search.size)
    if band is None or not _is_long(band, search):
        return None
    try:
        model = WallModel.of(band.walls())
    except InputError:  # the fitted walls meet
        return None
    standard = GreyMap.standard(frame, model)
    is_split = holds_wall(model, frame, standard.brightening)
    if not is_split and search.gamma < _TOO_DARK * standard.gamma:
        return band
    gamma, widest = standard.gamma, np.inf
    if is_split:
        gamma, widest = min(gamma, search.gamma / 2), _NARROWER * band.width
    other = find_band(frame, point, search.reach, gamma, search.size, widest)
    if other and _is_long(other, search) and other.width < widest:
        return other
    return None if is_split else band


def _is_long(band: Band, search: _Search) -> bool:
    least = search.strictness * _LEAST_LENGTHS[sum(band.open_ends)]
    return band.cover >= _LEAST_COVER and band.length >= least
