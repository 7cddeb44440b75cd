from functools import partial

import numpy as np
import pytest

from napari_usseg import InputError, VariationalOptions, dice
from napari_usseg.geometry.contours import ellipse_in, nearest_on
from napari_usseg.geometry.masks import rasterise
from napari_usseg.prior.shape.model import ShapeModel
from napari_usseg.speckle.noise import NOISE_MODELS
from napari_usseg.variational.additions.contour import subcell_contour
from napari_usseg.variational.additions.data_term import BETA, DELTA, calibrated_data_term
from napari_usseg.variational.alternation import VariationalProblem, alternate

GRID = (70, 60)
OUTLINE = ellipse_in(np.array([[10.3, 16.2], [58.6, 42.4]]))
TRUTH = rasterise(OUTLINE, GRID)
START = rasterise(ellipse_in(np.array([[20, 20], [50, 40]])), GRID)
ZERO = np.zeros(GRID, np.float32)


def speckled(levels):
    return np.random.default_rng(0).gamma(16, levels / 16).astype(np.float32)


def run(image, shapes=None, start=START, forced=ZERO, **settings):
    options = VariationalOptions(**settings)
    data_term = partial(calibrated_data_term, image, options)
    problem = VariationalProblem(
        data_term, BETA, DELTA * options.shape_weight, start, forced, shapes
    )
    return list(alternate(problem, options))


@pytest.mark.parametrize("levels", [(0.2, 0.6), (0.6, 0.2)], ids=["dark", "bright"])
@pytest.mark.parametrize("intensities", ["constant", "smooth"])
@pytest.mark.parametrize("model", NOISE_MODELS)
def test_it_settles_on_the_region_and_lowers_the_energy(model, intensities, levels):
    iterates = run(speckled(np.where(TRUTH, *levels)), noise_model=model, intensities=intensities)
    assert dice(iterates[-1].region, TRUTH) > 0.98
    assert 1 < len(iterates) < VariationalOptions().iterations
    assert iterates[-1].energy < iterates[0].energy < 0


def test_smooth_intensities_cope_with_gain_that_changes_with_depth():
    image = speckled(np.where(TRUTH, 0.45, 1) * np.geomspace(1, 0.25, GRID[0])[:, None])
    constant, smooth = (
        dice(run(image, start=TRUTH, intensities=kind)[-1].region, TRUTH)
        for kind in ("constant", "smooth")
    )
    assert smooth > 0.93 and constant < 0.8


def test_the_legendre_prior_alone_closes_a_leak():
    dark = TRUTH.copy()
    dark[29:39, 30:54] = True
    image = speckled(np.where(dark, 0.2, 0.6))
    shapes = ShapeModel.fit([OUTLINE * (1, width) for width in (0.9, 1.0, 1.1)])
    leaks = [
        (run(image, model, shape_weight=3)[-1].region & ~TRUTH)[:, 45:].sum()
        for model in (None, shapes)
    ]
    assert leaks[0] > 70 and leaks[1] == 0


def test_forced_cells_overrule_the_image():
    forced = ZERO.copy()
    forced[33:36, 40:48], forced[33:36, 10:22] = 1, -1
    region = run(speckled(np.where(TRUTH, 0.2, 0.6)), forced=forced)[-1].region
    assert region[forced > 0].all() and not region[forced < 0].any()


def test_the_wrong_polarity_finds_no_evidence():
    assert run(speckled(np.where(TRUTH, 0.2, 0.6)), polarity="bright") == []


def test_the_contour_is_finer_than_the_cells():
    fine = rasterise(OUTLINE * 8 + 3.5, (8 * GRID[0], 8 * GRID[1]))
    cover = fine.reshape(GRID[0], 8, GRID[1], 8).mean(axis=(1, 3))
    last = run((0.6 - 0.4 * cover).astype(np.float32))[-1]
    smooth, traced = (
        nearest_on(OUTLINE, c)[0].mean() for c in (subcell_contour(last), last.border)
    )
    assert smooth < 0.08 < 0.15 < traced


@pytest.mark.parametrize(
    "bad",
    [
        {"noise_model": "poisson"},
        {"smoothness": -1},
        {"shape_weight": np.nan},
        {"shape_step": 1.5},
        {"iterations": 2.5},
        {"intensities": None},
    ],
)
def test_bad_options_are_refused_by_name(bad):
    with pytest.raises(InputError, match=next(iter(bad)).replace("_", " ")):
        VariationalOptions(**bad)
