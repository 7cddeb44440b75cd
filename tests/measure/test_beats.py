from types import SimpleNamespace

import numpy as np
import pytest

from napari_usseg import InputError
from napari_usseg.geometry.outline import Outline
from napari_usseg.measure.beats import find_beats
from napari_usseg.measure.tables import beat_rows, biplane_row, frame_rows


def volumes(start, stop):
    """Thirty frames a beat: end-diastole at 0, end-systole at 12, a pause and an atrial kick."""
    return np.interp(np.arange(start, stop) % 30, [0, 12, 18, 24, 30], [120, 50, 102, 98, 120])


def smooth(start, stop, beat=30):
    """The same beat without corners or a pause."""
    phase = np.interp(np.arange(start, stop) % beat / beat, (0, 0.4, 1), (0, 0.5, 1))
    return 120 - 70 * np.sin(np.pi * phase) ** 2


def usable(sizes, start=0, **options):
    beats = find_beats(sizes, **options)
    return [(beat.ed + start, beat.es + start) for beat in beats if not beat.problem]


def fractions(sizes, **options):
    return [100 * (1 - sizes[es] / sizes[ed]) for ed, es in usable(sizes, **options)]


@pytest.mark.parametrize("curve", [volumes, smooth])
@pytest.mark.parametrize(
    ("start", "stop", "beats"),
    [
        (0, 90, [(0, 12), (30, 42), (60, 72)]),
        (0, 30, [(0, 12)]),
        (0, 43, [(0, 12), (30, 42)]),
        (0, 38, [(0, 12)]),
        (-4, 17, [(0, 12)]),
        (5, 35, [(30, 12)]),
        (5, 95, [(30, 42), (60, 72)]),
        (20, 68, [(30, 42)]),
    ],
)
def test_whole_beats_are_found_wherever_the_clip_is_cut(curve, start, stop, beats):
    assert usable(curve(start, stop), start) == beats
    assert len(find_beats(curve(start, stop))) == len(beats)


@pytest.mark.parametrize("curve", [volumes, smooth])
@pytest.mark.parametrize(("start", "stop"), [(0, 8), (0, 13), (12, 31), (0, 18), (5, 31), (16, 40)])
def test_part_of_a_cycle_has_a_reason_and_no_beat(curve, start, stop):
    (beat,) = find_beats(curve(start, stop))
    assert "state the frames of ED and ES" in beat.problem


@pytest.mark.parametrize("start", range(30))
def test_a_loop_of_one_beat_may_start_anywhere(start):
    assert fractions(smooth(start, start + 30)) == [pytest.approx(58.3, abs=1.5)]


def test_no_cut_of_a_clip_gives_a_wrong_fraction():
    for start in range(30):
        for stop in range(start + 2, start + 70):
            found = fractions(smooth(start, stop))
            assert found == pytest.approx([58.3] * len(found), abs=3), (start, stop)


@pytest.mark.parametrize("resumes", [14, 17, 22, 30])
@pytest.mark.parametrize("jitter", [0, 0.2])
def test_a_clip_that_freezes_in_systole_has_no_beat(resumes, jitter):
    sizes = smooth(0, 30)
    sizes[8:resumes] = sizes[7] + np.random.default_rng(0).uniform(-jitter, jitter, resumes - 8)
    (beat,) = find_beats(sizes)
    assert "frozen" in beat.problem
    assert "frozen" in find_beats(sizes, phases=[(0, 12)])[0].problem


@pytest.mark.parametrize("times", [2, 3, 5])
def test_a_video_that_shows_each_frame_several_times_is_not_frozen(times):
    assert fractions(np.repeat(smooth(0, 60), times)) == pytest.approx([58.3] * 2, abs=0.1)


@pytest.mark.parametrize(
    ("frames", "kept"),
    [
        (slice(28, 33), [-30, 0, 60]),
        (slice(36, 37), [-30, 0, 60]),
        (slice(41, 44), [-30, 0, 60]),
        (slice(38, 66), [-30, 0]),
        (slice(48, 53), [-30, 0, 30, 60]),
    ],
)
@pytest.mark.parametrize("how", ["lost", "missing"])
def test_lost_or_missing_frames_cost_only_their_own_beats(frames, kept, how):
    sizes, lost = smooth(-30, 90), np.zeros(120, bool)
    frames = slice(frames.start + 30, frames.stop + 30)
    sizes[frames], lost[frames] = (200, True) if how == "lost" else (np.nan, False)
    assert usable(sizes, -30, lost=lost) == [(ed, ed + 12) for ed in kept]
    problems = [beat.problem for beat in find_beats(sizes, lost) if beat.problem]
    assert bool(problems) == (len(kept) < 4)
    assert all(("is lost" if how == "lost" else "no outline") in each for each in problems)


def test_a_pause_in_the_recording_is_a_gap():
    times = np.arange(60) / 30 + (np.arange(60) > 36)
    assert usable(smooth(0, 60), times=times) == [(0, 12)]


@pytest.mark.parametrize("height", [-40, -9, 9, 40])
def test_one_outlying_frame_moves_nothing(height):
    for frame in range(3, 88):
        sizes = smooth(0, 90)
        sizes[frame] += height
        assert fractions(sizes) == pytest.approx([58.3] * 3, abs=1.5), frame


@pytest.mark.parametrize("seed", range(10))
def test_noise_and_spikes_make_no_beat(seed):
    sizes = volumes(-10, 290) + np.random.default_rng(seed).normal(0, 2, 300)
    sizes[[60, 151]] = 5, 300
    expected = np.arange(0, 300, 30)[:, None] + (0, 12)
    np.testing.assert_allclose(usable(sizes, -10), expected, atol=2)


def test_an_irregular_rhythm_under_breathing_keeps_its_beats_when_the_start_is_cut():
    lengths, depths = (30, 22, 41, 26, 35, 24), (1, 0.7, 1.1, 0.8, 1, 0.75)
    pulses = [
        depth * (120 - smooth(0, length, length))
        for length, depth in zip(lengths, depths, strict=True)
    ]
    sizes = 120 - np.concatenate(pulses) + 6 * np.sin(np.arange(sum(lengths)) / 19)
    beats = usable(sizes)
    np.testing.assert_allclose([ed for ed, _ in beats], np.cumsum((0, *lengths[:-1])), atol=1)
    for start in range(1, 100):
        later = [beat for beat in beats if beat[0] >= start + 3]
        assert usable(sizes[start:], start)[-len(later) :] == later


def test_the_next_beat_is_known_only_where_the_clip_shows_it():
    assert [beat.next_ed for beat in find_beats(smooth(0, 90))] == [30, 60, None]


def test_stated_phases_need_the_right_order_and_no_lost_frame():
    sizes = smooth(0, 13)
    assert usable(sizes, phases=[(0, 12)]) == [(0, 12)]
    assert usable(sizes[::-1], phases=[(12, 0)]) == [(12, 0)]
    assert "no larger" in find_beats(sizes, phases=[(12, 0)])[0].problem
    assert "lost on frame 5" in find_beats(sizes, np.arange(13) == 5, phases=[(0, 12)])[0].problem


@pytest.mark.parametrize("curve", [[5] * 20, [0, 0], [100, 100.2, 100]])
def test_a_still_curve_says_so(curve):
    assert ["does not change" in beat.problem for beat in find_beats(curve)] == [True]


@pytest.mark.parametrize("curve", [[], [3], [np.nan] * 20])
def test_fewer_than_two_frames_have_no_beat(curve):
    assert find_beats(curve) == []


def test_any_curve_gives_beats_or_a_reason():
    random = np.random.default_rng(0)
    for _ in range(500):
        sizes = random.integers(1, 6, random.integers(2, 25)).astype(float)
        lost = random.random(len(sizes)) < random.choice([0, 0.1, 0.9])
        beats = find_beats(sizes, lost)
        assert beats
        for ed, es in usable(sizes, lost=lost):
            assert sizes[ed] > sizes[es]
            assert not lost[min(ed, es) : max(ed, es) + 1].any()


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
    (stated,) = beat_rows(rows, [(2, 7)])
    assert stated.pop("problem") is None
    assert stated == pytest.approx(expected, rel=0.005)
    (half,) = beat_rows(rows)
    assert half.pop("problem")
    assert half == expected | dict.fromkeys(ejection | rest)
    assert beat_rows(rows, [(2, 4)])[0]["ef_pct"] == pytest.approx(27.1)
    views = (cone(1), cone(0.8)), (cone(2), cone(1.6))
    assert biplane_row(*views, [(0.5, 0.5), (0.25, 0.25)]) == pytest.approx(ejection, rel=0.005)
    with pytest.raises(InputError, match="frame 5, which has no outline"):
        beat_rows(rows, [(2, 5)])


@pytest.mark.parametrize("structure", ["ventricle", "vessel", "other"])
def test_without_calibration_no_column_claims_a_real_unit(structure):
    rows = frame_rows([cone(1), cone(0.8)], structure=structure)
    units = {name.rpartition("_")[2] for row in rows + beat_rows(rows) for name in row}
    assert units <= {"px", "px2", "px3", "pct", "frame", "beat", "problem"}


def test_a_vessel_that_dilates_by_a_tenth():
    widths = (40, 42, 44, 41, 40)
    lumens = [np.array([(0, 0), (width, 0), (width, 300), (0, 300)]) for width in widths]
    rows = frame_rows(lumens, 0.1, structure="vessel")
    assert [row["diameter_mm"] for row in rows] == pytest.approx([4, 4.2, 4.4, 4.1, 4])
    assert [row["diameter_change_pct"] for row in rows] == pytest.approx(
        [0, 5, 10, 2.5, 0], abs=1e-6
    )
    (beat,) = beat_rows(rows)
    assert (beat["widest_frame"], beat["diameter_change_pct"]) == (2, pytest.approx(10))


def test_a_bad_outline_is_named_by_its_frame():
    with pytest.raises(InputError, match=r"Frame 1: .* crosses itself"):
        frame_rows([cone(1), [(0, 0), (9, 9), (0, 9), (9, 0)]])


def test_a_wandering_baseline_merges_no_beats():
    turns = [(0, 90), (4, 76), (20, 142), (30, 67), (50, 100), (58, 42), (78, 88), (85, 47)]
    turns += [(103, 110), (114, 57), (119, 96)]
    sizes = np.interp(np.arange(120), *np.transpose(turns))
    assert usable(sizes) == [(20, 30), (50, 58), (78, 85), (103, 114)]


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


def test_a_tracking_result_brings_its_lost_frames():
    outlines = [Outline.region(cone(size / 120)) for size in smooth(0, 60)]
    tracked = SimpleNamespace(outlines=outlines, lost=np.arange(60) == 41)
    first, second = beat_rows(frame_rows(tracked, 0.5, structure="ventricle"))
    assert first["ef_pct"] == pytest.approx(100 * (1 - (50 / 120) ** 3), rel=0.001)
    assert (second["ef_pct"], second["fac_pct"], second["strain_pct"]) == (None, None, None)
    assert "lost on frame 41" in second["problem"]


@pytest.mark.parametrize("turn", range(3, 13))
def test_a_reversal_is_end_systole_only_where_the_heart_came_to_rest(turn):
    sizes = np.r_[smooth(0, turn + 1), smooth(0, turn)[::-1]]
    found = fractions(sizes, breaks={turn: "reversal"})
    assert found == pytest.approx([58.3] * len(found), abs=4.5)
    assert found or turn < 12
    assert usable(sizes, breaks={turn: "reversal"}, phases=[(0, turn)]) == [(0, turn)]
