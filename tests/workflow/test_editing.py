import numpy as np
import pytest
from skimage.draw import line
from skimage.measure import points_in_poly

import napari_usseg as us
from napari_usseg.geometry.contours import (
    ellipse_in,
    first_crossing,
    nearest_on,
    resample,
    signed_area,
)
from napari_usseg.geometry.masks import rasterise, trace
from napari_usseg.image.frame import Frame
from napari_usseg.workflow.constraints.apply import apply_constraints
from napari_usseg.workflow.editing import editable
from napari_usseg.workflow.task import Edits

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

SHAPE = (160, 160)
ROWS, COLS = np.indices(SHAPE)
RADIUS = np.hypot(ROWS - 80, COLS - 80)
IMAGE = np.random.default_rng(0).rayleigh(np.where(RADIUS < 40, 10, 50))
CIRCLE = ellipse_in(np.array([(40, 40), (120, 120)]), 36)


def constrained_placement(pins=None, inside=None, outside=None, contour=CIRCLE, spacing=None):
    return apply_constraints(
        contour, Edits.checked(SHAPE, pins, inside, outside), Frame(IMAGE, spacing)
    )


def has_vertices(contour, points):
    return set(map(tuple, np.asarray(points, float))) <= set(map(tuple, contour))


def is_outline(contour):
    distinct = len(np.unique(contour, axis=0)) == len(contour)
    return distinct and first_crossing(contour) is None and signed_area(contour) > 0


def sharpest_turn(contour):
    edges = (np.roll(contour, -1, axis=0) - contour) @ (1, 1j)
    return np.degrees(np.abs(np.angle(edges / np.roll(edges, 1))).max())


def dab(row, col, radius=3):
    return np.hypot(ROWS - row, COLS - col) <= radius


def test_nothing_changes_without_edits_or_with_those_already_met():
    assert constrained_placement() is CIRCLE
    assert constrained_placement(CIRCLE[:2], np.zeros(SHAPE)) is CIRCLE
    np.testing.assert_array_equal(constrained_placement(None, dab(80, 80), dab(9, 9)), CIRCLE)


@pytest.mark.parametrize("pin", [(83.3, 130.1), (83.3, 109.7)])
def test_a_pin_bends_its_own_side_smoothly(pin):
    contour = constrained_placement([pin])
    assert has_vertices(contour, [pin]) and has_vertices(contour, CIRCLE[CIRCLE[:, 1] < 75])
    assert sharpest_turn(contour) < 30


def test_any_pins_become_exact_vertices_of_a_simple_polygon():
    random = np.random.default_rng(0)
    for _ in range(300):
        pins = random.uniform(10, 150, (random.integers(1, 12), 2)).round(random.integers(3))
        pins = np.vstack([pins, pins[:1], pins[:1] + 1e-4, CIRCLE[random.integers(36, size=2)]])
        start = CIRCLE[:: random.choice([1, -1, 12])]
        contour = constrained_placement(pins, contour=start, spacing=random.uniform(0.2, 0.9, 2))
        assert has_vertices(contour, pins) and is_outline(contour)


def test_pins_round_a_corner_keep_their_order():
    pins = [(28, 39), (30, 30), (39, 28)]
    contour = constrained_placement(
        pins, contour=np.array([(40.0, 40), (120, 40), (120, 120), (40, 120)])
    )
    first, middle, last = (np.abs(contour - pin).sum(axis=1).argmin() for pin in pins)
    assert (middle - first) % len(contour) == (last - middle) % len(contour) == 1


@pytest.mark.parametrize(("kind", "col"), [("inside", 128), ("outside", 112)])
def test_a_dab_moves_the_near_wall_smoothly_just_past_it(kind, col):
    stroke = dab(80, col)
    contour = constrained_placement(**{kind: stroke})
    assert (points_in_poly(np.argwhere(stroke), contour) == (kind == "inside")).all()
    assert nearest_on(contour, np.argwhere(stroke))[0].min() < 1.5
    assert sharpest_turn(contour) < 35
    assert has_vertices(contour, CIRCLE[CIRCLE[:, 1] < 70])


def test_a_line_across_a_leak_cuts_it_off():
    leaking = trace((RADIUS < 40) | ((abs(ROWS - 80) < 12) & (COLS > 80) & (COLS < 155)))
    contour = constrained_placement(outside=(COLS == 121) & (abs(ROWS - 80) < 20), contour=leaking)
    assert us.dice(rasterise(contour, SHAPE), RADIUS < 40) > 0.99


def test_wild_strokes_are_respected_or_rarely_refused():
    random, refused = np.random.default_rng(0), 0
    for _ in range(40):
        painted = np.zeros(SHAPE, dtype=int)
        for kind in (1, 2, 1, 2):
            painted[line(*random.integers(0, 160, 4))] = kind
        pin = random.uniform(30, 130, (1, 2))
        painted[dab(*pin[0], 5)] = 0
        try:
            contour = constrained_placement(pin, painted == 1, painted == 2, spacing=(0.3, 0.5))
        except us.InputError:
            refused += 1
            continue
        mask = rasterise(contour, SHAPE)
        assert mask[painted == 1].all() and not mask[painted == 2].any()
        assert has_vertices(contour, pin) and is_outline(contour)
    assert refused <= 2


@pytest.mark.parametrize(
    ("edits", "cause"),
    [
        ({"inside": dab(80, 80), "outside": dab(82, 82)}, "both inside and outside"),
        ({"pins": [(80, 80)], "inside": dab(80, 80, 6)}, r"\(80, 80\) lies within .* inside"),
        ({"outside": RADIUS < 60}, "cover the whole outline"),
        ({"inside": abs(RADIUS - 20) < 2, "outside": dab(80, 80)}, "enclosed"),
        ({"pins": [(80, 1e9)]}, "far outside"),
        ({"pins": np.ones((501, 2))}, "limit"),
    ],
)
def test_contradictions_are_named(edits, cause):
    with pytest.raises(us.InputError, match=cause):
        constrained_placement(**edits)


def test_editable_keeps_shape_area_corners_and_pins():
    turn = np.linspace(-np.pi / 2, np.pi / 2, 300)
    dome = np.c_[20 + 120 * np.cos(turn), 80 + 45 * np.sin(turn)]
    pin = [dome[100:102].mean(axis=0)]
    few = editable(dome, pin)
    assert len(few) == 36 and has_vertices(few, pin)
    assert signed_area(few) == pytest.approx(signed_area(dome), rel=5e-4)
    assert nearest_on(few, dome)[0].max() < 0.5
    assert all(np.hypot(*(few - corner).T).min() < 0.3 for corner in dome[[0, -1]])
    np.testing.assert_array_equal(editable(few, pin), few)


def test_editable_sees_through_pixel_stairs():
    few = editable(trace(RADIUS < 40))
    assert len(few) == 36 and nearest_on(resample(few, 500), CIRCLE)[0].max() < 0.8


def dented():
    contour = CIRCLE.copy()
    contour[3:16] -= (contour[3:16] - 80) * 0.25 * np.sin(np.linspace(0, np.pi, 13))[:, None] ** 0.5
    return contour


def test_a_refit_beats_bending_alone_and_leaves_the_far_side():
    refitted = us.refit(IMAGE, dented(), [(80, 120)])
    scores = [
        us.dice(rasterise(contour, SHAPE), RADIUS < 40)
        for contour in (dented(), constrained_placement([(80, 120)], contour=dented()), refitted)
    ]
    assert scores[0] < scores[1] < scores[2]
    assert has_vertices(refitted, [(80, 120), *CIRCLE[CIRCLE[:, 1] < 70]])


def test_the_neighbours_of_a_deleted_vertex_settle_on_the_border():
    cut = np.delete(dented(), 9, axis=0)
    refitted = us.refit(IMAGE, cut, [], deleted=dented()[9])
    assert len(refitted) == len(cut)
    assert (nearest_on(CIRCLE, refitted[8:10])[0] < 0.8 * nearest_on(CIRCLE, cut[8:10])[0]).all()


def test_a_dragged_corner_slides_along_the_wall():
    square = np.array([(40.0, 40), (120, 40), (120, 120), (40, 120)])
    refitted = us.refit(np.zeros(SHAPE), square, [(50, 40)], dragged_from=(40, 40))
    assert has_vertices(refitted, [(50, 40)]) and nearest_on(refitted, square[:1])[0] > 7


@pytest.mark.parametrize("image", [IMAGE, np.zeros(SHAPE), np.full(SHAPE, np.nan)])
def test_a_long_session_loses_no_pin_and_stays_editable(image):
    random = np.random.default_rng(0)
    contour, pins = CIRCLE, []
    for angle in random.uniform(0, 2 * np.pi, 15):
        pins.append(80 + random.uniform(30, 50) * np.array([np.cos(angle), np.sin(angle)]))
        contour = us.refit(image, contour, pins, spacing=(0.3, 0.7))
        assert has_vertices(contour, pins) and is_outline(contour) and len(contour) <= 60
