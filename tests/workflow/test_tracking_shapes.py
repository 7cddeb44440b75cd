"""Rings, horseshoes, pieces, curves and pairs, on speckle whose motion is known."""

import numpy as np
import pytest
from scipy import ndimage

import napari_usseg as us
from napari_usseg.geometry.contours import ellipse_in, nearest_on, resample
from napari_usseg.geometry.validity import is_valid, uncrossed
from napari_usseg.speckle import phantoms

pytestmark = pytest.mark.filterwarnings("error")

CENTRE = np.array([64.0, 64.0])
GRID = np.moveaxis(np.indices((128, 128)), 0, -1).astype(float)
AMOUNTS = np.sin(np.linspace(0, np.pi, 13)) ** 2


def disc(radius, centre=CENTRE):
    return np.linalg.norm(GRID - centre, axis=-1) < radius


def squeeze(points, amount):
    """A ring that keeps its area, so that its inside moves further than its outside."""
    rays = points - CENTRE
    squared = (rays**2).sum(axis=-1, keepdims=True) + 1e-9
    return CENTRE + rays * np.sqrt(np.maximum(1 - 330 * amount / squared, 0))


def part(points, amount):
    """The left and right halves move in opposite directions."""
    return points + amount * np.sign(points[..., 1:] - 64) * (7, 0)


def film(mask, move):
    speckle = np.abs(ndimage.gaussian_filter(np.random.default_rng(0).normal(size=mask.shape), 1))
    sources = [np.moveaxis(move(GRID, -amount), -1, 0) for amount in AMOUNTS]
    image = 1 + 300 * speckle * (1 + mask)
    frames = np.array([ndimage.map_coordinates(image, at, mode="mirror") for at in sources])
    return frames, np.array(
        [ndimage.map_coordinates(mask * 1.0, at, order=1) > 0.5 for at in sources]
    )


RING = disc(40) & ~disc(30)
SHAPES = {
    "ring": (RING, squeeze, (False, True)),
    "horseshoe": (RING & (GRID[..., 0] < 85), squeeze, (False,)),
    "pieces": (disc(17, (60, 30)) | disc(12, (60, 95)) | disc(2, (85, 95)), part, (False,) * 3),
}


@pytest.mark.parametrize("name", SHAPES)
@pytest.mark.parametrize("keys", [(), (8,)])
def test_a_region_keeps_its_pieces_and_holes(name, keys):
    mask, move, holes = SHAPES[name]
    frames, truth = film(mask, move)
    tracked = us.track(frames, mask, keyframes={index: truth[index] for index in keys})
    assert us.dice(mask, truth[6]) < 0.75
    assert (tracked.masks[0] == mask).all()
    assert not tracked.lost.any()
    for outline, contour, found, true in zip(
        tracked.outlines, tracked.contours, tracked.masks, truth, strict=True
    ):
        assert us.Outline.region(*outline.paths).is_hole == holes
        assert (contour == outline.paths[0]).all()
        assert us.dice(found, true) > 0.9


@pytest.mark.parametrize(
    "outline",
    [
        us.Outline.curve(ellipse_in(CENTRE + np.array([[-35], [35]]))[5:50]),
        us.Outline.curve([(30, 40), (30, 90)]),
        us.Outline.pair((64, 30), (64, 98)),
    ],
    ids=["arc", "line", "pair"],
)
def test_curves_and_pairs_move_with_the_tissue(outline):
    frames, _ = film(RING, squeeze)
    backwards = outline.with_path(0, squeeze(outline.contour, AMOUNTS[11])[::-1])
    tracked = us.track(frames, outline, keyframes={11: backwards})
    true = np.array([squeeze(tracked.points[0], amount) for amount in AMOUNTS])
    assert np.linalg.norm(true[6] - true[0], axis=-1).min() > 3.5
    assert np.linalg.norm(tracked.points - true, axis=-1).mean(axis=1).max() < 0.8
    assert {each.kind for each in tracked.outlines} == {outline.kind}
    assert tracked.outlines[11] == backwards
    for index in (0, 6):
        assert (tracked.masks[index] == tracked.outlines[index].to_mask((128, 128))).all()
    with pytest.raises(us.InputError, match="needs a region"):
        us.track(frames, outline, method="naive")
    with pytest.raises(us.InputError, match="one kind"):
        us.track(frames, outline, keyframes={3: RING})


def test_a_pin_moves_the_hole_of_a_tracked_ring():
    frames, truth = film(RING, squeeze)
    tracked = us.track(frames, RING, pins={6: [(64, 84)]})
    assert (tracked.outlines[6].paths[1] == (64, 84)).all(axis=1).any()
    assert truth[5, 64, 86] < tracked.masks[5, 64, 86]


def test_a_hole_that_one_keyframe_lacks_lasts_for_half_the_gap():
    frames, truth = film(RING, squeeze)
    tracked = us.track(frames, RING, keyframes={9: ndimage.binary_fill_holes(truth[9])})
    assert [len(each.paths) for each in tracked.outlines] == [2] * 5 + [1] * 8
    assert np.isfinite(tracked.points[:, :48]).all()
    assert np.isnan(tracked.points[5:, 48:]).all()


@pytest.mark.parametrize("seed", range(6))
def test_thin_and_ragged_regions_never_cross_themselves(seed):
    rng = np.random.default_rng(seed)
    frames = ndimage.gaussian_filter(rng.random((6, 128, 128)), (1, 2, 2))
    blobs = [ndimage.gaussian_filter(rng.normal(size=(128, 128)), 5) > 0 for _ in range(2)]
    masks = [disc(40) & ~disc(38.5)] * 2 if seed < 2 else [each & disc(50) for each in blobs]
    for outline in us.track(frames, masks[0], keyframes={3: masks[1]}).outlines:
        assert us.Outline.region(*outline.paths).is_hole == outline.is_hole


def test_only_the_vertices_near_a_crossing_are_held_back():
    ring = us.Outline.region(*(ellipse_in(np.array([[-r, -r], [r, r]])) for r in (40, 30)))
    vertices = ring.vertices
    vertices[64] = (44, 0)
    vertices[96] = (-25, 0)
    mended = uncrossed(ring.with_vertices(vertices), ring)
    assert is_valid(mended)
    assert mended.paths[1][0, 0] > 30
    np.testing.assert_allclose(mended.paths[1][32], (-25, 0), atol=0.01)


@pytest.fixture(scope="module")
def heart():
    return phantoms.beating_ventricle(frames=20, size=160)


@pytest.mark.parametrize("form", ["mask", "as many vertices", "other vertices", "pin"])
def test_material_points_pass_through_keyframes(heart, form):
    border = heart.contour[8]
    correction = {
        "mask": {"keyframes": {8: heart.mask[8]}},
        "as many vertices": {"keyframes": {8: np.roll(resample(border, len(border)), 9, axis=0)}},
        "other vertices": {"keyframes": {8: resample(border, 200)[::-1]}},
        "pin": {"pins": {8: border[[20]]}},
    }[form]
    tracked = us.track(heart.image, heart.contour[0], **correction)
    assert nearest_on(tracked.contours[8], tracked.points[8])[0].max() < 1e-9
    errors = np.linalg.norm(tracked.points - heart.contour, axis=-1)
    assert errors.mean(axis=1).max() < 1

    def strains(points):
        lengths = np.linalg.norm(np.diff(points[:, 2:63:10], axis=1), axis=-1)
        return lengths[8] / lengths[0] - 1

    assert strains(heart.contour).max() < -0.1
    np.testing.assert_allclose(strains(tracked.points), strains(heart.contour), atol=0.04)
