"""End-diastole and end-systole of each beat, from a cavity's size over time."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from napari_usseg.base.checks import as_numbers
from napari_usseg.base.errors import InputError
from napari_usseg.base.types import Array

_LEAST_MOTION = 0.01  # of the largest size
_LEAST_SWING = 0.35  # of a large swing
_WHOLE_SWING = 0.9  # of a typical swing


class Beat(NamedTuple):
    """The frames at which the cavity is largest (`ed`) and smallest (`es`)."""

    ed: int
    es: int


def find_beats(sizes: Any) -> list[Beat]:
    """Each contraction in a curve of areas or volumes, one value a frame, NaN where unknown.

    A contraction that the clip's start or end cuts short is left out. A clip without a whole one,
    such as half a cycle from systole to diastole, gives its largest swing. A still one gives none.
    """
    curve = as_numbers(sizes, "sizes").astype(np.float64)
    if curve.ndim != 1:
        raise InputError(f"The sizes must be one number a frame, not of shape {curve.shape}.")
    frames = np.flatnonzero(np.isfinite(curve))
    curve = curve[frames]
    if len(curve) < 2:
        return []
    steady = _without_spikes(curve)
    if np.ptp(steady) <= _LEAST_MOTION * np.abs(steady).max():
        return []
    # Breathing and drift widen the range, so the clearest swings say how large a beat is.
    clearest = steady[_turning_points(steady, _LEAST_SWING * np.ptp(steady))]
    least = _LEAST_SWING * np.percentile(np.abs(np.diff(clearest)), 75)
    swings = list(pairwise(_turning_points(steady, least)))
    falls = np.array([steady[start] - steady[end] for start, end in swings])
    typical = np.median(np.abs(falls[1:-1])) if len(falls) > 2 else np.abs(falls).max()
    at_an_end = np.array([start < 2 or end >= len(curve) - 2 for start, end in swings])
    whole = ~at_an_end | (falls >= _WHOLE_SWING * typical)
    chosen = [swing for swing, keep in zip(swings, whole & (falls > 0), strict=True) if keep]
    if not chosen:
        es, ed = sorted(swings[np.abs(falls).argmax()], key=steady.item)
        chosen = [(ed, es)]
    return [
        Beat(int(frames[_peak_near(curve, ed)]), int(frames[_peak_near(-curve, es)]))
        for ed, es in chosen
    ]


def percent_change(start: float, end: float) -> float:
    """The change from `start` to `end` in percent of `start`: negative for a decrease."""
    return 100 * (end - start) / start if start else np.nan


def ejection_fraction(diastolic: float, systolic: float) -> float:
    """100 (EDV - ESV) / EDV. Of two areas, it is the fractional area change."""
    return -percent_change(diastolic, systolic)


def _without_spikes(curve: Array) -> Array:
    """The median of three frames, unless the frames are too far apart for that."""
    if len(curve) < 8 or np.median(np.abs(np.diff(curve))) > 0.25 * np.ptp(curve):
        return curve
    inner = np.median([curve[:-2], curve[1:-1], curve[2:]], axis=0)
    return np.concatenate((curve[:1], inner, curve[-1:]))


def _turning_points(curve: Array, least: float) -> list[int]:
    """Alternating maxima and minima that differ by more than `least`."""
    points: list[int] = []
    lowest = highest = way = 0
    for index, value in enumerate(curve):
        lowest = index if value < curve[lowest] else lowest
        highest = index if value > curve[highest] else highest
        if way >= 0 and value < curve[highest] - least:
            points.append(highest)
            lowest, way = index, -1
        elif way <= 0 and value > curve[lowest] + least:
            points.append(lowest)
            highest, way = index, 1
    return [*points, highest if way > 0 else lowest]


def _peak_near(curve: Array, index: int) -> int:
    """The median flattens a peak over three frames; this finds its top again."""
    start = max(index - 1, 0)
    return start + int(curve[start : index + 2].argmax())
