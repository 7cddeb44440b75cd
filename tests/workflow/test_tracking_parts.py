from types import SimpleNamespace

import numpy as np
import pytest
from scipy import ndimage
from skimage.feature import match_template

from napari_usseg.geometry.contours import ellipse_in, nearest_on, resample
from napari_usseg.geometry.outline import Outline
from napari_usseg.geometry.window import Window
from napari_usseg.image.frame import Frame
from napari_usseg.workflow.tracking.blending import Found, blended
from napari_usseg.workflow.tracking.cine import Cine
from napari_usseg.workflow.tracking.correspondence import correspond
from napari_usseg.workflow.tracking.freezes import frozen_frames
from napari_usseg.workflow.tracking.keyframes import Keyframe, trackable
from napari_usseg.workflow.tracking.matching import SPECKLE, Matches, Texture
from napari_usseg.workflow.tracking.passes import Passes
from napari_usseg.workflow.tracking.wall import Wall

WHOLE = Window(np.zeros(2), np.ones(2), (128, 128))
OVAL = ellipse_in(np.array([[25, 35], [105, 95]]))


@pytest.fixture(scope="module")
def speckle():
    return 1 + ndimage.gaussian_filter(np.random.default_rng(0).random((128, 128)), 1)


def texture(image):
    return Texture.of(Frame(image), WHOLE, SPECKLE)


def test_correlation_agrees_with_scikit_image(speckle):
    source, target = texture(speckle), texture(speckle.T)
    site = np.array([[60.0, 50.0]])
    _, scores, _ = Matches(source, site, target, site).best(np.zeros((1, 2)), prior_weight=0)
    expected = match_template(target.cells[49:72, 39:62], source.cells[54:67, 44:57])
    assert scores[0] == pytest.approx(expected.max(), abs=1e-4)


@pytest.mark.parametrize("shift", [(0, 0), (0.3, -0.5), (-3.7, 2.2)])
def test_shifts_are_found_to_a_fraction_of_a_cell(speckle, shift):
    matches = Matches(texture(speckle), OVAL, texture(ndimage.shift(speckle, shift)), OVAL)
    found, _, _ = matches.best(np.zeros_like(OVAL), prior_weight=0)
    assert np.abs(found - shift).mean() < 0.06
    np.testing.assert_allclose(matches.common(), shift, atol=0.5)


def test_a_plain_edge_is_sharp_only_across_itself():
    edge = texture(1.0 + (np.indices((128, 128))[0] > 60))
    site = np.array([[60.0, 60.0]])
    _, _, sharpness = Matches(edge, site, edge, site).best(np.zeros((1, 2)), prior_weight=0.01)
    np.testing.assert_allclose(sharpness[0], [[1, 0], [0, 0]], atol=0.01)


def test_the_wall_ignores_a_part_that_moves_on_its_own(speckle):
    moved = np.roll(speckle, 2, axis=1)
    moved[95:, 50:80] = np.roll(speckle, -3, axis=0)[95:, 50:80]
    match = Wall(Frame(speckle), OVAL).match(texture(speckle), OVAL, texture(moved), OVAL)
    assert np.abs(match.outline - OVAL - (0, 2)).max() < 0.6


@pytest.mark.parametrize("count", [64, 301])
def test_correspondence_does_not_depend_on_the_first_vertex(count):
    reference = resample(OVAL, 64)
    other = np.roll(resample(OVAL, count), 20, axis=0)
    np.testing.assert_allclose(correspond(reference, other, np.ones(2)), reference, atol=0.6)


def test_few_vertices_keep_the_corners():
    corners = np.array([[10, 10], [41, 10], [41, 120], [10, 120]], dtype=float)
    vertices = trackable(Outline.region(corners), np.ones(2)).contour
    assert len(vertices) == 48
    assert nearest_on(vertices, corners)[0].max() <= 1


def test_smoothing_over_time_calms_jitter_and_keeps_the_peak():
    time = np.arange(21)
    true = 5 - (time - 10) ** 2 / 20
    shifts = iter((true + 0.5 * (-1.0) ** time)[1:])
    tracker = SimpleNamespace(advance=lambda frame: (OVAL + next(shifts), 1.0))
    cine = Cine(np.random.default_rng(0).random((21, 128, 128)), 0, None, None)
    passes = Passes(cine, {0: Keyframe(Outline.region(OVAL))}, {}, lambda *start: tracker)
    found = np.array([(each.outline.contour - OVAL).mean() for each in passes.run()])
    assert np.abs(found - true)[3:-2].max() == pytest.approx(0.5 * 13 / 35)


def test_the_blend_does_not_jump_where_one_pass_is_lost():
    def one_pass(shift, lost):
        outline = Outline.region(OVAL + shift)
        return [Found(index, outline, (0,), 0.2 if index in lost else 0.9) for index in range(11)]

    frames = blended(one_pass(0, lost=[3]), one_pass(10, lost=[6, 7]), np.linspace(0, 1, 11))
    shifts = [(each.outline.contour - OVAL).mean() for each in frames]
    np.testing.assert_allclose(shifts, np.arange(1, 10))


def test_a_quiet_spell_is_no_freeze_unless_it_begins_at_once():
    fading = np.append(np.nan, np.maximum(0.3 * 0.7 ** np.arange(30), 0.005))
    assert not frozen_frames(fading).any()
    cuts = np.array([np.nan, 0.1, 0.1, 0.1, 0.1, 2, 2, 2, 2, 0.1, 0.1, 0.1])
    assert not frozen_frames(cuts).any()
    sudden = np.array([np.nan, 0.3, 0.2, 0.3, 0.3, 0.01, 0.005, 0.005, 0.08, 0.005, 0.005])
    assert np.flatnonzero(frozen_frames(sudden)).tolist() == [5, 6, 7, 8, 9, 10]
