import json

import numpy as np
import pytest
from scipy import ndimage

import napari_usseg as us
from napari_usseg.geometry.contours import signed_area


def square(top, left, side):
    return np.array([(0, 0), (side, 0), (side, side), (0, side)]) + np.array([top, left]) - 0.5


@pytest.mark.parametrize("seed", range(12))
def test_any_mask_comes_back_with_every_piece_and_hole(seed):
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(40, 50)), seed % 3)
    mask = noise > np.quantile(noise, 0.25 + 0.04 * seed)
    outline = us.Outline.from_mask(mask)
    labels, pieces = ndimage.label(mask)
    holes = ndimage.label(np.pad(~mask, 1, constant_values=True), np.ones((3, 3)))[1] - 1
    assert (outline.to_mask(mask.shape) == mask).all()
    assert (outline.is_hole.count(False), outline.is_hole.count(True)) == (pieces, holes)
    assert all(signed_area(path) > 0 for path in outline.paths)
    assert (outline.transposed().to_mask(mask.T.shape) == mask.T).all()
    assert us.Outline.from_dict(json.loads(json.dumps(outline.to_dict()))) == outline
    for piece in outline.pieces():
        pixels = piece.to_mask(mask.shape)
        assert (pixels == (labels == labels[pixels][0])).all()


def test_nesting_decides_what_is_a_hole():
    outline = us.Outline.region(square(4, 4, 10), square(7, 7, 2), square(0, 0, 20)[::-1])
    assert outline.is_hole == (False, True, False)
    assert outline.area() == outline.to_mask((30, 30)).sum() == 400 - 100 + 4
    assert [piece.area() for piece in outline.pieces()] == [300, 4]
    assert signed_area(outline.contour) == 400
    assert outline.transformed((-2, 1), (60, 0)).area() == 608


def test_a_path_is_replaced_unless_it_would_cross_another():
    ring = us.Outline.region(square(0, 0, 20), square(4, 4, 10))
    assert ring.with_path(1, square(4, 4, 5)).area() == 375
    assert ring.area() == 300
    with pytest.raises(us.InputError, match="cross each other"):
        ring.with_path(1, square(15, 4, 10))
    with pytest.raises(ValueError, match="read-only"):
        ring.paths[0][0] = 1


def test_a_curve_stays_open_and_a_pair_is_two_points():
    curve = us.Outline.curve([(1, 1), (1, 1), (1, 8), (6, 8)])
    assert curve.to_mask((10, 10)).sum() == 13
    assert curve.nearest_path([(6, 1)])[1] == pytest.approx(5)
    pair = us.Outline.pair((2, 3), (7, 3))
    assert np.argwhere(pair.to_mask((10, 10))).tolist() == [[2, 3], [7, 3]]
    for each in (curve, pair):
        assert us.Outline.from_dict(each.to_dict()) == each
        assert each.area() == 0


def test_contours_and_masks_are_told_apart():
    assert us.Outline.of(square(1, 1, 4)).area() == 16
    assert us.Outline.of(np.ones((5, 2)), shape=(5, 2)).to_mask((5, 2)).all()
    with pytest.raises(us.InputError, match="empty"):
        us.Outline.of(np.zeros((5, 5)))


@pytest.mark.parametrize(
    "data",
    [
        None,
        {"kind": "blob", "paths": []},
        {"kind": "region", "paths": []},
        {"kind": "curve", "paths": [[[0, 0], [0, 0]]]},
        {"kind": "curve", "paths": [[]]},
        {"kind": "pair", "paths": [[[0, 0], [1, 1], [2, 0]]]},
        {"kind": "region", "paths": [[[0, 0], [9, "a"], [2, 7]]]},
    ],
)
def test_bad_data_is_refused(data):
    with pytest.raises(us.InputError):
        us.Outline.from_dict(data)
