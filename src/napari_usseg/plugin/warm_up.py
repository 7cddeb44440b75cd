"""Has Numba compile, or load from its cache, what a widget is about to use.

Each task runs one feature on a small phantom, once in a process. Any other kernel is compiled by
the worker thread that first calls it.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from typing import TypeAlias

import numpy as np

import napari_usseg as us
from napari_usseg.base.errors import InputError
from napari_usseg.base.steps import Step, Steps
from napari_usseg.geometry import contours, topology
from napari_usseg.geometry.outline import Outline
from napari_usseg.image.colour import split_colour
from napari_usseg.plugin.napari_internals import compile_shape_kernels
from napari_usseg.prior.model import Prior
from napari_usseg.speckle.phantoms import Phantom, ventricle

WarmUpTask: TypeAlias = Callable[[], None]

_SIZE = 256  # smaller frames are never averaged down, which takes a kernel too


def warm_up(tasks: Sequence[WarmUpTask]) -> Steps[None]:
    """Run the tasks in order."""
    for done, task in enumerate(tasks):
        yield Step("Compiling", done / len(tasks))
        task()


@cache
def drawing() -> None:
    """The kernels that run on the GUI thread, which must not wait for the compiler."""
    compile_shape_kernels()
    outline = Outline.from_mask(_phantom().mask)
    contour = contours.untangle(outline.contour)
    outline.to_mask((_SIZE, _SIZE))
    contours.nearest_on(contour, contour)
    topology.contains(contour, contour)
    topology.find_crossing([contour, contour + 1])


@cache
def heart_analysis() -> None:
    """Analyse, in the Exam panel."""
    warmed(us.heart_prior())
    image = _phantom().image
    split_colour(np.zeros((2, 2, 3), np.uint8))  # most scanners store even grey cines in colour
    with suppress(InputError):  # the model need not take the phantom for a heart
        us.analyse_heart([np.roll(image, shift, axis=1) for shift in range(3)])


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
