"""Runs each engine once on a small phantom, so that Numba compiles before the first click."""

import numpy as np

import napari_usseg as us
from napari_usseg.base.steps import Step, Steps, portion
from napari_usseg.geometry import contours, masks, topology
from napari_usseg.io.burned_in_text import find_text
from napari_usseg.plugin.napari_internals import compile_shape_kernels
from napari_usseg.prior.model import Prior
from napari_usseg.prior.training import train_steps
from napari_usseg.snake.options import SnakeOptions
from napari_usseg.speckle.ice import scan_pixels
from napari_usseg.speckle.labelling import icm_labels
from napari_usseg.speckle.phantoms import ventricle, vessel

_SIZE = 96


def warm_up() -> Steps[None]:
    """Compile the kernels, or load them from the cache, in the order in which users need them."""
    yield Step("drawing", 0.0)
    # These also run on the GUI thread, which must not wait for the compiler.
    compile_shape_kernels()
    phantom = ventricle(_SIZE)
    contour = contours.untangle(masks.trace(phantom.mask))
    contours.nearest_on(contour, contour)
    masks.rasterise(contour, (_SIZE, _SIZE))
    point = contours.centroid(contour)
    topology.contains(contour, point[None])
    yield Step("the heart model", 0.1)
    warmed(us.heart_prior())
    yield Step("outlining", 0.2)
    us.segment(phantom.image, point=point)
    us.segment(phantom.image, point=point, method="snake")
    yield Step("editing", 0.4)
    us.refit(phantom.image, contour, contour[:1] + 2)
    yield Step("shape priors", 0.4)
    us.segment(phantom.image, point=point, prior=us.train_prior([phantom.mask]))
    training = train_steps(
        [phantom.mask] * 2, [phantom.image, phantom.image // 2], sequences="aa", effort=0.01
    )
    warmed((yield from portion(training, 0.5, 0.7)))
    us.segment(phantom.image, point=point, method="snake", snake=SnakeOptions(energy="edge"))
    us.segment(phantom.image, point=point, snake=SnakeOptions.paper())
    yield Step("tracking", 0.8)
    us.track([phantom.image] * 3, phantom.mask)
    us.analyse_vessel([vessel(_SIZE).image], (_SIZE / 2, _SIZE / 2))
    yield Step("labelling", 0.9)
    icm_labels(us.estimate_mixture(phantom.image).costs(scan_pixels(phantom.image)), 1.0)
    find_text(np.zeros((_SIZE, _SIZE), np.uint8))


def warmed(prior: Prior) -> Prior:
    """The prior, once it has been used, so that its first real use is quick too."""
    phantom = ventricle(_SIZE)
    us.segment(phantom.image, landmarks=phantom.landmarks, prior=prior)
    return prior
