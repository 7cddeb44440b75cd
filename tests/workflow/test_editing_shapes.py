"""Pins and strokes on rings, pieces, curves and pairs."""

import numpy as np
import pytest

import napari_usseg as us
from napari_usseg.geometry.bending import is_among
from napari_usseg.workflow.editing import editable

ROWS, COLS = np.indices((128, 128))


def disc(radius, row=64, col=64):
    return np.hypot(ROWS - row, COLS - col) < radius


RING = disc(40) & ~disc(30)
IMAGE = np.random.default_rng(0).rayleigh(np.where(RING, 60, 15))


def edited(start, pins=(), **strokes):
    """Refit, and check what holds for every result."""
    outline = us.refit(IMAGE, start, pins, **strokes)
    mask = outline.to_mask(IMAGE.shape)
    assert us.Outline.region(*outline.paths).is_hole == outline.is_hole
    assert is_among(np.reshape(pins, (-1, 2)), outline.vertices).all()
    assert mask[strokes.get("inside", False)].all()
    assert not mask[strokes.get("outside", False)].any()
    return outline, mask


def test_a_ring_stays_a_ring():
    outline, mask = edited(RING)
    assert outline.is_hole == (False, True)
    assert len(outline.vertices) <= 72
    assert mask.sum() == pytest.approx(RING.sum(), rel=0.01)


@pytest.mark.parametrize(("pin", "path"), [((64, 108), 0), ((64, 89), 1)])
def test_a_pin_moves_only_the_nearest_path(pin, path):
    before = editable(us.Outline.from_mask(RING))
    after, _ = edited(before, [pin])
    assert is_among(np.array([pin]), after.paths[path]).all()
    np.testing.assert_array_equal(after.paths[1 - path], before.paths[1 - path])


@pytest.mark.parametrize(("source", "pin"), [((64, 94), (64, 112)), ((64, 104), (64, 85))])
def test_a_border_dragged_through_another_pushes_it_along(source, pin):
    outline, mask = edited(RING, [pin], dragged_from=source)
    assert outline.is_hole == (False, True)
    assert us.dice(mask[:, :50], RING[:, :50]) > 0.95


@pytest.mark.parametrize(
    ("start", "strokes", "pieces", "holes"),
    [
        (disc(40), {"outside": disc(5)}, 1, 1),
        (disc(40), {"outside": disc(30)}, 1, 1),
        (disc(40), {"outside": disc(3, 64, 95)}, 1, 0),
        (disc(20), {"inside": disc(6, 64, 115)}, 2, 0),
        (disc(20), {"inside": disc(2, 64, 89)}, 1, 0),
        (RING, {"inside": disc(4)}, 2, 1),
        (RING, {"inside": disc(4, 64, 92), "outside": disc(4, 64, 24)}, 1, 1),
        (RING & ~disc(9, 99, 64), {"inside": RING & disc(12, 99, 64)}, 1, 1),
        (RING, {"inside": disc(32)}, 1, 0),
        (RING, {"outside": disc(9, 99, 64)}, 1, 0),
        (RING, {"inside": disc(38) & (abs(ROWS - 64) < 2)}, 1, 2),
        (disc(20, 64, 30) | disc(15, 64, 90), {"outside": disc(18, 64, 90)}, 1, 0),
        (disc(20, 64, 30) | disc(15, 64, 75), {"inside": disc(8, 64, 55)}, 1, 0),
    ],
)
def test_strokes_add_and_remove_holes_and_pieces(start, strokes, pieces, holes):
    outline, mask = edited(start, **strokes)
    assert (outline.is_hole.count(False), outline.is_hole.count(True)) == (pieces, holes)
    painted = (start | strokes.get("inside", False)) & ~strokes.get("outside", np.False_)
    assert us.dice(mask, painted) > 0.87
    assert edited(outline, **strokes)[0].is_hole == outline.is_hole


@pytest.mark.parametrize(
    ("start", "pin"),
    [(disc(40) & ~disc(2, 64, 98), (64, 85)), (disc(40) | disc(2, 64, 110), (64, 122))],
)
def test_a_border_dragged_over_a_speck_removes_it(start, pin):
    assert edited(start, [pin], dragged_from=(64, 104))[0].is_polygon


def test_a_contour_stays_one_polygon():
    contour = us.refit(IMAGE, us.Outline.from_mask(disc(40)).contour, [], outside=disc(5))
    assert not us.Outline.region(contour).to_mask(IMAGE.shape)[disc(5)].any()


@pytest.mark.parametrize("seed", range(20))
def test_random_edits_of_a_ring_are_all_met(seed):
    rng = np.random.default_rng(seed)
    pins = rng.uniform(15, 113, (rng.integers(4), 2))
    inside, outside = (disc(rng.uniform(2, 12), *rng.uniform(15, 113, 2)) for _ in range(2))
    free = ~np.any([disc(4, *pin) for pin in pins], axis=0)
    edited(RING, pins, inside=inside & free, outside=outside & ~inside & free)


def test_a_curve_bends_near_its_pins_and_stays_open():
    line = us.Outline.curve(np.linspace((20, 10), (20, 110), 101))
    pins = np.array([(25.0, 60.0), (20.0, 118.0)])
    curve = us.refit(IMAGE, line, pins)
    assert curve.kind == "curve"
    assert len(curve.contour) <= 36
    assert is_among(pins, curve.contour).all()
    assert curve.contour[[0, -1]].tolist() == [[20, 10], [20, 118]]
    assert (np.diff(curve.contour[:, 1]) > 0).all()
    assert 21 < np.interp(53, *curve.contour.T[::-1]) < 25
    with pytest.raises(us.InputError, match="no inside"):
        us.refit(IMAGE, line, [], inside=disc(3))


def test_a_pin_replaces_one_point_of_a_pair():
    pair = us.Outline.pair((10, 10), (10, 50))
    assert us.refit(IMAGE, pair, [(12, 44)]) == us.Outline.pair((10, 10), (12, 44))
    moved = us.refit(IMAGE, pair, [(12, 44)], dragged_from=(10, 10))
    assert moved == us.Outline.pair((12, 44), (10, 50))
