"""Measurements of outlines that change, redone only for the frames that did."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
from napari.layers import Labels

from napari_usseg.base.errors import InputError
from napari_usseg.base.steps import Step, Steps
from napari_usseg.base.types import Array, Spacing
from napari_usseg.measure.agreement import compare
from napari_usseg.measure.tables import Row, beats_in, biplane_row, frame_rows
from napari_usseg.plugin.layers.labels import labels_on
from napari_usseg.plugin.layers.view import View

_FRAMES_PER_STEP = 8
_GRID_MM = 0.1


@dataclass(frozen=True)
class Meter:
    """Measures one kind of structure at one calibration, and remembers each contour's row."""

    spacing: Spacing | None
    frame_time: float | None
    structure: str
    _known: dict[int, tuple[Array, Array, Row]] = field(default_factory=dict, compare=False)

    def steps(self, contours: dict[int, Array]) -> Steps[list[Row]]:
        """One row for each frame of `contours`, which are in order."""
        if not contours:
            return []
        # A row can depend on the first outline, as a vessel's change of diameter does.
        start, first = next(iter(contours.items()))
        known = {
            frame: row
            for frame, (origin, contour, row) in dict(self._known).items()
            if origin is first and contour is contours.get(frame)
        }
        stale = [frame for frame in contours if frame not in known]
        for done in range(0, len(stale), _FRAMES_PER_STEP):
            yield Step("Measuring", done / len(stale))
            some = {f: contours[f] for f in (start, *stale[done : done + _FRAMES_PER_STEP])}
            for row in frame_rows(some, self.spacing, self.frame_time, self.structure):
                frame = int(row["frame"])
                known[frame], self._known[frame] = row, (first, contours[frame], row)
        return [known[frame] for frame in contours]


def spacing_of(view: View, contours: dict[int, Array]) -> Spacing | None:
    """The calibration of a structure: that of the pane which holds its first outline."""
    return view.spacing_at(next(iter(contours.values()), ()))


def comparison_steps(
    view: View, contours: dict[int, Array], reference: Labels, label: int
) -> Steps[list[Row]]:
    """Dice and border distances on each frame that both the outlines and `reference` cover."""
    read, spacing, name = labels_on(reference, view), spacing_of(view, contours), reference.name

    def steps() -> Steps[list[Row]]:
        rows: list[Row] = []
        for done, (frame, contour) in enumerate(contours.items()):
            yield Step("Comparing", done / len(contours))
            if np.any(mask := read(frame) == label):
                rows.append({"frame": frame} | compare(contour, mask, spacing))
        if contours and not rows:
            raise InputError(f"{name} has no label {label} on any outlined frame.")
        return rows

    return steps()


def chosen_beats(rows: list[Row], chosen: Iterable[Sequence[int]] | None) -> list[tuple[int, int]]:
    """The user's (ED, ES) frames where both are outlined, or else the beats found in the curve."""
    frames = {row["frame"] for row in rows}
    kept = [(ed, es) for ed, es in chosen or () if ed in frames and es in frames]
    return kept or list(beats_in(rows))


def moved_phase(
    rows: list[Row], beats: list[tuple[int, int]], phase: int, frame: int
) -> list[tuple[int, int]]:
    """The beats with the nearest ED (`phase` 0) or ES (1) moved to `frame`."""
    if all(row["frame"] != frame for row in rows):
        raise InputError(f"Frame {frame} has no outline.")
    moved = list(beats) or [(frame, frame)]
    nearest = min(range(len(moved)), key=lambda beat: abs(moved[beat][phase] - frame))
    ed, es = moved[nearest]
    moved[nearest] = (ed, frame) if phase else (frame, es)
    return moved


@dataclass(frozen=True)
class Outlined:
    """One structure on one scan, as it was at some moment."""

    name: str
    contours: dict[int, Array]
    spacing: Spacing | None
    beats: list[tuple[int, int]] | None


def biplane_steps(phases: Sequence[Outlined]) -> Steps[list[Row]]:
    """Biplane volumes from the four-chamber view at ED and at ES, and then the two-chamber view.

    A scan that stands for both phases, or is outlined on several frames, gives its first beat.
    """
    contours, rows = [], {}
    for place, scan in enumerate(phases):
        if scan.spacing is None:
            raise InputError(f"{scan.name} has no calibration, which a biplane volume needs.")
        frame = next(iter(scan.contours))
        if len(scan.contours) > 1 or phases[place ^ 1].name == scan.name:
            if scan.name not in rows:
                rows[scan.name] = yield from Meter(scan.spacing, None, "ventricle").steps(
                    scan.contours
                )
            if not (beats := chosen_beats(rows[scan.name], scan.beats)):
                raise InputError(f"{scan.name} shows no beat: outline both ED and ES.")
            frame = beats[0][place % 2]
        # The stills of one view may differ in scale, so all four go into one fine grid.
        contours.append(scan.contours[frame] * scan.spacing / _GRID_MM)
    return [biplane_row(contours[:2], contours[2:], _GRID_MM)]
