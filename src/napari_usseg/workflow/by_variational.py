"""Outline a structure with the variational engine."""

from dataclasses import replace

import numpy as np

from napari_usseg.base.errors import InputError
from napari_usseg.base.steps import Step, Steps
from napari_usseg.base.types import Array
from napari_usseg.geometry import contours
from napari_usseg.geometry.masks import rasterise
from napari_usseg.geometry.prompt import Prompt
from napari_usseg.geometry.window import Window
from napari_usseg.prior.model import Prior
from napari_usseg.prior.placement import Placement
from napari_usseg.speckle.frame import Frame
from napari_usseg.speckle.noise import GreyScale
from napari_usseg.variational.alignment import align, base_and_apex
from napari_usseg.variational.alternation import Problem, alternate
from napari_usseg.variational.options import VariationalOptions
from napari_usseg.workflow.editing import honour
from napari_usseg.workflow.result import Outline
from napari_usseg.workflow.start import expected_outline
from napari_usseg.workflow.task import Task

W = dict(cells=36, acells=28, margin=0.4, hold=1.5, free=1.0, sat=1.0, learned=15.0, hb=0.7, ha=0.5, cs=1.0, share=0.5)
_MOST_CELLS = 160  # along the longer side of an outline
_PIN_PULL = 10.0
_PIN_REACH = 3.0  # cells


def variational_steps(task: Task, options: VariationalOptions | None = None) -> Steps[Outline]:
    """Run Algorithm 1, with one step for each iteration."""
    options = options or VariationalOptions()
    start = _edited(_first_shape(task, options.polarity), task)
    window, problem = _pose(task, start, options)
    W["start"] = start.contour
    last, energies = None, []
    for last in alternate(problem, options):
        energies.append(last.energy)
        done = len(energies)
        yield Step(f"Iteration {done}", done / options.iterations, window.to_image(last.border))
    contour = start.contour if last is None else window.to_image(last.contour())
    return Outline(contour, energies=(np.array(energies),))


def _first_shape(task: Task, polarity: str) -> Placement:
    """Where the outline is expected, once a blind placement has been fitted to the image."""
    frame, prior, expected = task.frame, task.prior, expected_outline(task, polarity)
    if prior is None or expected.learned:
        return expected
    if task.prompt.kind == "point":
        expected = _resized(task, prior, expected, polarity)
    window, amplitudes = _read(frame, expected.contour, W["acells"], 4 * expected.spread.mean())
    spread = expected.spread / (window.step[0] * frame.aspect[0])
    moved = align(amplitudes, window.to_cells(expected.contour), spread, prior.based, polarity)
    return replace(expected, contour=window.to_image(moved))


def _resized(task: Task, prior: Prior, blind: Placement, polarity: str) -> Placement:
    """A click says nothing about size, so meet the extent that the image suggests halfway."""
    seen = expected_outline(Task(task.frame, task.prompt), polarity)
    boxes = [[each.contour.min(axis=0), each.contour.max(axis=0)] for each in (blind, seen)]
    placed = prior.blind(task.frame, Prompt("box", np.average(boxes, axis=0, weights=(1-W["share"],W["share"]))))
    return replace(placed, spread=W["cs"] * blind.spread)


def _edited(expected: Placement, task: Task) -> Placement:
    """The outline bent to the hand edits, and held firmly where the image misleads."""
    spread = expected.spread
    if task.prior is not None and task.prior.based:
        base, apex = base_and_apex(len(spread))
        spread = spread * (1 - W["hb"] * base - W["ha"] * apex)
    contour = honour(expected.contour, task.edits, task.frame)
    positions = contours.nearest_on(expected.contour, contour)[1]
    spread = np.interp(positions, np.arange(len(spread)), spread, period=len(spread))
    return replace(expected, contour=contour, spread=spread)


def _pose(task: Task, start: Placement, options: VariationalOptions) -> tuple[Window, Problem]:
    """Read the image around the start, and turn the prior and the edits into costs."""
    frame, edits = task.frame, task.edits
    window, amplitudes = _read(frame, start.contour, W["cells"], 0.0, W["margin"])
    odds = start.log_odds(window, frame.aspect)
    region = rasterise(window.to_cells(start.contour), window.shape)
    forced = np.zeros(window.shape, dtype=np.float32)
    if task.prior is None:
        # A prompt alone is a weak guess, which clear evidence overrules at any distance.
        pull = np.clip(W["free"] * odds, -W["sat"], W["sat"])
        forced -= ~rasterise(window.to_cells(frame.sector), window.shape)
        if region.any() and np.isnan(amplitudes[region]).all():
            raise InputError("The prompt lies outside the scanned part of the image.")
    else:
        pull = W["learned" if start.learned else "hold"] * odds
    pull *= options.shape_weight
    if len(edits.pins):
        cells = np.moveaxis(np.indices(window.shape), 0, -1)
        nearest = np.full(window.shape, np.inf)
        for pin in window.to_cells(edits.pins):
            nearest = np.minimum(nearest, ((cells - pin) ** 2).sum(axis=-1))
        pull += _PIN_PULL * np.exp(-nearest / (2 * _PIN_REACH**2)) * np.where(region, 1, -1)
    for stroke, side in ((edits.outside, -1), (edits.inside, 1)):
        if stroke is not None:
            forced[window.mean_of(window.subdivided().pick(stroke, fill=0)) > 0] = side
    shapes = None if task.prior is None else task.prior.shape
    return window, Problem(amplitudes, region, pull, forced, shapes)


def _read(frame: Frame, contour: Array, cells: int, reach: float, margin: float = 0.2) -> tuple[Window, Array]:
    """Amplitudes around a contour, with `cells` along the side of a square of its area."""
    size = abs(contours.signed_area(contour * frame.aspect)) ** 0.5
    cell = max(size / cells, (np.ptp(contour, axis=0) * frame.aspect).max() / _MOST_CELLS)
    window = Window.around(contour, frame.aspect, cell, margin * size + min(reach, size))
    grey = frame.average(window)
    return window, GreyScale.of(grey).amplitudes(grey)
