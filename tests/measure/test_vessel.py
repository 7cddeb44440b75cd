"""Pulses and flow-mediated dilation, from curves whose answers are known in closed form."""

import numpy as np
import pytest

from napari_usseg import InputError
from napari_usseg.measure.dilation import Protocol
from napari_usseg.measure.vessel import measure_vessel
from napari_usseg.speckle.phantoms import ArteryCine

PROTOCOL = Protocol.checked((0, 60), 120)


def recording(seconds=300, noise=0.05, **settings):
    settings = {"dilation": 0.06, "release": 120} | settings
    true = ArteryCine(30 * seconds, **settings).diameter
    return true + np.random.default_rng(0).normal(0, noise, len(true)), np.arange(len(true)) / 30


def test_dilation_is_taken_at_end_diastole():
    diameter, times = recording(distension=0.08)
    summary = measure_vessel(diameter, "px", times, PROTOCOL).summary
    assert summary["baseline_diameter_px"] == pytest.approx(40, abs=0.1)
    assert summary["peak_diameter_px"] == pytest.approx(42.4, abs=0.1)
    assert summary["fmd_pct"] == pytest.approx(6, abs=0.2)
    assert summary["time_to_peak_s"] == pytest.approx(50, abs=4)
    assert summary["peak_time_s"] == pytest.approx(120 + summary["time_to_peak_s"])
    assert summary["distension_pct"] == pytest.approx(8, abs=0.3)
    assert summary["heart_rate_bpm"] == pytest.approx(60, abs=1)
    assert summary["problem"] is summary["fmd_problem"] is None


@pytest.mark.parametrize(("rate", "fps"), [(40, 30), (75, 10), (75, 100), (170, 30)])
def test_every_irregular_pulse_is_found_on_a_wandering_curve(rate, fps):
    rng = np.random.default_rng(rate)
    feet = np.cumsum(rng.uniform(0.85, 1.15, 21)) * 60 / rate
    times = np.arange(0, feet[-1], 1 / fps)
    phase = np.interp(times, feet, np.arange(21)) % 1
    pulse = np.interp(phase, (0, 0.2, 0.45, 0.55, 1), (0, 1, 0.5, 0.58, 0))  # a dicrotic notch
    diameter = 50 + pulse + 0.5 * np.sin(times / 2) + rng.normal(0, 0.03, len(times))
    beats = measure_vessel(diameter, "px", times).beats
    assert len(beats) == 20
    starts = times[[beat["ed_frame"] for beat in beats]]
    assert starts[1:] == pytest.approx(feet[1:-1], abs=0.2 * 60 / rate)


def test_a_dip_early_in_diastole_does_not_change_a_steady_heart_rate():
    frames = np.arange(400)
    diameter = 50 + np.interp((frames + 10) % 40, (0, 4, 18, 40), (0, 1, 0.05, 0))
    diameter -= 0.15 * np.exp(-(((frames - 135) / 2) ** 2))
    beats = measure_vessel(diameter, "px", frames / 40).beats
    assert [beat["heart_rate_bpm"] for beat in beats[:-1]] == pytest.approx([60] * 9, abs=2)


def test_noise_has_no_beats_but_still_gives_a_dilation():
    diameter, times = recording(distension=0, noise=0.15)
    measured = measure_vessel(diameter, "px", times, PROTOCOL)
    assert measured.beats == []
    assert measured.summary["distension_pct"] is None
    assert "no pulse" in measured.summary["problem"]
    assert measured.summary["fmd_pct"] == pytest.approx(6, abs=0.2)


def test_a_beat_that_is_cut_short_or_lost_has_no_numbers():
    diameter, times = recording(6, noise=0)
    diameter[86:93] = np.nan
    measured = measure_vessel(diameter[3:], "px", times[:-3])
    problems = [beat["problem"] for beat in measured.beats]
    assert "starts after" in problems[0]
    assert "lost" in problems[3]
    assert [beat["distension_pct"] is None for beat in measured.beats] == list(map(bool, problems))
    assert measured.summary["beats_used"] == 4
    assert measured.summary["distension_pct"] == pytest.approx(4, abs=0.1)


@pytest.mark.parametrize(
    ("lost", "reason"),
    [
        ((0, 59), "baseline"),
        ((160, 185), "peak may lie"),
        ((150, 300), "rises"),
        ((119, 300), "after"),
    ],
)
def test_no_dilation_where_the_baseline_or_the_peak_is_not_seen(lost, reason):
    diameter, times = recording()
    diameter[30 * lost[0] : 30 * lost[1]] = np.nan
    summary = measure_vessel(diameter, "px", times, PROTOCOL).summary
    assert summary["fmd_pct"] is summary["time_to_peak_s"] is None
    assert reason in summary["problem"]


def test_no_dilation_without_a_baseline_or_times():
    diameter, times = recording(10)
    summary = measure_vessel(diameter, "px", times).summary
    assert summary["fmd_pct"] is summary["problem"] is None
    assert "baseline" in summary["fmd_problem"]
    summary = measure_vessel(diameter, "px", None, PROTOCOL).summary
    assert summary["fmd_pct"] is summary["heart_rate_bpm"] is None
    assert "frame time" in summary["problem"]


@pytest.mark.parametrize("count", range(1, 9))
def test_a_few_frames_give_a_mean_and_no_error(count):
    diameter = 40 + np.random.default_rng(count).normal(size=count)
    assert measure_vessel(diameter).summary["mean_diameter_px"] == pytest.approx(diameter.mean())


@pytest.mark.parametrize(
    ("baseline", "release"),
    [
        ((60, 0), None),
        (-1, None),
        ((0, 1, 2), None),
        ("rest", None),
        (np.nan, None),
        (60, 30),
        (None, 9),
    ],
)
def test_a_protocol_that_cannot_be_is_refused(baseline, release):
    with pytest.raises(InputError, match="baseline"):
        Protocol.checked(baseline, release)


def test_a_pause_in_the_recording_does_not_slow_the_heart_rate():
    diameter, times = recording(8)
    times[105:] += 20
    assert measure_vessel(diameter, "px", times).summary["heart_rate_bpm"] == pytest.approx(
        60, 0.03
    )


def test_a_clip_that_is_mostly_lost_says_so():
    assert "frozen" in measure_vessel(np.r_[40, np.full(30, np.nan)]).summary["problem"]


def test_pulses_that_weaken_for_a_while_are_still_beats():
    weak, times = recording(90, noise=0.02, distension=0.012)
    diameter = np.where((times >= 30) & (times < 60), weak, recording(90, noise=0.02)[0])
    beats = measure_vessel(diameter, "px", times).beats
    assert sum(35 < times[beat["peak_frame"]] < 55 for beat in beats) == 20


def test_a_beat_that_is_left_out_does_not_count():
    diameter, times = recording(5, noise=0)
    diameter[60:90] = 40 + 2 * (diameter[60:90] - 40)
    summary = measure_vessel(diameter, "px", times, left_out=[3]).summary
    assert summary["beats_used"] == 4
    assert summary["distension_pct"] == pytest.approx(4, abs=0.1)
