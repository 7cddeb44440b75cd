"""The beats, distension and flow-mediated dilation of a vessel, from its diameter in each frame.

The definitions are in docs/methods/vessel.md.
"""

from collections.abc import Collection
from dataclasses import dataclass, field, replace

import numpy as np

from napari_usseg.base.types import Array
from napari_usseg.measure.beats import percent_change
from napari_usseg.measure.dilation import Dilation, Protocol, flow_mediated_dilation
from napari_usseg.measure.pulses import Pulse, find_pulses
from napari_usseg.measure.tables import LEFT_OUT, Row, curve_rows, known_numbers

_NO_PULSE = "The diameter shows no pulse. Use a cine of an artery that holds a whole beat."
_MOSTLY_LOST = "Most frames are frozen, or do not show the walls. Use another clip, or draw them."
_NO_BASELINE = "Flow-mediated dilation needs the baseline, as (start, end) in seconds."
_NO_TIMES = "Flow-mediated dilation needs the frame time, which is not known. State it."


@dataclass(frozen=True, eq=False)
class VesselMeasurements:
    """The numbers of one vessel. One that is not known, or cannot be right, is None.

    Attributes
    ----------
    diameter : (frames,) array
        NaN where the walls are lost.
    unit : "mm" or "px"
    times : (frames,) array or None
        Seconds.
    beats : list of rows
        One for each beat, from 1. Its "problem" is None if it counts towards the means.
    summary : row
        The means of the usable beats, and the flow-mediated dilation. "problem" says why a number
        that was asked for is None, and "fmd_problem" why there is no dilation.
    """

    diameter: Array = field(repr=False)
    unit: str
    times: Array | None = field(repr=False)
    beats: list[Row] = field(repr=False)
    summary: Row

    @property
    def lost(self) -> Array:
        """Whether each frame has no diameter."""
        return np.isnan(self.diameter)

    @property
    def frames(self) -> list[Row]:
        """One row for each frame."""
        return curve_rows({f"diameter_{self.unit}": self.diameter}, self.lost, self.times)


def measure_vessel(
    diameter: Array,
    unit: str = "px",
    times: Array | None = None,
    protocol: Protocol | None = None,
    problem: str | None = None,
    left_out: Collection[int] = (),
) -> VesselMeasurements:
    """Measure a curve of diameters. `problem` says why it has none, if that is so.

    `left_out` holds the numbers of beats that the user excludes.
    """
    pulses = [
        replace(pulse, problem=LEFT_OUT) if number in left_out else pulse
        for number, pulse in enumerate(find_pulses(diameter, times), start=1)
    ]
    beats: list[Row] = [
        {"beat": number, "ed_frame": pulse.ed, "peak_frame": pulse.peak}
        | _beat_numbers(pulse, unit, times)
        | {"problem": pulse.problem}
        for number, pulse in enumerate(pulses, start=1)
    ]
    known = diameter[np.isfinite(diameter)]
    summary: Row = {
        "frames_lost": len(diameter) - len(known),
        f"mean_diameter_{unit}": float(known.mean()) if len(known) else None,
        "beats_used": sum(not pulse.problem for pulse in pulses),
    }
    for name in _beat_numbers(Pulse(0, 0, np.nan, np.nan), unit, None):
        values = [row[name] for row in beats if row[name] is not None]
        summary[name] = float(np.mean(values)) if values else None
    fmd = Dilation(problem=problem) if problem else _dilation(diameter, pulses, times, protocol)
    summary |= known_numbers(
        {
            f"baseline_diameter_{unit}": fmd.baseline,
            f"peak_diameter_{unit}": fmd.peak,
            "fmd_pct": fmd.percent,
            "peak_time_s": fmd.peak_time,
            "time_to_peak_s": fmd.time_to_peak,
        }
    )
    if not problem and not pulses and len(known) < len(diameter) / 2:
        problem = _MOSTLY_LOST
    if not problem and not summary["beats_used"]:
        problem = f"No beat can be used. Beat 1: {pulses[0].problem}" if pulses else _NO_PULSE
    summary |= {"fmd_problem": fmd.problem, "problem": (protocol and fmd.problem) or problem}
    return VesselMeasurements(diameter, unit, times, beats, summary)


def _beat_numbers(pulse: Pulse, unit: str, times: Array | None) -> Row:
    rate = np.nan
    if times is not None and pulse.next_ed is not None:
        rate = 60 / (times[pulse.next_ed] - times[pulse.ed])
    values = {
        "heart_rate_bpm": rate,
        f"diastolic_diameter_{unit}": pulse.diastolic,
        f"systolic_diameter_{unit}": pulse.systolic,
        f"distension_{unit}": pulse.systolic - pulse.diastolic,
        "distension_pct": percent_change(pulse.diastolic, pulse.systolic),
    }
    return dict.fromkeys(values) if pulse.problem else known_numbers(values)


def _dilation(
    diameter: Array, pulses: list[Pulse], times: Array | None, protocol: Protocol | None
) -> Dilation:
    if protocol is None or times is None:
        return Dilation(problem=_NO_BASELINE if protocol is None else _NO_TIMES)
    if not pulses:  # then every frame has the end-diastolic diameter, to within the noise
        known = np.isfinite(diameter)
        return flow_mediated_dilation(times[known], diameter[known], protocol)
    usable = [pulse for pulse in pulses if not pulse.problem]
    diameters = np.array([pulse.diastolic for pulse in usable])
    return flow_mediated_dilation(times[[pulse.ed for pulse in usable]], diameters, protocol)
