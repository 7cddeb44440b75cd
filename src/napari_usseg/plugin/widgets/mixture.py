"""ICE: the histogram with its fitted distributions, and the labellings."""

import numpy as np
from matplotlib.axes import Axes
from napari.components import ViewerModel
from napari.layers import Labels

from napari_usseg.base.palette import colour_of
from napari_usseg.plugin.functions.mixture import (
    MIXTURE_AS_PRINTED,
    MixtureFit,
    mixture_layers,
    mixture_steps,
)
from napari_usseg.plugin.widgets.controls import layer_chooser
from napari_usseg.plugin.widgets.form import FunctionForm
from napari_usseg.plugin.widgets.panel import Panel
from napari_usseg.plugin.widgets.plot import Plot


class MixtureWidget(Panel):
    """The form of `mixture_layers`, and the plot of the paper's Fig. 4."""

    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__(napari_viewer)
        self.fit: MixtureFit | None = None
        self.image = self.add_image()
        regions = layer_chooser(
            self.state, self.connections, lambda layer: isinstance(layer, Labels), "Scan sector"
        )
        self.region = self.add("Region", regions, "The pixels to use: a layer's painted ones.")
        self.options = FunctionForm(
            self, mixture_layers, ("classes",), lambda _: MIXTURE_AS_PRINTED
        )
        hint = "Fit the mixture to the frame in view, and add the posterior and both labellings."
        self.run_button = self.add("", self.button("Estimate", hint, self.run))
        self.add("", self.options.folded)
        self.plot = self.add(
            "", Plot(self, self._plot), "The histogram, each class, and their sum."
        )
        self.plot.redraw()

    def run(self) -> None:
        """Estimate the mixture of the frame in view."""
        steps = mixture_steps(self.state.workspace.view, self.region.value, **self.options.values)
        self.runner.start(steps, self._show)

    def _show(self, fit: MixtureFit) -> None:
        self.fit, mixture = fit, fit.mixture
        self.show_layers(fit.layers())
        self.plot.redraw()
        classes = enumerate(zip(mixture.weights, mixture.alpha_squared, strict=True), start=1)
        lines = [
            f"Class {k}: weight {w:.2f}, \N{GREEK SMALL LETTER ALPHA}² {a:.4g}"
            for k, (w, a) in classes
        ]
        self.say("\n".join([*lines, f"Shift {mixture.shift:.4g}"]))

    def _plot(self, axes: Axes) -> None:
        axes.set(xlabel="grey level", ylabel="density", yticks=[])
        if self.fit is None:
            return
        heights, edges = self.fit.histogram
        axes.stairs(heights, edges, fill=True, color=self.plot.ink, alpha=0.25)
        levels = np.linspace(edges[0], edges[-1], 256)
        densities = self.fit.mixture.densities(levels)
        for label, density in enumerate(densities, start=1):
            axes.plot(levels, density, color=colour_of(label))
        axes.plot(levels, densities.sum(axis=0), color=self.plot.ink, linewidth=0.8, linestyle="--")
