import numpy as np
import pytest

from napari_usseg import InputError
from napari_usseg.measure.beats import find_beats
from napari_usseg.measure.tables import beat_rows, biplane_row, frame_rows


def volumes(start, stop):
    """Thirty frames a beat: end-diastole at 0, end-systole at 12, a pause and an atrial kick."""
    return np.interp(np.arange(start, stop) % 30, [0, 12, 18, 24, 30], [120, 50, 102, 98, 120])


@pytest.mark.parametrize(
    ("start", "stop", "beats"),
    [
        (0, 90, [(0, 12), (30, 42), (60, 72)]),
        (0, 13, [(0, 12)]),
        (0, 30, [(0, 12)]),
        (12, 31, [(30, 12)]),
        (5, 31, [(30, 12)]),
        (5, 95, [(30, 42), (60, 72)]),
        (20, 68, [(30, 42)]),
    ],
)
def test_whole_contractions_are_found_wherever_the_clip_is_cut(start, stop, beats):
    assert [(ed + start, es + start) for ed, es in find_beats(volumes(start, stop))] == beats


@pytest.mark.parametrize("seed", range(10))
def test_noise_gaps_and_a_lost_frame_make_no_beat(seed):
    curve = volumes(0, 300) + np.random.default_rng(seed).normal(0, 2, 300)
    curve[[50, 141]], curve[200:204] = (5, 300), np.nan
    np.testing.assert_allclose(find_beats(curve), np.arange(0, 300, 30)[:, None] + (0, 12), atol=2)


def test_a_weak_first_beat_of_an_irregular_rhythm_counts():
    curve = volumes(-8, 90)
    curve[:38] = 120 - 0.7 * (120 - curve[:38])
    assert [beat.ed for beat in find_beats(curve)] == [8, 38, 68]


def test_only_the_extremes_outlined():
    assert find_beats([120, 50] * 5) == [(n, n + 1) for n in range(0, 10, 2)]


@pytest.mark.parametrize("curve", [[], [3], [5] * 20, [np.nan] * 20, [0, 0], [100, 100.2, 100]])
def test_a_still_curve_has_no_beat(curve):
    assert find_beats(curve) == []


def cone(scale):
    return scale * np.array([(0, -50), (160, 0), (0, 50)])


def test_a_cone_that_shrinks_by_a_fifth():
    outlines = {7: cone(0.8), 2: cone(1), 4: cone(0.9), 5: None, 9: np.zeros((8, 8))}
    rows = frame_rows(outlines, 0.5, 0.04, "ventricle")
    edv, slant = np.pi * 25**2 * 80 / 3000, np.hypot(80, 25)
    assert [row["frame"] for row in rows] == [2, 4, 7]
    assert rows[0] == pytest.approx(
        {
            "frame": 2,
            "time_s": 0.08,
            "area_mm2": 2000,
            "perimeter_mm": 2 * slant + 50,
            "long_axis_mm": 80,
            "short_axis_mm": 48.75,
            "base_diameter_mm": 50,
            "wall_length_mm": 2 * slant,
            "volume_ml": edv,
        },
        rel=0.005,
    )
    ejection = {"edv_ml": edv, "esv_ml": 0.512 * edv, "sv_ml": 0.488 * edv, "ef_pct": 48.8}
    rest = {"ed_area_mm2": 2000, "es_area_mm2": 1280, "fac_pct": 36, "strain_pct": -20}
    expected = {"beat": 1, "ed_frame": 2, "es_frame": 7} | ejection | rest
    assert beat_rows(rows) == [pytest.approx(expected, rel=0.005)]
    assert beat_rows(rows, [(2, 4)])[0]["ef_pct"] == pytest.approx(27.1)
    views = (cone(1), cone(0.8)), (cone(2), cone(1.6))
    assert biplane_row(*views, [(0.5, 0.5), (0.25, 0.25)]) == pytest.approx(ejection, rel=0.005)
    with pytest.raises(InputError, match="frame 5, which has no outline"):
        beat_rows(rows, [(2, 5)])


@pytest.mark.parametrize("structure", ["ventricle", "vessel", "other"])
def test_without_calibration_no_column_claims_a_real_unit(structure):
    rows = frame_rows([cone(1), cone(0.8)], structure=structure)
    units = {name.rpartition("_")[2] for row in rows + beat_rows(rows) for name in row}
    assert units <= {"px", "px2", "px3", "pct", "frame", "beat"}


def test_a_vessel_that_dilates_by_a_tenth():
    lumens = [np.array([(0, 0), (width, 0), (width, 300), (0, 300)]) for width in (40, 42, 44, 40)]
    rows = frame_rows(lumens, 0.1, structure="vessel")
    assert [row["diameter_mm"] for row in rows] == pytest.approx([4, 4.2, 4.4, 4])
    assert [row["diameter_change_pct"] for row in rows] == pytest.approx([0, 5, 10, 0], abs=1e-6)
    (beat,) = beat_rows(rows)
    assert (beat["widest_frame"], beat["diameter_change_pct"]) == (2, pytest.approx(10))


def test_a_bad_outline_is_named_by_its_frame():
    with pytest.raises(InputError, match=r"Frame 1: .* crosses itself"):
        frame_rows([cone(1), [(0, 0), (9, 9), (0, 9), (9, 0)]])


def test_a_wandering_baseline_merges_no_beats():
    turns = [(0, 90), (4, 76), (20, 142), (30, 67), (50, 100), (58, 42), (78, 88), (85, 47)]
    turns += [(103, 110), (114, 57), (119, 96)]
    sizes = np.interp(np.arange(120), *np.transpose(turns))
    assert find_beats(sizes) == [(20, 30), (50, 58), (78, 85), (103, 114)]


def test_each_frame_keeps_its_own_time():
    outlines = {0: cone(1), 1: cone(0.9), 3: cone(0.8)}
    rows = frame_rows(outlines, 0.5, [0, 0.1, 0.15, 1.4])
    assert [row["time_s"] for row in rows] == [0, 0.1, 1.4]
    for times, cause in (
        ([0, 0.1], "frame 3 has none"),
        ([0, 2, 1, 3], "increasing"),
        (0, "positive"),
    ):
        with pytest.raises(InputError, match=cause):
            frame_rows(outlines, 0.5, times)
