"""End-diastole (ED) and end-systole (ES) of each beat, from a cavity's size over time."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from napari_usseg.base.checks import as_numbers
from napari_usseg.base.errors import InputError
from napari_usseg.base.types import Array
from napari_usseg.measure.curve import SizeCurve

Phases: TypeAlias = Sequence[int] | Sequence[Sequence[int]]
"""The (ED, ES) frames of one beat, or several such pairs."""

RESTART, REVERSAL = "restart", "reversal"

# Set by hand, on simulated curves and on tracked apical cines. A swing is the change of size from
# one turning point to the next.
_LEAST_MOTION = 0.01  # of the largest size
_LEAST_SWING = 0.35  # of a large swing
_TURN = 0.03  # of the swing: the curve has turned once it has come back this far
_TURN_AFTER_FILLING = 0.15  # the curve also sinks a little in the pause before the atrial kick
_RETURN = 0.05  # of the swing: how far an end of the clip may fall short of the next such peak
_LEVEL_RETURN = 0.15  # the same, where the curve is level at that end
_LOOP_RETURN = 0.25  # a loop of one beat stops up to a frame before the atrial kick ends
_LAST_PACE = 0.8  # of a contraction's mean speed
_WHOLE_DURATION = 0.75  # of the other swings in that direction
_LEAST_DURATION = 0.35  # of the longer contractions
_JUMP = 0.3  # of the swing, in one frame
_JUMP_RATIO = 2.5  # to the steps on either side
_FEWEST_SPARSE_STEPS = 3

# For breaks in the playback. Set by hand on parts of the CAMUS half cycles and of a scanner's clip.
_RESTING_PACES = 1.05, 0.6  # of the swing's mean speed, at ED and at ES
_LEAP = 0.3  # of the swing, from one frame to the next
_LEAST_BROKEN_SWING = 0.3  # of the larger size; a smaller swing may end at a mere pause

_STILL = "The size does not change, so there is no beat. Check that the clip is not frozen."
_INCOMPLETE = (
    "The clip does not show that the size turns at both ED and ES, so the beat may be cut short. "
    "Use a longer clip, or state the frames of ED and ES."
)
_BROKEN = (
    "The clip is {} at frame {}, so the beat may be cut short. "
    "Use the original recording, or state the frames of ED and ES."
)
_HOW_BROKEN = {RESTART: "played again", REVERSAL: "played forward and back"}


@dataclass(frozen=True)
class Beat:
    """The frames at which the cavity is largest (`ed`) and smallest (`es`).

    `problem` says why the beat cannot be measured and what to do, or is None. `next_ed` is the
    frame on which the next beat begins, where that is known.
    """

    ed: int
    es: int
    problem: str | None = None
    next_ed: int | None = None


def find_beats(
    sizes: ArrayLike,
    lost: ArrayLike | None = None,
    *,
    frames: ArrayLike | None = None,
    times: ArrayLike | None = None,
    phases: Iterable[Sequence[int]] | None = None,
    breaks: Mapping[int, str] | None = None,
) -> list[Beat]:
    """Each beat in a curve of areas or volumes.

    A beat is usable when its ED and ES are turning points, or the curve returns to them, and no
    frame between or next to them is lost, frozen or missing. A contraction that an end of the clip
    cuts short is left out. Two or more frames without any beat give one with a `problem`.

    Parameters
    ----------
    sizes : (n,) array
        NaN where a frame has no outline.
    lost : (n,) bool array, optional
    frames, times : (n,) arrays, optional
        The frame numbers, if not 0 to n - 1, and the seconds.
    phases : (ED, ES) frame pairs, optional
        The beats as the user states them. They need no turning points and no outlines between.
    breaks : mapping of frame to `RESTART` or `REVERSAL`, optional
        Where a loop begins again, or the pictures turn backward. The curve may turn there whatever
        the heart did.
    """
    values = as_numbers(sizes, "sizes").astype(np.float64)
    if values.ndim != 1:
        raise InputError(f"The sizes must be one number a frame, not of shape {values.shape}.")
    flags = lost_flags(lost, len(values))
    known = np.isfinite(values) | flags
    numbers = (np.arange(len(values)) if frames is None else np.asarray(frames))[known]
    seconds = None if times is None else np.asarray(times)[known]
    curve = SizeCurve.of(numbers, values[known], flags[known], seconds)
    if phases is not None:
        by_frame = dict(zip(numbers.tolist(), values[known], strict=True))
        return [_stated(curve, by_frame, pair) for pair in phases]
    if len(numbers) < 2:
        return []
    if len(curve.sizes) < 2 or np.ptp(curve.sizes) <= _LEAST_MOTION * np.abs(curve.sizes).max():
        problem = curve.gaps[0].sentence() if curve.gaps else _STILL
        return [Beat(int(numbers[0]), int(numbers[0]), problem)]
    beats = _found(curve)
    return [_allowing_for_breaks(beat, curve, breaks) for beat in beats] if breaks else beats


def checked_phases(phases: Phases | None, count: int) -> list[list[int]] | None:
    """The (ED, ES) pairs that a caller states for `count` frames; None if there are none."""
    if phases is None or not (frames := as_numbers(phases, "phases")).size:
        return None
    if frames.ndim not in (1, 2) or frames.shape[-1] != 2:
        raise InputError(f"The phases of a beat are two frames, (ED, ES), not {phases!r}.")
    if (unknown := frames[~np.isin(frames, np.arange(count))]).size:
        raise InputError(f"A beat is stated on frame {unknown[0]}, which has no outline.")
    return frames.reshape(-1, 2).astype(int).tolist()


def lost_flags(lost: ArrayLike | None, count: int) -> Array:
    """A bool for each of `count` frames; all False for None."""
    flags = np.zeros(count, dtype=bool) if lost is None else np.asarray(lost)
    if flags.shape != (count,) or (count and flags.dtype != bool):
        raise InputError(f"`lost` must be True or False for each of the {count} frames.")
    return flags.astype(bool)


def percent_change(start: float, end: float) -> float:
    """The change from `start` to `end` in percent of `start`: negative for a decrease."""
    return 100 * (end - start) / start if start else np.nan


def ejection_fraction(diastolic: float, systolic: float) -> float:
    """100 (EDV - ESV) / EDV. Of two areas, it is the fractional area change."""
    return -percent_change(diastolic, systolic)


def _stated(curve: SizeCurve, sizes: dict[int, float], pair: Sequence[int]) -> Beat:
    if np.shape(pair) != (2,):
        raise InputError(f"The phases of a beat are two frames, (ED, ES), not {pair!r}.")
    for frame in pair:
        if frame not in sizes:
            raise InputError(f"A beat is stated on frame {frame}, which has no outline.")
    ed, es = map(int, pair)
    for gap in curve.gaps:
        if gap.cause in ("lost", "frozen") and gap.last >= min(pair) and gap.first <= max(pair):
            return Beat(ed, es, gap.sentence())
    if sizes[ed] <= sizes[es]:
        problem = f"The outline is no larger at ED (frame {ed}) than at ES (frame {es})."
        return Beat(ed, es, f"{problem} Check both frames and their order.")
    return Beat(ed, es)


def _found(curve: SizeCurve) -> list[Beat]:
    sizes = curve.sizes
    # Breathing and drift widen the range, so the clearest swings say how large a beat is.
    clearest = sizes[_turning_points(sizes, _LEAST_SWING * np.ptp(sizes))]
    points = _turning_points(sizes, _LEAST_SWING * np.percentile(np.abs(np.diff(clearest)), 75))
    whole = _whole_peaks(curve, points)
    falls = [(a, b) for a, b in pairwise(points) if sizes[a] > sizes[b]]
    usual = np.percentile([b - a for a, b in falls], 75) if falls else 0
    following = dict(zip(points, points[2:], strict=False))
    beats = []
    for ed, es in falls:
        problem = _swing_problem(curve, ed, es, usual)
        if {ed, es} <= whole or curve.gap_around(ed, es):
            after = following.get(ed, -1)
            # The last frame may be as full as an ED, but it does not show when the ED came.
            timed = after in whole and after < len(sizes) - 1 and not curve.gap_around(ed, after)
            next_ed = int(curve.frames[after]) if timed and not problem else None
            beats.append(Beat(int(curve.frames[ed]), int(curve.frames[es]), problem, next_ed))
    if beats:
        return beats
    # No contraction is whole, but the filling between two of them has the same ED and ES.
    first, last = max(pairwise(points), key=lambda s: ({*s} <= whole, np.ptp(sizes[list(s)])))
    es, ed = sorted((first, last), key=sizes.item)
    if {ed, es} <= whole:
        problem = _swing_problem(curve, first, last, 0)
    else:
        problem = curve.gaps[0].sentence() if curve.gaps else _INCOMPLETE
    return [Beat(int(curve.frames[ed]), int(curve.frames[es]), problem)]


def _allowing_for_breaks(beat: Beat, curve: SizeCurve, breaks: Mapping[int, str]) -> Beat:
    """The beat, with a problem if a break in the playback may have cut it short.

    A whole contraction that is looped, or played forward and back, still has its true ED and ES.
    It shows that by coming to rest at both.
    """
    first, last = sorted((beat.ed, beat.es))

    def broken_at(frame: int) -> Beat:
        return Beat(beat.ed, beat.es, _BROKEN.format(_HOW_BROKEN[breaks[frame]], frame))

    if beat.problem:  # a break explains a jump of the outline, but not a lost frame
        inside = [frame for frame in range(first, last + 2) if frame in breaks]
        gap = curve.gap_around(*curve.frames.searchsorted((first, last)).tolist())
        return broken_at(inside[0]) if inside and not gap else beat
    swing = np.interp(np.arange(first, last + 1), curve.frames, curve.sizes)
    span, around = np.ptp(swing), range(2 * first - last, 2 * last - first + 1)
    reversals = [frame for frame in around if breaks.get(frame) == REVERSAL]
    paces = _paces(swing if beat.ed < beat.es else swing[::-1])[[0, -1]]
    for end, pace, resting in zip((beat.ed, beat.es), paces, _RESTING_PACES, strict=True):
        causes = [end] if end in breaks else [end + 1] if breaks.get(end + 1) == RESTART else []
        if end in curve.frames[[0, -1]]:
            causes += reversals
        if causes and pace > resting:
            return broken_at(causes[0])
    inside = [frame for frame in range(first + 1, last + 1) if frame in breaks]
    for frame in inside:
        if abs(swing[frame - first] - swing[frame - first - 1]) > _LEAP * span:
            return broken_at(frame)
    if (doubts := reversals + inside) and span < _LEAST_BROKEN_SWING * swing.max():
        return broken_at(doubts[0])
    return Beat(beat.ed, beat.es) if reversals else beat  # a reversed beat has no heart rate


def _swing_problem(curve: SizeCurve, first: int, last: int, usual_steps: float) -> str | None:
    """Why the swing between two samples cannot be trusted, or None."""
    if gap := curve.gap_around(first, last):
        return gap.sentence()
    frames, count = curve.frames, last - first
    between = f"frames {frames[first]} and {frames[last]}"
    if count < _FEWEST_SPARSE_STEPS and frames[last] - frames[first] > 2 * count:
        return f"Too few frames between {between} are outlined. Track the cine, or state ED and ES."
    changes = np.abs(np.diff(curve.sizes[max(first - 1, 0) : last + 2]))
    changes /= np.diff(frames[max(first - 1, 0) : last + 2]) / curve.frame_step
    padded = np.concatenate(([0], changes, [0]))
    least = _JUMP * abs(curve.sizes[first] - curve.sizes[last])
    jumps = (changes > least) & (changes > _JUMP_RATIO * np.maximum(padded[:-2], padded[2:]))
    if count < _LEAST_DURATION * usual_steps or (count > 3 and jumps.any()):
        return f"The outline jumps between {between}. Correct it there and track again."
    return None


def _whole_peaks(curve: SizeCurve, points: list[int]) -> set[int]:
    """The `points` that are true peaks. The first and the last may only be the clip's ends."""
    sizes = curve.sizes
    mirrored = [len(sizes) - 1 - point for point in reversed(points)]
    ends = (sizes, points, 0, 2), (sizes[::-1], mirrored, -1, -3)
    turned = {points[end] for values, peaks, end, _ in ends if _turns(values, peaks, end == -1)}
    turned |= set(points[1:-1])
    whole, loop = set(turned), _is_loop(sizes, points)
    for values, peaks, end, other in ends if len(points) > 2 else ():
        twin = points[other]
        if (loop or twin in turned) and not curve.gap_around(twin, twin):
            whole |= {points[end]} if _returns(values, peaks) else set()
    return whole


def _turns(sizes: Array, points: list[int], is_last: bool) -> bool:
    """Whether the curve turns at the first of `points`. For the last, it is given backwards."""
    peak, swing = points[0], sizes[points[0]] - sizes[points[1]]
    approach = (sizes[peak] - sizes[: peak + 1]) / swing
    if is_last and swing > 0 and approach.max() < _TURN_AFTER_FILLING:
        fastest = np.abs(np.diff(approach)).max(initial=0)
        if fastest < 0.5 / (points[1] - peak):
            return False
    noise = np.median(np.abs(np.diff(sizes, 2))) / abs(swing) if len(sizes) > 20 else 0
    return bool(approach.max() >= max(_TURN, 1.5 * noise))


def _returns(sizes: Array, points: list[int]) -> bool:
    """Whether the first of `points` is as high as the next such peak, and its swing as long."""
    first, opposite, twin = points[:3]
    durations = np.diff(points)[2:-1:2]
    if len(durations) and opposite - first + 1 < _WHOLE_DURATION * np.median(durations):
        return False
    shortfall = (sizes[twin] - sizes[first]) / (sizes[twin] - sizes[opposite])
    level = _paces(sizes[first : opposite + 1])[0] <= 0.5
    return bool(shortfall <= (_LEVEL_RETURN if level else _RETURN))


def _is_loop(sizes: Array, points: list[int]) -> bool:
    """Whether the clip is one beat that ends where it began, and not the middle of one."""
    if len(points) != 3:
        return False
    start, middle, end = sizes[points]
    out, back = (_paces(sizes[a : b + 1]) for a, b in pairwise(points))
    # A swing that slows down at its end but starts at full speed began before the clip.
    if out[0] > max(1.05, 0.7 * out.max()) and out[-1] < 0.35 * out[0]:
        return False
    # A loop from ES to ES starts from rest, or else slows down as it ends.
    from_rest = points[0] > 0 or out[0] <= 0.45 * out[1]
    if start < middle and not from_rest and points[2] - points[1] > 1 and back[-1] > _LAST_PACE:
        return False
    return bool(abs(end - start) <= _LOOP_RETURN * abs(start - middle))


def _paces(swing: Array) -> Array:
    """The speed of a swing in each of its parts, as a multiple of its mean speed."""
    steps = len(swing) - 1
    parts = int(np.clip(steps, 2, 12))
    sizes = np.interp(np.linspace(0, steps, parts + 1), np.arange(len(swing)), swing)
    return np.diff(sizes) * parts / (swing[-1] - swing[0])


def _turning_points(sizes: Array, least: float) -> list[int]:
    """Alternating maxima and minima that differ by more than `least`."""
    points: list[int] = []
    lowest = highest = way = 0
    curve = sizes.tolist()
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
