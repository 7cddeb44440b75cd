"""Volumes, ejection fraction, mass and strain of one apical view, for each frame and beat.

The definitions are in docs/methods/measurements.md.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike

from napari_usseg.base.checks import pixel_size
from napari_usseg.base.errors import InputError
from napari_usseg.base.timing import times_of
from napari_usseg.base.types import Array, SpacingLike
from napari_usseg.geometry.contours import anticlockwise, first_crossing
from napari_usseg.geometry.outline import Outline
from napari_usseg.geometry.topology import contains
from napari_usseg.measure.beats import Beat, find_beats, lost_flags
from napari_usseg.measure.heart_outlines import HeartOutlines
from napari_usseg.measure.plausibility import cavity_problem
from napari_usseg.measure.strain import StrainCurves, arc_lengths, segment_names, segment_strains
from napari_usseg.measure.tables import (
    Row,
    ejection_columns,
    mean_of_beats,
    units_of,
    without_beats,
)
from napari_usseg.measure.volume import DiscStacks

MYOCARDIUM_G_PER_ML = 1.05

_NO_ATRIUM = "The atrium is not outlined at end-systole, or the scan ends before its roof."


@dataclass(frozen=True, eq=False)
class Chambers:
    """The discs of each frame in real units, with NaN where a border is not known."""

    cavity: DiscStacks
    epicardium: DiscStacks
    atrium: DiscStacks


@dataclass(frozen=True, eq=False)
class HeartMeasurements:
    """The numbers of one apical view. One that is not known, or cannot be right, is None.

    Attributes
    ----------
    frames : list of rows
        One for each frame.
    strain : dict of `StrainCurves`
        By the number of each beat that could be measured.
    view : "4CH", "2CH" or None
    chambers : `Chambers`
        What the volumes were summed from.
    left_out : frozenset of int
        The numbers of the beats that `without` was given.
    """

    frames: list[Row] = field(repr=False)
    strain: dict[int, StrainCurves] = field(repr=False)
    view: str | None
    chambers: Chambers = field(repr=False)
    _beats: list[Row] = field(repr=False)
    left_out: frozenset[int] = frozenset()

    @property
    def beats(self) -> list[Row]:
        """One row for each beat, from 1. Its "problem" is None if it counts towards the mean."""
        return without_beats(self._beats, self.left_out)

    @property
    def summary(self) -> Row:
        """The means of the usable beats. Without any, they are None and "problem" says why."""
        return with_atrial_problem(mean_of_beats(self.beats))

    def without(self, beats: Iterable[int]) -> "HeartMeasurements":
        """With exactly these beats, by number, left out of the means."""
        numbers = frozenset(beats)
        if unknown := numbers - {row["beat"] for row in self._beats}:
            raise InputError(f"There is no beat {min(unknown)}; they are 1 to {len(self._beats)}.")
        return replace(self, left_out=numbers)


def measure_heart(
    outlines: HeartOutlines,
    spacing: SpacingLike = None,
    frame_time: ArrayLike | None = None,
    *,
    phases: Sequence[int] | Sequence[Sequence[int]] | None = None,
    view: str | None = None,
    first_wall: str | None = None,
    problem: str | None = None,
) -> HeartMeasurements:
    """Measure every frame and beat of one apical view.

    Parameters
    ----------
    outlines : `HeartOutlines`
    spacing : (row_mm, col_mm), one number, or None
        With None, volumes are in cubic pixels and there is no mass.
    frame_time : float or (frames,) array, optional
        Seconds between frames, or the time of each. The heart rate needs it.
    phases : (ED, ES) frames, or several such pairs, optional
        States the beats, as two stills or half a cycle need. ES may come first in time.
    view : "4CH", "2CH" or None
    first_wall : str, optional
        The wall on which the endocardium starts, from `strain.WALLS[view]`. It names the segments.
    problem : str, optional
        Why nothing can be measured, such as another view. It takes the place of every number.
    """
    count, size = len(outlines.endocardium), pixel_size(spacing)
    lost = lost_flags(outlines.lost, count)
    unknown = np.where(lost | bool(problem), np.nan, 1)[:, None, None]
    endo = outlines.endocardium * size * unknown
    chambers = _chambers(outlines, endo, size * unknown)
    times = None if frame_time is None else times_of(frame_time, count)
    arcs = arc_lengths(endo)
    starts_left = np.nansum(outlines.endocardium[:, 0, 1] - outlines.endocardium[:, -1, 1]) <= 0
    names = segment_names(view, first_wall, bool(starts_left))

    volumes = chambers.cavity.volumes()
    stated = None if phases is None or not len(phases) else np.atleast_2d(phases).tolist()
    if problem:
        find_beats(np.ones(count), phases=stated)  # checks the phases
        beats = [Beat(0, 0, problem)]
    else:
        beats = find_beats(volumes, lost, times=times, phases=stated)
    beats = [_checked(beat, endo) for beat in beats] or [
        Beat(0, 0, "One frame shows no beat. Use a cine, or two stills with their phases stated.")
    ]
    rows, strain = [], {}
    ends = [*(beat.ed for beat in beats[1:]), count - 1]
    for number, (beat, end) in enumerate(zip(beats, ends, strict=True), start=1):
        values = {"heart_rate_bpm": np.nan}
        if times is not None and beat.next_ed is not None:
            values["heart_rate_bpm"] = 60 / (times[beat.next_ed] - times[beat.ed])
        values |= volume_columns([(chambers, [beat.ed], [beat.es])], spacing)
        values |= dict.fromkeys(["strain_pct", *(f"strain_{name}_pct" for name in names)], np.nan)
        if beat.problem:
            values = dict.fromkeys(values, np.nan)
        else:
            curves = strain[number] = _strain(arcs, beat, end, outlines, names)
            es = beat.es - curves.frames[0]
            values["strain_pct"] = curves.whole_wall[es]
            values |= {f"strain_{name}_pct": each[es] for name, each in curves.segments.items()}
        row = {"beat": number, "ed_frame": beat.ed, "es_frame": beat.es}
        rows.append(row | known_numbers(values) | {"problem": beat.problem})
    frames = _frame_rows(chambers, arcs[:, -1], lost, times, spacing)
    return HeartMeasurements(frames, strain, view, chambers, rows)


def volume_columns(
    views: Sequence[tuple[Chambers, list[int], list[int]]], spacing: SpacingLike
) -> Row:
    """Volumes, ejection fraction and mass, from one or two views with their ED and ES frames."""
    _, unit, per_volume = units_of(spacing)

    def volume(stacks: Iterable[DiscStacks]) -> float:
        first, *others = stacks
        return float(first.volumes(*others)[0] / per_volume)

    edv = volume(chambers.cavity.mean(eds) for chambers, eds, _ in views)
    esv = volume(chambers.cavity.mean(ess) for chambers, _, ess in views)
    row = ejection_columns(edv, esv, unit)
    row[f"atrial_volume_{unit}"] = volume(chambers.atrium.mean(ess) for chambers, _, ess in views)
    if unit == "ml":
        wall = volume(chambers.epicardium.mean(eds) for chambers, eds, _ in views) - edv
        row["mass_g"] = MYOCARDIUM_G_PER_ML * wall if wall > 0 else np.nan
    return row


def with_atrial_problem(row: Row) -> Row:
    """The row with an "atrial_problem": why it has an EF and yet no atrial volume, or None."""
    volumes = [value for name, value in row.items() if name.startswith("atrial_volume")]
    missing = row.get("ef_pct") is not None and not any(volumes)
    return row | {"atrial_problem": _NO_ATRIUM if missing else None}


def known_numbers(values: Row) -> Row:
    """Plain floats, with None in place of NaN."""
    return {name: None if math.isnan(value) else float(value) for name, value in values.items()}


def _chambers(outlines: HeartOutlines, endo: Array, scale: Array) -> Chambers:
    base, apex = endo[:, [0, -1]].mean(axis=1), endo[:, outlines.apex_index]
    epicardium = atrium = DiscStacks.unknown(len(endo))
    if outlines.epicardium is not None:
        epicardium = DiscStacks.cut(outlines.epicardium * scale, base, apex)
    if outlines.atrium is not None:
        border = outlines.atrium * scale
        annulus = border[:, list(outlines.atrial_hinges)].mean(axis=1)
        atrium = DiscStacks.cut(border, annulus, _centroids(border))
    return Chambers(DiscStacks.cut(endo, base, apex), epicardium, atrium)


def _centroids(contours: Array) -> Array:
    after = np.roll(contours, -1, axis=1)
    cross = contours[..., :1] * after[..., 1:] - contours[..., 1:] * after[..., :1]
    with np.errstate(invalid="ignore", divide="ignore"):
        return (cross * (contours + after)).sum(axis=1) / (3 * cross.sum(axis=1))


def _checked(beat: Beat, endo: Array) -> Beat:
    """The beat, with a problem if its outline at ED or ES is no cavity."""
    for frame in () if beat.problem else (beat.ed, beat.es):
        if first_crossing(endo[frame]) is not None:
            problem: str | None = "The outline crosses itself. Correct it."
        else:
            problem = cavity_problem(Outline("region", (anticlockwise(endo[frame]),)))
        if problem:
            return replace(beat, problem=f"Frame {frame}: {problem}")
    if not beat.problem and not contains(endo[beat.ed], _centroids(endo[[beat.es]]))[0]:
        problem = f"Frames {beat.ed} and {beat.es} outline different chambers. Correct one of them."
        return replace(beat, problem=problem)
    return beat


def _strain(
    arcs: Array, beat: Beat, end: int, outlines: HeartOutlines, names: list[str]
) -> StrainCurves:
    """The curves from the beat's first phase to the frame `end`."""
    frames = np.arange(min(beat.ed, beat.es), max(beat.ed, beat.es, end) + 1)
    whole_wall = 100 * (arcs[frames, -1] / arcs[beat.ed, -1] - 1)
    if not outlines.material:
        return StrainCurves(frames, whole_wall, {})
    segments = segment_strains(arcs[frames], arcs[beat.ed], outlines.apex_index)
    return StrainCurves(frames, whole_wall, dict(zip(names, segments.T, strict=True)))


def _frame_rows(
    chambers: Chambers, walls: Array, lost: Array, times: Array | None, spacing: SpacingLike
) -> list[Row]:
    unit, volume_unit, per_volume = units_of(spacing)
    columns = {} if times is None else {"time_s": times}
    columns |= {
        f"volume_{volume_unit}": chambers.cavity.volumes() / per_volume,
        f"long_axis_{unit}": chambers.cavity.lengths,
        f"wall_length_{unit}": walls,
        f"atrial_volume_{volume_unit}": chambers.atrium.volumes() / per_volume,
    }
    return [
        {"frame": frame, "lost": bool(lost[frame])}
        | known_numbers(dict(zip(columns, values, strict=True)))
        for frame, values in enumerate(np.transpose(list(columns.values())).tolist())
    ]
