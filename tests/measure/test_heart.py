from dataclasses import replace

import numpy as np
import pytest

import napari_usseg as us
from napari_usseg.measure.exam import biplane_summary, indexed
from napari_usseg.measure.heart import measure_heart
from napari_usseg.measure.heart_outlines import HeartOutlines
from napari_usseg.speckle.phantoms import beating_heart

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

STRAINS = (-18, -20, -24, -22, -4, -16)
SEGMENTS = [f"{level}_inferoseptal" for level in ("basal", "mid", "apical")]
SEGMENTS += [f"{level}_anterolateral" for level in ("apical", "mid", "basal")]


@pytest.fixture(scope="module")
def cine():
    return beating_heart(50, 256, 2.5, start=0.75, heart_rate=75, strain=STRAINS)


@pytest.fixture(scope="module")
def outlines(cine):
    return HeartOutlines(cine.endocardium, cine.epicardium, cine.atrium)


def dome(length, radius):
    turn = np.linspace(-np.pi / 2, np.pi / 2, 201)
    return np.c_[-length * np.cos(turn), radius * np.sin(turn)]


def domes(length, radius, scales=(1, 0.8), spacing=1.0, **options):
    """Half ellipsoids: a cavity, a wall of 10 mm round it and an atrium 40 mm long."""
    borders = dome(length, radius), dome(length + 10, radius + 10), dome(-40, radius)
    outlines = HeartOutlines(*(np.multiply.outer(scales, each) for each in borders))
    return measure_heart(outlines, spacing, **{"phases": (0, 1)} | options)


def millilitres(length, first, second):
    return 2 / 3 * np.pi * length * first * second / 1000


def test_every_number_of_the_phantom(cine, outlines):
    heart = measure_heart(
        outlines, cine.spacing, cine.frame_time, view="4CH", first_wall="inferoseptal"
    )
    assert [(row["ed_frame"], row["es_frame"]) for row in heart.beats] == [(5, 13), (25, 33)]
    assert [row["volume_ml"] for row in heart.frames] == pytest.approx(cine.volume_ml, rel=0.015)
    edv, esv = cine.volume_ml[[5, 13]]
    summary = heart.summary
    assert (summary.pop("problem"), summary.pop("beats_used")) == (None, 2)
    assert summary.pop("atrial_problem") is None
    assert summary == pytest.approx(
        {
            "heart_rate_bpm": 75,
            "edv_ml": edv,
            "esv_ml": esv,
            "sv_ml": edv - esv,
            "ef_pct": 100 * (1 - esv / edv),
            "atrial_volume_ml": cine.atrial_volume_ml.max(),
            "mass_g": cine.mass_g,
            "strain_pct": np.mean(STRAINS),
        }
        | {f"strain_{name}_pct": each for name, each in zip(SEGMENTS, STRAINS, strict=True)},
        rel=0.015,
    )
    curves = heart.strain[1]
    assert curves.frames.tolist() == list(range(5, 26))
    weak = curves.segments["mid_anterolateral"]
    np.testing.assert_allclose(weak, -4 * cine.contraction[5:26], atol=0.1)


def test_mirroring_reversing_and_pixel_aspect_change_nothing(cine, outlines):
    borders = (cine.endocardium, cine.epicardium, cine.atrium)
    other = HeartOutlines(*(each[:, ::-1] * (2, -1) for each in borders))
    spacing = np.divide(cine.spacing, (2, 1))
    first = measure_heart(outlines, cine.spacing, view="4CH", first_wall="inferoseptal")
    second = measure_heart(other, spacing, view="4CH", first_wall="anterolateral")
    assert second.summary == pytest.approx(first.summary)
    assert measure_heart(other).summary["strain_mid_left_pct"] > -6


def test_segments_are_thirds_however_the_points_are_spread(cine):
    points = np.r_[0:10, 10:30:2, 30:61:2]
    heart = measure_heart(HeartOutlines(cine.endocardium[:, points], apex=20), cine.spacing)
    found = [value for name, value in heart.summary.items() if name.startswith("strain_")]
    assert found[1:] == pytest.approx(STRAINS, abs=0.3)
    assert (heart.summary["mass_g"], heart.summary["atrial_volume_ml"]) == (None, None)


def test_labels_give_the_same_numbers_but_no_segments(cine, outlines):
    frames = HeartOutlines.from_labels(cine.labels[[13, 5]], cine.spacing)
    found = measure_heart(frames, cine.spacing, phases=(1, 0)).summary
    truth = measure_heart(outlines, cine.spacing).summary
    for name in ("edv_ml", "esv_ml", "ef_pct", "atrial_volume_ml", "mass_g", "strain_pct"):
        assert found[name] == pytest.approx(truth[name], rel=0.04), name
    assert found["strain_mid_left_pct"] is None
    with pytest.raises(us.InputError, match="myocardium"):
        HeartOutlines.from_labels(cine.labels[:1] == 2)


def test_lost_and_left_out_beats_do_not_count(cine, outlines):
    heart = measure_heart(replace(outlines, lost=np.arange(50) == 9), cine.spacing)
    assert [row["ef_pct"] is None for row in heart.beats] == [True, False]
    assert heart.frames[9]["volume_ml"] is None
    assert heart.summary["ef_pct"] == heart.beats[1]["ef_pct"]
    none = heart.without([2])
    assert none.summary["ef_pct"] is None
    assert "lost on frame 9" in none.summary["problem"]
    assert none.without([]).summary == heart.summary
    with pytest.raises(us.InputError, match="no beat 3"):
        heart.without([3])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"phases": None}, "state the frames"),
        ({"phases": (1, 0)}, "no larger"),
        ({"phases": None, "scales": (1,)}, "One frame"),
        ({"problem": "Not a heart."}, "Not a heart."),
        ({"radius": 3}, "too thin"),
    ],
)
def test_a_reason_takes_the_place_of_the_numbers(options, cause):
    summary = domes(**{"length": 80, "radius": 24} | options).summary
    assert cause in summary.pop("problem")
    assert set(summary.values()) == {0, None}


def test_biplane_values_of_half_ellipsoids_use_every_beat():
    four = domes(80, 25, (1.05, 0.85, 0.95, 0.75), phases=[(0, 1), (2, 3)])
    row = biplane_summary(four, domes(76, 20))
    edv = millilitres(80, 25, 20)
    expected = {
        "edv_ml": edv,
        "ef_pct": 48.8,
        "mass_g": 1.05 * (millilitres(90, 35, 30) - edv),
        "atrial_volume_ml": 0.512 * millilitres(40, 25, 20),
        "long_axis_difference_pct": 5,
    }
    assert {name: row[name] for name in expected} == pytest.approx(expected, rel=0.003)
    sized = indexed(row, 180, 80)
    assert (sized["bsa_m2"], sized["edv_ml_per_m2"]) == pytest.approx((2, edv / 2), rel=0.003)
    with pytest.raises(us.InputError, match="centimetres"):
        indexed(row, 1.8, 80)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"spacing": None}, "no scale"),
        ({"length": 55}, "80 and 55 mm"),
        ({"phases": None}, "two-chamber view has no usable beat"),
        ({"view": "4CH"}, "Both scans are 4CH"),
        ({"radius": 25}, "same scan"),
    ],
)
def test_views_that_do_not_belong_together_are_refused(options, cause):
    row = biplane_summary(
        domes(80, 25, view="4CH"), domes(**{"length": 80, "radius": 20} | options)
    )
    assert row["ef_pct"] is None
    assert cause in row["problem"]


@pytest.mark.parametrize(
    ("scales", "kept"),
    [
        ((0.8, 0.82, 0.78), [True, True, True]),
        ((0.7, 0.9, 0.72), [True, False, True]),
        ((0.7, 0.9), [False, False]),
    ],
)
def test_an_atrial_volume_counts_only_where_most_beats_agree(scales, kept):
    phases = [(0, es) for es in range(1, len(scales) + 1)]
    heart = domes(80, 25, (1, *scales), phases=phases)
    assert [row["atrial_volume_ml"] is not None for row in heart.beats] == kept
    assert [row["atrial_problem"] is None for row in heart.beats] == kept
    both = biplane_summary(heart, domes(76, 20))
    assert heart.summary["beats_used"] == len(scales) and both["ef_pct"] > 0
    if any(kept):
        expected = np.mean(np.array(scales)[kept] ** 3) * millilitres(40, 25, 25)
        assert heart.summary["atrial_volume_ml"] == pytest.approx(expected, rel=0.003)
    else:
        for row in (heart.summary, both):
            assert row["atrial_volume_ml"] is None and "beat to beat" in row["atrial_problem"]
        assert heart.without([1]).summary["atrial_volume_ml"] > 0
