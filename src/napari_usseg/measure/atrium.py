"""Which beats give an atrial volume, and why the others do not."""

from collections.abc import Sequence

import numpy as np

from napari_usseg.base.types import Array
from napari_usseg.measure.tables import Row

NOT_OUTLINED = "The atrium is not outlined at end-systole, or the scan ends before its roof."

# Set by hand: a fifth to either side is about twice the mean error on one frame.
_MOST_RATIO = 1.5  # of the largest volume to the smallest, among beats that agree


def with_atrial_problems(beats: Sequence[Row], unit: str) -> list[Row]:
    """The rows of beats, each with an "atrial_problem": why it has no atrial volume, or None.

    The atrium lies deep, so breathing moves it out of the imaging plane sooner than the ventricle.
    A usable beat keeps its volume only if it agrees with most others.
    """
    name = f"atrial_volume_{unit}"
    volumes = np.sort([row[name] for row in beats if not row["problem"] and row[name] is not None])
    low, high = _agreeing_range(volumes)
    rows = []
    for row in beats:
        volume, problem = row[name], None
        if volume is None and not row["problem"]:
            problem = NOT_OUTLINED
        elif not row["problem"] and not low <= volume <= high:
            problem = (
                f"The atrium measures {volumes[0]:.0f} to {volumes[-1]:.0f} {unit} from beat to "
                f"beat, and {volume:.0f} in beat {row['beat']}, so the imaging plane moved or an "
                "outline is wrong. Correct it, or leave out the beats that foreshorten it."
            )
        rows.append(row | {name: None if problem else volume, "atrial_problem": problem})
    return rows


def _agreeing_range(volumes: Array) -> tuple[float, float]:
    """The ends of the largest group of sorted volumes that agree; NaN unless it is a majority."""
    ends = volumes.searchsorted(_MOST_RATIO * volumes, side="right")
    counts = ends - np.arange(len(volumes))
    if 2 * counts.max(initial=0) <= len(volumes):
        return np.nan, np.nan
    firsts = np.flatnonzero(counts == counts.max())
    first = firsts[(volumes[ends[firsts] - 1] - volumes[firsts]).argmin()]
    return volumes[first], volumes[ends[first] - 1]
