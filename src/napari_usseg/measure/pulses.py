"""End-diastole and the systolic peak of each pulse, from a vessel's diameter over time.

A pulse is a pixel or so high, and rides on slower changes that are several times as large. So,
unlike a ventricle's beats, pulses are found by their prominence within one period.
"""

from dataclasses import dataclass

import numpy as np
import scipy

from napari_usseg.base.types import Array

# Set by hand, on simulated curves and a brachial artery.
_USUAL_FRAME_TIME = 1 / 30  # where none is known; it only sets what counts as a slow change
_SLOW_SECONDS = 0.8
_PERIOD_SECONDS = 0.25, 2.5
_FUNDAMENTAL = 0.6  # of the highest autocorrelation
_LEAST_PROMINENCE = 0.45  # of a large pulse's
_NEIGHBOURS = 15  # pulses among which that one is chosen, as a cuff changes their height
_NOISE_PROMINENCE = 3.0  # standard deviations of the noise
_FAINTEST = 0.004  # of the diameter
_FAINTEST_ALONE = 0.01  # the same, for a pulse that does not repeat
_RETURN = 0.25  # of the pulse: how far the first frame may lie above the next end-diastole
_FOOT = 0.25  # of the pulse: how far end-diastole may lie above an earlier dip
# In periods:
_SMOOTHING = 1 / 6
_SHORTEST = 0.5
_LONGEST_RISE = 0.6
_LONGEST_GAP = 0.1


@dataclass(frozen=True)
class Pulse:
    """The frames of end-diastole and of the peak after it, with their diameters.

    `problem` says why the pulse cannot be measured, or is None. `next_ed` is the frame on which the
    next pulse begins, where that is known.
    """

    ed: int
    peak: int
    diastolic: float
    systolic: float
    problem: str | None = None
    next_ed: int | None = None


def find_pulses(diameter: Array, times: Array | None = None) -> list[Pulse]:
    """Each pulse in a curve of diameters, which is NaN where a frame is lost."""
    known = np.isfinite(diameter)
    if known.sum() < 5:
        return []
    frames = np.arange(len(diameter))
    filled = np.interp(frames, frames[known], diameter[known])
    steps = np.full(len(frames) - 1, _USUAL_FRAME_TIME) if times is None else np.diff(times)
    step = float(np.median(steps))
    repeat = _period(filled, step)
    period = repeat or max(min(len(filled) - 3, 1 / step), 2)
    curve = scipy.signal.savgol_filter(filled, max(int(_SMOOTHING * period), 3) // 2 * 2 + 1, 2)
    faintest = (_FAINTEST if repeat else _FAINTEST_ALONE) * float(np.median(curve))
    peaks = _peaks(curve, period, max(faintest, _NOISE_PROMINENCE * _noise(diameter)))
    starts = np.maximum(peaks - round(_LONGEST_RISE * period), np.r_[0, peaks[:-1]])
    eds = [int(a) + _foot(curve[a : b + 1]) for a, b in zip(starts, peaks, strict=True)]
    gaps = _gaps(known, int(_LONGEST_GAP * period))
    gaps[1:] |= steps > (_LONGEST_GAP * period + 2.5) * step  # the recording pauses
    pulses = []
    for ed, peak, after in zip(eds, peaks.tolist(), [*eds[1:], None], strict=False):
        problem = None
        if gaps[max(ed - 1, 0) : peak + 2].any() or not known[[ed, peak]].all():
            problem = f"Frames are lost or missing near {ed} to {peak}. Correct the walls there."
        elif ed == 0 and not _starts_at_rest(curve, peak, after):
            problem = "The clip starts after this beat's end-diastole."
        whole = after is not None and not problem and not gaps[ed : after + 1].any()
        diameters = float(curve[ed]), float(curve[peak])
        pulses.append(Pulse(ed, peak, *diameters, problem, after if whole else None))
    return pulses


def _period(curve: Array, frame_time: float) -> float | None:
    """The frames of one pulse, from the autocorrelation; None where nothing repeats."""
    fast = curve - scipy.ndimage.gaussian_filter1d(
        curve, min(_SLOW_SECONDS / frame_time, len(curve))
    )
    shortest, longest = (round(seconds / frame_time) for seconds in _PERIOD_SECONDS)
    # A jump of the probe must not outweigh the pulses.
    limit = np.quantile(np.abs(fast), 0.9)
    fast = fast.clip(-limit, limit)
    likeness = scipy.signal.correlate(fast, fast)[len(fast) - 1 :][: longest + 2]
    lags = scipy.signal.find_peaks(
        likeness, height=0.1 * likeness[0], prominence=0.2 * likeness[0]
    )[0]
    lags = lags[lags >= shortest]
    if not len(lags):
        return None
    return float(lags[likeness[lags] >= _FUNDAMENTAL * likeness[lags].max()][0])


def _noise(diameter: Array) -> float:
    """The standard deviation of the noise, from the differences that a pulse adds little to."""
    rough = np.abs(np.diff(diameter, 3))
    rough = rough[np.isfinite(rough)]
    return float(np.median(rough)) / (0.6745 * np.sqrt(20)) if len(rough) >= 20 else 0.0


def _peaks(curve: Array, period: float, least: float) -> Array:
    peaks = scipy.signal.find_peaks(curve, distance=max(_SHORTEST * period, 1))[0]
    if not len(peaks):
        return peaks
    # A clip may end soon after a peak, so the rise before it counts for more than the fall.
    rise = max(round(_LONGEST_RISE * period), 1)
    heights = np.array([curve[i] - curve[max(i - rise, 0) : i].min() for i in peaks])
    falls = np.array([curve[i] - curve[i : i + 2 * rise].min() for i in peaks])
    heights = np.minimum(heights, 4 * falls)
    if np.quantile(heights, 0.75) < least:
        return peaks[:0]
    usual = scipy.ndimage.percentile_filter(heights, 75, _NEIGHBOURS, mode="reflect")
    return peaks[heights >= _LEAST_PROMINENCE * np.maximum(usual, least)]


def _foot(rise: Array) -> int:
    """Where the upstroke begins in a curve that ends at a peak.

    That is its lowest point, unless the curve stays low for a while after that.
    """
    lowest = int(rise[:-1].argmin())
    low = np.flatnonzero(rise[:-1] <= rise[lowest] + _FOOT * (rise[-1] - rise[lowest]))
    foot = int(low.max(initial=lowest))
    while foot > lowest and rise[foot - 1] < rise[foot]:
        foot -= 1
    return foot


def _gaps(known: Array, longest: int) -> Array:
    """The frames in runs of more than `longest` lost ones."""
    return scipy.ndimage.binary_opening(~known, np.ones(longest + 1, dtype=bool))


def _starts_at_rest(curve: Array, peak: int, next_ed: int | None) -> bool:
    """Whether a curve that rises from its first frame starts as low as it ends the beat."""
    lowest = curve[peak:].min() if next_ed is None else curve[next_ed]
    slopes = np.diff(curve[: peak + 1])
    is_low = curve[0] - lowest <= _RETURN * (curve[peak] - curve[0])
    return bool(is_low and (slopes[0] < 0.7 * slopes.max() or len(slopes) < 3))
