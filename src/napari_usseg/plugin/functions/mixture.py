"""ICE and the two labellings, from layers to layers."""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from napari.layers import Image, Labels, Layer

from napari_usseg.base.ranges import between
from napari_usseg.base.steps import Step, Steps, finish
from napari_usseg.base.types import Array
from napari_usseg.plugin.layers import style
from napari_usseg.plugin.layers.labels import labels_on
from napari_usseg.plugin.layers.stack import on_one_frame
from napari_usseg.plugin.layers.view import View, view_of
from napari_usseg.speckle.ice import MAX_CLASSES, Mixture, estimate_mixture, scan_pixels
from napari_usseg.speckle.labelling import MAX_LEVEL, block_labels, icm_labels

MIXTURE_AS_PRINTED = {"classes": 2, "level": 4, "smoothness": 1.0}
"""Section 5.1: blood and muscle, L = 4, and a Potts weight of 1."""

_BINS = 64


@dataclass(frozen=True)
class MixtureFit:
    """A mixture, the histogram that it fits (densities and bin edges), and its pictures."""

    view: View
    mixture: Mixture
    histogram: tuple[Array, Array]
    posterior: Array
    ml: Array
    icm: Array

    def layers(self) -> list[Layer]:
        """The posterior of each class but the brightest, then the ML and the ICM labels."""
        view, layers = self.view, []
        for number, posterior in enumerate(self.posterior[:-1], start=1):
            look = {"contrast_limits": (0, 1), "colormap": "magma", "opacity": 0.7, "rgb": False}
            place = style.beside(view, f"posterior {number}")
            layers.append(Image(on_one_frame(view, posterior), multiscale=False, **look, **place))
        for name, labels in (("ML labels", self.ml), ("ICM labels", self.icm)):
            layers.append(style.new_labels(view, name, on_one_frame(view, labels)))
        for layer in layers:
            layer.visible, layer.metadata["mixture"] = layer is layers[-1], self.mixture
        return layers


def mixture_steps(
    view: View, region: Labels | None, classes: int, seed: int, level: int, smoothness: float
) -> Steps[MixtureFit]:
    """The work of `mixture_layers`, for any thread."""
    frames, valid = view.frames, view.source.setting_at(())["valid"]
    read_region = None if region is None else labels_on(region, view)

    def steps() -> Steps[MixtureFit]:
        yield Step("Estimating the mixture", 0.0)
        image = frames[view.frame]
        mask = None if read_region is None else read_region(view.frame)
        if mask is None and valid is not None:
            mask = valid & ~np.isnan(scan_pixels(image))
        mixture, grey = estimate_mixture(image, mask, classes, seed), scan_pixels(image, mask)
        yield Step("Labelling", 0.3)
        costs, posterior = mixture.costs(grey), mixture.posterior(grey)
        ml = block_labels(costs, level)
        yield Step("Smoothing the labels", 0.6)
        return MixtureFit(
            view, mixture, _histogram(grey), posterior, ml, icm_labels(costs, smoothness)
        )

    return steps()


def mixture_layers(
    image: Image,
    region: Labels | None = None,
    *,
    classes: Annotated[int, between(2, MAX_CLASSES)] = 2,
    seed: Annotated[int, between(0, 9999)] = 0,
    level: Annotated[int, between(0, MAX_LEVEL)] = 2,
    smoothness: Annotated[float, between(0.0, 100.0)] = 1.0,
    frame: int | None = None,
) -> list[Layer]:
    """Fit shifted Rayleigh distributions by ICE, and label the image with them.

    Parameters
    ----------
    image : Image layer
    region : Labels layer, optional
        Only its painted pixels are used. By default the scan sector is.
    classes : int
        How many kinds of tissue to tell apart. Class 1 is the darkest.
    seed : int
        Seeds the labellings that ICE draws.
    level : int
        The ML labels are decided in blocks whose side is 2 to this power.
    smoothness : float
        The Potts weight of the ICM labels (beta in eq. 14). More gives larger patches.
    frame : int, optional

    Returns
    -------
    list of layers
        Posteriors, ML labels and ICM labels. Each holds the `Mixture` in `metadata["mixture"]`.
    """
    steps = mixture_steps(view_of(image, frame), region, classes, seed, level, smoothness)
    return finish(steps).layers()


def _histogram(grey: Array) -> tuple[Array, Array]:
    values = grey[~np.isnan(grey)]
    bins: Any = _BINS
    if (values == np.rint(values)).all():  # bins of unequal numbers of grey levels would ripple
        width = np.ceil((np.ptp(values) + 1) / _BINS)
        bins = np.arange(values.min() - 0.5, values.max() + width, width)
    return np.histogram(values, bins, density=True)
