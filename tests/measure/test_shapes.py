import numpy as np
import pytest

import napari_usseg as us
from napari_usseg.geometry.contours import ellipse_in
from napari_usseg.measure.agreement import compare
from napari_usseg.measure.tables import beat_rows, frame_rows, outline_row

HALF_TURN = np.linspace(-np.pi / 2, np.pi / 2, 100)


def circle(radius, centre=(100, 100)):
    return ellipse_in(np.add(centre, [[-radius], [radius]]), 400)


def dome(length, radius):
    return np.c_[180 - length * np.cos(HALF_TURN), 100 + radius * np.sin(HALF_TURN)]


RING = us.Outline.region(circle(40), circle(30))
PIECES = us.Outline.region(circle(30, (100, 50)), circle(20, (100, 150)))
NO_CAVITIES = {
    "hollow": us.Outline.region(np.r_[dome(160, 65), dome(140, 45)[::-1]]),
    "ring": RING,
    "pieces": PIECES,
    "open": us.Outline.curve(dome(140, 45)),
    "thin": us.Outline.region(dome(160, 4)),
}


@pytest.mark.parametrize("as_mask", [False, True])
@pytest.mark.parametrize(
    ("outline", "expected"),
    [(RING, (700 * np.pi, 140 * np.pi, 80, 80)), (PIECES, (1300 * np.pi, 100 * np.pi, 150, 60))],
)
def test_every_piece_and_hole_counts(outline, expected, as_mask):
    row = outline_row(outline.to_mask((200, 200)) if as_mask else outline, 0.5)
    assert list(row.values()) == pytest.approx(np.divide(expected, (4, 2, 2, 2)), rel=0.015)


def test_a_curve_has_a_length_and_a_pair_a_distance():
    curve = us.Outline.curve([(0, 0), (30, 20), (30, 70)])
    assert outline_row(curve, (1, 2)) == {"length_mm": pytest.approx(150)}
    pairs = [us.Outline.pair((0, 0), (30 * k, 40 * k)) for k in (1, 0.9, 0.8, 0.9, 1)]
    (beat,) = beat_rows(frame_rows(pairs))
    assert (beat["ed_distance_px"], beat["strain_pct"]) == pytest.approx((50, -20))


def test_agreement_of_rings_curves_and_pairs():
    scores = compare(RING, circle(40), 0.5)
    assert (scores["dice"], scores["hausdorff_mm"]) == pytest.approx((14 / 23, 5), rel=0.002)
    assert compare(RING, RING.to_mask((200, 200)))["dice"] == 1
    bent = us.Outline.curve([(0, 0), (50, 0), (50, 50)])
    closed = us.Outline.curve([(0, 0), (50, 0), (50, 50), (0, 0.001)])
    assert compare(bent, closed)["hausdorff_px"] == pytest.approx(25, rel=0.005)
    pair = us.Outline.pair((0, 0), (0, 50))
    assert compare(pair, us.Outline.pair((0, 44), (2, 0))) == {
        "mean_distance_px": 4,
        "hausdorff_px": 6,
    }
    with pytest.raises(us.InputError, match="region cannot be compared"):
        compare(pair, RING)


@pytest.mark.parametrize("reason", NO_CAVITIES)
def test_what_is_no_cavity_has_no_volume_and_no_ejection_fraction(reason):
    outlines = [NO_CAVITIES[reason].transformed(scale) for scale in (1, 0.9, 0.8, 0.9, 1)]
    rows = frame_rows(outlines, 0.5, structure="ventricle")
    assert [row["volume_ml"] for row in rows] == [None] * 5
    for (beat,) in (beat_rows(rows), beat_rows(rows, [(0, 2)])):
        assert beat["ef_pct"] is None
        assert reason in beat["problem"]
    with pytest.raises(us.InputError, match=reason):
        us.lv_volume(outlines[0], spacing=0.5)


def test_a_short_axis_view_has_no_volume_and_a_wall_no_lumen():
    assert "round" in outline_row(circle(40), 0.5, "ventricle")["problem"]
    assert outline_row(RING, 0.5, "vessel")["diameter_mm"] is None


def test_a_stray_speck_and_a_papillary_muscle_leave_the_volume():
    untidy = us.Outline.region(dome(140, 45), circle(8, (140, 110)), circle(3, (10, 10)))
    volume = outline_row(untidy, 1, "ventricle")["volume_ml"]
    assert volume == pytest.approx(2 / 3 * np.pi * 140 * 45**2 / 1000, rel=0.003)
