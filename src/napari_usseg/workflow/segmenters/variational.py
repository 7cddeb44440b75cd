"""Outline a structure with the variational engine."""

from dataclasses import replace

import numpy as np

from napari_usseg.base.errors import InputError
from napari_usseg.base.steps import Step, Steps
from napari_usseg.base.types import Array
from napari_usseg.geometry.masks import rasterise
from napari_usseg.geometry.window import Window
from napari_usseg.prior.placement import Placement
from napari_usseg.variational.additions.alignment import base_and_apex
from napari_usseg.variational.additions.contour import subcell_contour
from napari_usseg.variational.additions.data_term import BETA, DELTA, calibrated_data_term
from napari_usseg.variational.alternation import VariationalProblem, alternate
from napari_usseg.variational.options import VariationalOptions
from napari_usseg.workflow.constraints.apply import confined, constrained_placement
from napari_usseg.workflow.initialisation.edge_fit import read_around
from napari_usseg.workflow.initialisation.shape_fit import first_shape
from napari_usseg.workflow.initialisation.start import find_start
from napari_usseg.workflow.result import EngineResult
from napari_usseg.workflow.segmenters.as_printed import variational_as_printed
from napari_usseg.workflow.task import Edits, Task

# Tuned by hand on the training ventricles, carotids and heads, and on the phantoms.
_CELLS = 36  # to the root of the outline's area
_MARGIN = 0.4
# The prior weight: the cost of a cell for each spread of distance from the first shape.
_BLIND_WEIGHT, _LEARNED_WEIGHT = 2.0, 15.0
_FITTED_WEIGHT = 4.0  # of a start on a bright rim, beside that of a prompt
_BASE_FIRMNESS, _APEX_FIRMNESS = 0.7, 0.5  # the share of the spread that is taken away there

# Set by hand.
_BOX_SLACK = 0.1  # of its size, on each side
_PIN_WEIGHT = 10.0
_PIN_REACH = 3.0  # cells

_DEFAULTS = VariationalOptions()


def variational_steps(task: Task, options: VariationalOptions | None = None) -> Steps[EngineResult]:
    """Run Algorithm 1, with one step for each iteration."""
    options = options or _DEFAULTS
    as_printed = options.formulation == "paper"
    window, contour, problem = (variational_as_printed if as_printed else _as_extended)(
        task, options
    )
    _force_strokes(problem.forced, window, task.edits)
    last, energies = None, []
    for last in alternate(problem, options):
        energies.append(last.energy)
        done = len(energies)
        yield Step(f"Iteration {done}", done / options.iterations, window.to_image(last.border))
    if last is not None:
        contour = window.to_image(last.border if as_printed else subcell_contour(last))
    return EngineResult(confined(contour, task), energies=(np.array(energies),))


def _force_strokes(forced: Array, window: Window, edits: Edits) -> None:
    for stroke, side in ((edits.outside, -1), (edits.inside, 1)):
        if stroke is not None:
            forced[window.share_of(stroke) > 0] = side


def _constrained(expected: Placement, task: Task) -> Placement:
    """The outline bent to the hand edits, with a smaller spread at a ventricle's base and apex."""
    spread = expected.spread
    if task.prior is not None and task.prior.has_base_plane:
        base, apex = base_and_apex(len(spread))
        spread = spread * (1 - _BASE_FIRMNESS * base - _APEX_FIRMNESS * apex)
    return constrained_placement(replace(expected, spread=spread), task)


def _as_extended(
    task: Task, options: VariationalOptions
) -> tuple[Window, Array, VariationalProblem]:
    """The window around the first shape, that shape, and the problem with its position prior."""
    frame, edits = task.frame, task.edits
    found = find_start(task, options.polarity)
    start = _constrained(first_shape(task, found.expected, options.polarity), task)
    window, amplitudes = read_around(frame, start.contour, _CELLS, _MARGIN)
    region = rasterise(window.to_cells(start.contour), window.shape)
    odds = start.log_odds(window, frame.aspect)
    forced = np.zeros(window.shape, dtype=np.float32)
    if task.prior is None:
        if region.any() and np.isnan(amplitudes[region]).all():
            raise InputError("The prompt lies outside the scanned part of the image.")
        # A prompt alone is a weak guess, which clear evidence overrules at any distance.
        prior_term = np.clip(odds, -1, 1)
        forced -= ~frame.scanned(window)
        if task.prompt.kind == "box":
            forced[(window.beyond(task.prompt.points) > _BOX_SLACK) & ~region] = -1
    else:
        prior_term = (_LEARNED_WEIGHT if start.learned else _BLIND_WEIGHT) * odds
    prior_term *= options.shape_weight * (_FITTED_WEIGHT if found.fitted else 1)
    if len(edits.pins):
        prior_term += _pin_term(window.to_cells(edits.pins), region)
    problem = VariationalProblem(
        lambda inside: calibrated_data_term(amplitudes, options, inside) - prior_term,
        BETA * options.smoothness,
        DELTA * options.shape_weight,
        region,
        forced,
        None if task.prior is None else task.prior.shape,
    )
    return window, start.contour, problem


def _pin_term(pins: Array, region: Array) -> Array:
    """Near each pin, keep cells on their side of `region`, whose border passes through it."""
    rows, cols = (
        np.exp(-((np.arange(count)[:, None] - at) ** 2) / (2 * _PIN_REACH**2))
        for count, at in zip(region.shape, pins.T, strict=True)
    )
    return np.minimum(rows @ cols.T, 1) * np.where(region, _PIN_WEIGHT, -_PIN_WEIGHT)
