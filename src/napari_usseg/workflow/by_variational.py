"""Outline a structure with the variational engine."""

from dataclasses import replace

import numpy as np

from napari_usseg.base.steps import Step, Steps
from napari_usseg.geometry import contours
from napari_usseg.geometry.masks import rasterise
from napari_usseg.geometry.window import Window
from napari_usseg.speckle.noise import GreyScale
from napari_usseg.variational.alignment import align, hidden_border
from napari_usseg.variational.alternation import alternate
from napari_usseg.variational.options import VariationalOptions
from napari_usseg.workflow.result import Outline
from napari_usseg.workflow.start import expected_outline
from napari_usseg.workflow.task import Task

W = dict(cells=32, margin=0.25, hold=1.5, free=1.0, sat=1.5, learned=4.0, hb=0.3, ha=0.5, align=1)


def variational_steps(task: Task, options: VariationalOptions | None = None) -> Steps[Outline]:
    """Algorithm 1 from the task's expected outline."""
    options = options or VariationalOptions()
    frame, expected = task.frame, expected_outline(task, options.polarity)
    size = contours.signed_area(expected.contour * frame.aspect) ** 0.5
    cell = size / W["cells"]
    window = Window.around(expected.contour, frame.aspect, cell, W["margin"] * size + 3 * expected.spread.mean())
    grey = frame.average(window)
    amplitudes = GreyScale.of(grey).amplitudes(grey)
    if task.prior is not None and not expected.learned and W["align"]:
        moved = align(amplitudes, window.to_cells(expected.contour), expected.spread / cell, task.prior.based, options.polarity)
        expected = replace(expected, contour=window.to_image(moved))
    if task.prior is not None and task.prior.based:
        base, apex = hidden_border(len(expected.spread))
        expected = replace(expected, spread=expected.spread * (1 + (W["hb"] - 1) * base + (W["ha"] - 1) * apex))
    odds = expected.log_odds(window, frame.aspect)
    if task.prior is None:
        pull = -np.clip(W["free"] * odds, -W["sat"], W["sat"])
    else:
        pull = -W["learned" if expected.learned else "hold"] * odds
    energies, contour = [], expected.contour
    W["start"] = contour
    for iterate in alternate(amplitudes, odds > 0, pull, task.prior and task.prior.shape, options):
        energies.append(iterate.energy)
        yield Step(f"Iteration {len(energies)}", len(energies) / options.iterations, window.to_image(iterate.border))
    if energies:
        contour = window.to_image(iterate.contour())
    return Outline(contour, energies=(np.array(energies),))
