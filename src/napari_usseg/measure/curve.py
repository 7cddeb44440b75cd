"""A structure's size over time, cleaned of the frames that say nothing about its beats.

The thresholds were set by hand, on simulated curves and on tracked apical cines.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from napari_usseg.base.types import Array

_LONGEST_FRAME_STEP = 1.5  # of the usual step from one outlined frame to the next
_LONGEST_TIME_STEP = 3.5  # of the usual step, so two dropped frames pass
_REPEAT = 0.01  # of a fast change of size; a smaller change is none
_FREEZE_FRAMES = 3
_FREEZE_SECONDS = 0.09  # a heart rests for less than this between its phases
_ABRUPT = 0.4  # of a fast change of size
_JITTER = 0.15  # of a fast change: how far an outline may wander on a frozen picture
_STALL_FRAMES = 5
_STALL_SPEED = 0.8  # of a fast change: a contraction that stops dead from this speed is frozen
_SPIKE = 0.04  # of the range of sizes
_SPIKE_AT_AN_END = 0.12
_FRAMES_FOR_SPIKES = 8
_RESTART, _AT_REST = 0.65, 0.1  # of the range of sizes, in one frame


class Gap(NamedTuple):
    """Frames `first` to `last`, whose sizes are not known. `cause` is a key of `GAP_SENTENCES`."""

    first: float
    last: float
    cause: str

    def sentence(self) -> str:
        """What is wrong, and what to do."""
        first, last = int(np.floor(self.first)), int(np.ceil(self.last))
        frames = f"frame {first}" if first == last else f"frames {first} to {last}"
        return GAP_SENTENCES[self.cause].format(frames)


GAP_SENTENCES = {
    "lost": "The outline is lost on {}. Correct it there and track again.",
    "frozen": "The outline stands still on {}, as in a frozen or blank clip. Use another beat.",
    "missing": "There is no outline on {}. Track the cine, or state the frames of ED and ES.",
    "restart": "The outline jumps over {}, as where part of a beat is played again. "
    "Correct it there, or state the frames of ED and ES.",
    "dropped": "The recording pauses from {}. Use another beat, or state the frames of ED and ES.",
}


@dataclass(frozen=True)
class SizeCurve:
    """The `sizes` on the `frames` that are not lost, repeated or outlying, and the `gaps`."""

    frames: Array
    sizes: Array
    gaps: list[Gap]

    @classmethod
    def of(cls, frames: Array, sizes: Array, lost: Array, times: Array | None) -> "SizeCurve":
        """From one value of each array for every outlined frame, in order."""
        gaps = [Gap(frames[a], frames[b - 1], "lost") for a, b in runs_of(lost)]
        steps = np.diff(frames)
        gaps += [
            Gap(frames[i] + 1, frames[i + 1] - 1, "missing")
            for i in _long_steps(steps, _LONGEST_FRAME_STEP)
        ]
        if times is not None:
            pauses = _long_steps(np.diff(times) / steps, _LONGEST_TIME_STEP)
            gaps += [Gap(frames[i] + 0.5, frames[i + 1] - 0.5, "dropped") for i in pauses]
            times = times[~lost]
        frames, sizes = frames[~lost], sizes[~lost]
        changes = np.abs(np.diff(sizes))
        if changes.any():
            # The two largest changes may be a spike's, and a long freeze has many tiny ones.
            large = np.sort(changes[changes > 0])[-3:][0]
            fast = np.percentile(changes[changes > 0.1 * large], 75)
            repeats = changes <= _REPEAT * fast
            for a, b in _freezes(np.diff(sizes) / fast):
                if times is None or times[b] - times[a] >= _FREEZE_SECONDS:
                    gaps.append(Gap(frames[a + 1], frames[b], "frozen"))
            moved = np.append(True, ~repeats)
            frames, sizes = frames[moved], sizes[moved]
        steady = ~_spikes(frames, sizes)
        frames, sizes = frames[steady], sizes[steady]
        gaps += [
            Gap(frames[i] + 0.5, frames[i + 1] - 0.5, "restart") for i in _restarts(frames, sizes)
        ]
        return cls(frames, sizes, sorted(gaps))

    @cached_property
    def frame_step(self) -> float:
        """The usual number of frames from one sample to the next."""
        return float(np.median(np.diff(self.frames)))

    def gap_around(self, first: int, last: int) -> Gap | None:
        """A gap among the samples `first` to `last`, or next to them, where it may hide a peak."""
        before = self.frames[first - 1] if first > 0 else -np.inf
        after = self.frames[last + 1] if last + 1 < len(self.frames) else np.inf
        return next((gap for gap in self.gaps if gap.last > before and gap.first < after), None)


def runs_of(flags: Array) -> Array:
    """The (start, stop) of each run of True."""
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)


def _long_steps(steps: Array, limit: float) -> Array:
    return np.flatnonzero(steps > limit * np.median(steps)) if len(steps) else steps


def _freezes(speeds: Array) -> list[tuple[int, int]]:
    """The runs of frames that stop or start abruptly. A heart slows down before it rests."""
    runs = runs_of(np.abs(speeds) <= _REPEAT)
    # A video may show every frame several times, and coarse masks repeat by themselves.
    usual = 3 * np.median(np.diff(runs)) if len(runs) >= 5 else 0
    abrupt = np.abs(speeds) > _ABRUPT
    repeated = [
        (a, b)
        for a, b in runs
        if b - a >= max(_FREEZE_FRAMES, usual) and abrupt[max(a - 1, 0) : b + 1].any()
    ]
    # Tracking smooths over a few frames, so the stop before a long run is looked for further back.
    stalled = [
        (a, b)
        for a, b in runs_of(np.abs(speeds) <= _JITTER)
        if b - a >= max(_STALL_FRAMES, usual)
        and (speeds[:a][-np.clip((b - a) // 3, 2, 4) :] < -_STALL_SPEED).any()
    ]
    return repeated + stalled


def _restarts(frames: Array, sizes: Array) -> Array:
    """The steps that cross most of the range at once, and that no step beside them continues."""
    if len(sizes) < _FRAMES_FOR_SPIKES or not np.ptp(sizes):
        return np.empty(0, int)
    steps = np.diff(sizes) / np.ptp(sizes)
    beside = np.array([np.append(0, steps[:-1]), np.append(steps[1:], 0)]) * np.sign(steps)
    is_next = np.diff(frames) <= 2 * np.median(np.diff(frames))
    onward, back = beside.max(axis=0), -beside.min(axis=0)
    # A heart that is filmed slowly may fill in one frame too, but it has come to rest before.
    abrupt = (onward < _AT_REST) | ((onward < 3 * _AT_REST) & (back > 1.5 * _AT_REST))
    return np.flatnonzero((np.abs(steps) > _RESTART) & (back < _RESTART) & abrupt & is_next)


def _spikes(frames: Array, sizes: Array) -> Array:
    """Which frames overshoot what the frames on both sides lead to. A true peak does not."""
    spikes = np.zeros(len(sizes), dtype=bool)
    if len(sizes) < _FRAMES_FOR_SPIKES:
        return spikes
    steps = np.diff(frames)
    slopes = np.diff(sizes) / steps
    forward = sizes[1:-1] - sizes[:-2] - np.append(0, slopes[:-2]) * steps[:-1]
    backward = sizes[1:-1] - sizes[2:] + np.append(slopes[2:], 0) * steps[1:]
    overshoot = np.minimum(np.abs(forward), np.abs(backward)) * (forward * backward > 0)
    spread = np.ptp(np.percentile(sizes, [5, 95]))
    least = max(_SPIKE * spread, 3 * np.median(np.abs(np.diff(sizes, 2))))
    # Next to an end, one side gives no slope, so a sharp peak overshoots by a step.
    overshoot[[0, -1]] -= np.abs(slopes[[2, -3]]) * steps[[0, -1]]
    spikes[1:-1] = overshoot > least
    for way in (1, -1):
        first, second, third, fourth = sizes[::way][:4]
        jump = abs(first - second) - 2 * max(abs(second - third), abs(third - fourth))
        if not spikes[::way][1:3].any():
            spikes[::way][0] = jump > max(_SPIKE_AT_AN_END * spread, least)
    return spikes
