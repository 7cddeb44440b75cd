"""Runs each engine once on a small phantom, so that Numba compiles before the first click."""

import napari_usseg as us
from napari_usseg.base.steps import Step, Steps
from napari_usseg.geometry import contours, masks
from napari_usseg.prior.model import Prior
from napari_usseg.speckle.phantoms import ventricle

_SIZE = 96


def warm_up() -> Steps[None]:
    """Compile the kernels, or load them from the cache, in the order in which users need them."""
    yield Step("drawing", 0.0)
    # These also run on the GUI thread, which must not wait for the compiler.
    phantom = ventricle(_SIZE)
    contour = contours.untangle(masks.trace(phantom.mask))
    contours.nearest_on(contour, contour)
    masks.rasterise(contour, (_SIZE, _SIZE))
    point = contours.centroid(contour)
    yield Step("outlining", 0.2)
    us.segment(phantom.image, point=point)
    yield Step("editing", 0.5)
    us.refit(phantom.image, contour, contour[:1] + 2)
    for method in ("snake", "variational"):
        yield Step(method, 0.6)
        us.segment(phantom.image, point=point, method=method)
    yield Step("tracking", 0.8)
    us.track([phantom.image] * 3, phantom.mask)


def warmed(prior: Prior) -> Prior:
    """The prior, once it has been used, so that its first real use is quick too."""
    phantom = ventricle(_SIZE)
    us.segment(phantom.image, landmarks=phantom.landmarks, prior=prior)
    return prior
