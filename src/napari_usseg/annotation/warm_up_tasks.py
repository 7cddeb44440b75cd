"""Tasks that have Numba compile, or load from its cache, the kernels of one feature.

Each runs the feature on a small phantom, once in a process. Running this module with some of their
names fills the cache for other processes.
"""

import sys
from contextlib import suppress
from functools import cache

import numpy as np

import napari_usseg as us
from napari_usseg.base.errors import InputError
from napari_usseg.base.garbage import collect_seldom
from napari_usseg.base.types import Array
from napari_usseg.geometry import contours, topology
from napari_usseg.geometry.outline import Outline
from napari_usseg.geometry.prompt import Prompt
from napari_usseg.image.colour import split_colour
from napari_usseg.image.frame import Frame
from napari_usseg.prior.model import Prior
from napari_usseg.speckle.phantoms import Phantom, pulsing_vessel, ventricle

_SIZE = 256  # smaller frames are never averaged down, which takes a kernel too


@cache
def drawing() -> None:
    """The kernels that run on the GUI thread, which must not wait for the compiler."""
    outline = Outline.from_mask(_phantom().mask)
    contour = contours.untangle(outline.contour)
    outline.to_mask((_SIZE, _SIZE))
    contours.nearest_on(contour, contour)
    topology.contains(contour, contour)
    topology.find_crossing([contour, contour + 1])


@cache
def networks() -> None:
    """The networks alone. An outline needs them last, so a second process can get ahead on them."""
    image = _phantom().image
    frame = Frame(image, sector=contours.whole_image(image.shape))
    us.heart_prior().place(frame, Prompt("contour", _phantom().contour))


@cache
def heart_outlining() -> None:
    """The heart model on one frame."""
    warmed(us.heart_prior())


@cache
def tracking() -> None:
    """Following speckle, which needs no model."""
    split_colour(np.zeros((2, 2, 3), np.uint8))  # most scanners store even grey cines in colour
    us.track(_cine(), _phantom().contour)


@cache
def heart_analysis() -> None:
    """Whatever else Analyse needs for a heart."""
    with suppress(InputError):  # the model need not take the phantom for a heart
        us.analyse_heart(_cine())


@cache
def vessel_analysis() -> None:
    """Analyse, for a vessel along its axis."""
    phantom = pulsing_vessel(frames=3)
    us.analyse_vessel(phantom.image, np.argwhere(phantom.mask[0]).mean(axis=0))


@cache
def clicking() -> None:
    """An outline from a click or a box."""
    phantom = _phantom()
    us.segment(phantom.image, point=contours.centroid(phantom.contour))


@cache
def refitting() -> None:
    """The refit that follows a dragged vertex."""
    phantom = _phantom()
    us.refit(phantom.image, phantom.contour, phantom.contour[:1] + 2)


def warmed(prior: Prior) -> Prior:
    """The prior, once it has been used, so that its first real use is quick too."""
    phantom = _phantom()
    us.segment(phantom.image, landmarks=phantom.landmarks, prior=prior)
    return prior


@cache
def _phantom() -> Phantom:
    return ventricle(_SIZE)


def _cine() -> list[Array]:
    return [np.roll(_phantom().image, shift, axis=1) for shift in range(3)]


if __name__ == "__main__":
    collect_seldom()
    for name in sys.argv[1:]:
        globals()[name]()
