"""Volumes, ejection fraction, mass and strain of one apical view, for each frame and beat.

The definitions are in docs/methods/measurements.md.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from napari_usseg.base.errors import InputError
from napari_usseg.base.timing import times_of
from napari_usseg.base.types import Array, SpacingLike
from napari_usseg.measure.atrium import with_atrial_problems
from napari_usseg.measure.beats import Beat, Phases, checked_phases, find_beats
from napari_usseg.measure.chambers import Chambers
from napari_usseg.measure.heart_outlines import HeartOutlines
from napari_usseg.measure.strain import StrainCurves, segment_names, segment_strains
from napari_usseg.measure.tables import (
    Row,
    curve_rows,
    ejection_columns,
    known_numbers,
    mean_of_beats,
    units_of,
    without_beats,
)

MYOCARDIUM_G_PER_ML = 1.05

_ONE_FRAME = "One frame shows no beat. Use a cine, or two stills with their phases stated."


@dataclass(frozen=True, eq=False)
class HeartMeasurements:
    """The numbers of one apical view. One that is not known, or cannot be right, is None.

    Attributes
    ----------
    strain : dict of `StrainCurves`
        By the number of each beat that could be measured.
    view : "4CH", "2CH" or None
    chambers : `Chambers`
        What the volumes were summed from.
    left_out : frozenset of int
        The numbers of the beats that `without` was given.
    """

    strain: dict[int, StrainCurves] = field(repr=False)
    view: str | None
    chambers: Chambers = field(repr=False)
    _beats: list[Row] = field(repr=False)
    _times: Array | None = field(repr=False)
    left_out: frozenset[int] = frozenset()

    @cached_property
    def frames(self) -> list[Row]:
        """One row for each frame."""
        chambers = self.chambers
        unit, volume_unit, per_volume = units_of(chambers.spacing)
        columns = {
            f"volume_{volume_unit}": chambers.cavity.volumes() / per_volume,
            f"long_axis_{unit}": chambers.cavity.lengths,
            f"wall_length_{unit}": chambers.arcs[:, -1],
            f"atrial_volume_{volume_unit}": chambers.atrium.volumes() / per_volume,
        }
        return curve_rows(columns, chambers.lost, self._times)

    @property
    def beats(self) -> list[Row]:
        """One row for each beat, from 1. Its "problem" is None if it counts towards the mean."""
        rows = without_beats(self._beats, self.left_out)
        return with_atrial_problems(rows, units_of(self.chambers.spacing)[1])

    @property
    def summary(self) -> Row:
        """The means of the usable beats. Without any, they are None and "problem" says why."""
        beats = self.beats
        reasons = [row["atrial_problem"] for row in beats if not row["problem"]]
        return mean_of_beats(beats) | {
            "atrial_problem": reasons[0] if reasons and all(reasons) else None
        }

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
    phases: Phases | None = None,
    view: str | None = None,
    first_wall: str | None = None,
    problem: str | None = None,
    breaks: Mapping[int, str] | None = None,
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
    breaks : mapping of frame to "restart" or "reversal", optional
        See `find_beats`.
    """
    return measure_chambers(
        Chambers.of(outlines, spacing),
        frame_time,
        phases=phases,
        view=view,
        first_wall=first_wall,
        problem=problem,
        breaks=breaks,
    )


def measure_chambers(
    chambers: Chambers,
    frame_time: ArrayLike | None = None,
    *,
    phases: Phases | None = None,
    view: str | None = None,
    first_wall: str | None = None,
    problem: str | None = None,
    breaks: Mapping[int, str] | None = None,
) -> HeartMeasurements:
    """`measure_heart` for borders that are cut into discs already."""
    count = len(chambers.lost)
    times = None if frame_time is None else times_of(frame_time, count)
    stated = checked_phases(phases, count)
    if problem:
        chambers, beats = chambers.unknown(), [Beat(0, 0, problem)]
    else:
        sizes, lost = chambers.cavity.volumes(), chambers.lost
        found = find_beats(sizes, lost, times=times, phases=stated, breaks=breaks)
        beats = [
            replace(beat, problem=beat.problem or chambers.cavity_problem(beat.ed, beat.es))
            for beat in found
        ] or [Beat(0, 0, _ONE_FRAME)]
    hinges = chambers.endocardium[:, [0, -1], 1]
    names = segment_names(view, first_wall, bool(np.nansum(np.diff(hinges)) >= 0))
    stacks = chambers.cavity, chambers.epicardium, chambers.atrium
    cavity, epicardium, atrium = (each.volumes().tolist() for each in stacks)
    _, unit, per_volume = units_of(chambers.spacing)
    rows, strain = [], {}
    ends = [*(beat.ed for beat in beats[1:]), count - 1]
    for number, (beat, end) in enumerate(zip(beats, ends, strict=True), start=1):
        values = {"heart_rate_bpm": np.nan}
        if times is not None and beat.next_ed is not None:
            values["heart_rate_bpm"] = 60 / (times[beat.next_ed] - times[beat.ed])
        volumes = cavity[beat.ed], cavity[beat.es], epicardium[beat.ed], atrium[beat.es]
        values |= volume_columns([volume / per_volume for volume in volumes], unit)
        values |= dict.fromkeys(["strain_pct", *(f"strain_{name}_pct" for name in names)], np.nan)
        if beat.problem:
            values = dict.fromkeys(values, np.nan)
        else:
            curves = strain[number] = _strain(chambers, beat, end, names)
            es = beat.es - curves.frames[0]
            values["strain_pct"] = curves.whole_wall[es]
            values |= {f"strain_{name}_pct": each[es] for name, each in curves.segments.items()}
        row = {"beat": number, "ed_frame": beat.ed, "es_frame": beat.es}
        rows.append(row | known_numbers(values) | {"problem": beat.problem})
    return HeartMeasurements(strain, view, chambers, rows, times)


def volume_columns(volumes: Iterable[float], unit: str) -> Row:
    """The columns that follow from EDV, ESV, the volume within the epicardium, and the atrium's."""
    edv, esv, epicardial, atrial = volumes
    row = ejection_columns(edv, esv, unit) | {f"atrial_volume_{unit}": atrial}
    if unit == "ml":
        row["mass_g"] = MYOCARDIUM_G_PER_ML * (epicardial - edv) if epicardial > edv else np.nan
    return row


def _strain(chambers: Chambers, beat: Beat, end: int, names: list[str]) -> StrainCurves:
    """The curves from the beat's first phase to the frame `end`."""
    frames, arcs = np.arange(min(beat.ed, beat.es), max(beat.ed, beat.es, end) + 1), chambers.arcs
    whole_wall = 100 * (arcs[frames, -1] / arcs[beat.ed, -1] - 1)
    if not chambers.material:
        return StrainCurves(frames, whole_wall, {})
    segments = segment_strains(arcs[frames], arcs[beat.ed], chambers.apex)
    return StrainCurves(frames, whole_wall, dict(zip(names, segments.T, strict=True)))
