from itertools import permutations

import numpy as np
import pytest

from napari_usseg import InputError
from napari_usseg.geometry.cleaning import clean_polygon
from napari_usseg.geometry.prompt import make_prompt

SQUARE = [(10, 10), (30, 10), (30, 30), (10, 30)]


def prompt(aspect=(1, 1), **given):
    return make_prompt((100, 120), np.array(aspect), **given)


def test_a_box_may_be_drawn_from_any_corner():
    for box in [(10, 20, 50, 60), (50, 20, 10, 60), [(50, 60), (10, 20)]]:
        assert prompt(box=box).points.tolist() == [[10, 20], [50, 60]]


@pytest.mark.parametrize("order", [*permutations([(10, 50), (40, 30), (40, 70)])])
def test_the_apex_comes_first_judged_in_real_distances(order):
    assert prompt((3, 1), landmarks=order).points.tolist() == [[10, 50], [40, 30], [40, 70]]


@pytest.mark.parametrize("drawn", [SQUARE[::-1], SQUARE * 2, [*SQUARE, SQUARE[0], SQUARE[0]]])
def test_a_polygon_is_cleaned_however_it_was_closed(drawn):
    assert clean_polygon(np.array(drawn, dtype=np.uint8)).tolist() == np.array(SQUARE).tolist()


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"point": (5, 5), "box": (0, 0, 9, 9)}, "one prompt"),
        ({"point": (5, 5, 5)}, "row, column"),
        ({"point": (np.nan, 5)}, "NaN"),
        ({"point": (100, 5)}, "outside"),
        ({"box": (5, 5, 5, 50)}, "at least 2 pixels"),
        ({"box": (0, 0, 50, 1e6)}, "far outside"),
        ({"landmarks": [(1, 1), (5, 5), (9, 9)]}, "on a line"),
        ({"landmarks": [(1, 1)] * 3}, "on a line"),
        ({"contour": SQUARE[:2]}, "three different"),
        ({"contour": []}, "three different"),
        ({"contour": [(0, 0), (9, 9), (0, 9), (9, 0)]}, "crosses itself"),
        ({"contour": [(0, 0), (5, 5), (20, 20)]}, "no area"),
        ({"contour": np.zeros((20_001, 2))}, "limit"),
    ],
)
def test_a_bad_prompt_is_named(given, cause):
    with pytest.raises(InputError, match=cause):
        prompt(**given)
