"""Flow-mediated dilation (FMD): how far an artery widens after a cuff is released."""

from dataclasses import dataclass

import numpy as np
import scipy
from numpy.typing import ArrayLike

from napari_usseg.base.checks import as_numbers
from napari_usseg.base.errors import InputError
from napari_usseg.base.ranges import check_number
from napari_usseg.base.types import Array
from napari_usseg.measure.beats import percent_change

# Set by hand.
_FEWEST = 3  # diameters in the baseline, and after the release
_WINDOW_SECONDS = 5.0  # over which the peak is averaged
_NEAR_SECONDS = 10.0  # on each side of the peak, in which a gap or the end may hide a higher one
_LONGEST_GAP_SECONDS = 5.0
_STILL_RISING = 0.005  # of the baseline, within `_NEAR_SECONDS`


@dataclass(frozen=True)
class Protocol:
    """The seconds at which the baseline starts and ends, and at which the cuff is released."""

    start: float
    end: float
    release: float

    @classmethod
    def checked(cls, baseline: ArrayLike | None, release: float | None) -> "Protocol | None":
        """From (start, end) or the end alone. The release is the baseline's end unless stated."""
        if baseline is None:
            if release is not None:
                raise InputError("A cuff release needs a baseline, as (start, end) in seconds.")
            return None
        span = as_numbers(baseline, "baseline").astype(float)
        span = np.array([0, span]) if span.ndim == 0 else span
        if span.shape != (2,) or not 0 <= span[0] < span[1] < np.inf:
            raise InputError(f"The baseline must be (start, end) in seconds, not {baseline!r}.")
        start, end = span.tolist()
        if release is not None:
            check_number(release, end, np.inf, "cuff release, in seconds after the baseline,")
        return cls(start, end, end if release is None else float(release))


@dataclass(frozen=True)
class Dilation:
    """Diameters, percent and seconds; NaN for what `problem` says cannot be known."""

    baseline: float = np.nan
    peak: float = np.nan
    percent: float = np.nan
    peak_time: float = np.nan
    time_to_peak: float = np.nan
    problem: str | None = None


def flow_mediated_dilation(times: Array, diameters: Array, protocol: Protocol) -> Dilation:
    """The dilation from the end-diastolic `diameters` at increasing `times`."""
    at_rest = diameters[(times >= protocol.start) & (times <= protocol.end)]
    if len(at_rest) < _FEWEST:
        return Dilation(
            problem=f"The baseline, {protocol.start:g} to {protocol.end:g} s, has fewer than "
            f"{_FEWEST} usable beats. State a longer one, or correct the walls there."
        )
    baseline = float(at_rest.mean())
    after = times > protocol.release
    if after.sum() < _FEWEST:
        problem = f"Fewer than {_FEWEST} usable beats come after {protocol.release:g} s."
        return Dilation(baseline, problem=f"{problem} Check the baseline and the cuff release.")
    times, curve = times[after], _smoothed(times[after], diameters[after])
    top = int(curve.argmax())
    peak, when = float(curve[top]), float(times[top])
    edges = np.r_[protocol.release, times]
    hiding = (np.diff(edges) > _LONGEST_GAP_SECONDS) & (edges[1:] > when - _NEAR_SECONDS)
    hiding &= edges[:-1] < when + _NEAR_SECONDS
    if hiding.any():
        first, last = edges[hiding.argmax() :][:2]
        problem = f"No beat is usable from {first:.0f} to {last:.0f} s, where the peak may lie."
        return Dilation(baseline, problem=f"{problem} Correct the walls there.")
    rise = curve[-1] - np.interp(times[-1] - _NEAR_SECONDS, times, curve)
    if when > times[-1] - _WINDOW_SECONDS / 2 and rise > _STILL_RISING * baseline:
        problem = "The diameter still rises where the usable beats end, so its peak is not known."
        return Dilation(baseline, problem=f"{problem} Use a longer recording.")
    return Dilation(baseline, peak, percent_change(baseline, peak), when, when - protocol.release)


def _smoothed(times: Array, diameters: Array) -> Array:
    """A running median of three, which removes single wrong beats, and then a running mean."""
    sums = np.r_[0, scipy.ndimage.median_filter(diameters, 3, mode="mirror").cumsum()]
    first = times.searchsorted(times - _WINDOW_SECONDS / 2)
    last = times.searchsorted(times + _WINDOW_SECONDS / 2, side="right")
    return (sums[last] - sums[first]) / (last - first)
