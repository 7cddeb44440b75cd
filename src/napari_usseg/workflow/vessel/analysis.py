"""From a cine and one click to a vessel's walls, diameter, beats and dilation."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike

from napari_usseg.base.checks import pixel_size
from napari_usseg.base.errors import InputError
from napari_usseg.base.steps import Step, Steps, finish
from napari_usseg.base.timing import times_of
from napari_usseg.base.types import Array, FramesLike, MaskLike, PointLike, SpacingLike
from napari_usseg.geometry.contours import whole_image
from napari_usseg.geometry.outline import Outline
from napari_usseg.geometry.prompt import make_prompt
from napari_usseg.measure.dilation import Protocol
from napari_usseg.measure.tables import units_of
from napari_usseg.measure.vessel import VesselMeasurements, measure_vessel
from napari_usseg.workflow.tracking.cine import Cine
from napari_usseg.workflow.vessel.keyframes import WallsLike, found_keyframe, given_keyframes
from napari_usseg.workflow.vessel.passes import follow_walls
from napari_usseg.workflow.vessel.walls import diameter_of, lumen_contour

_VIEWS = {0: None, 1: "transverse", 2: "longitudinal"}
_NO_VESSEL = (
    "There is no vessel at ({:.0f}, {:.0f}): no dark lumen between two walls or within a ring. "
    "Click in the lumen, or draw the walls. A scan that shows blood white must be inverted first."
)


@dataclass(frozen=True, eq=False)
class Walls(Sequence[tuple[Outline, ...]]):
    """The walls in each frame: (near, far) curves, one closed outline, or () where they are lost.

    `vertices` holds them all as a (frames, walls, n, 2) array of pixels, with NaN where lost.
    """

    vertices: Array = field(repr=False)
    keyframes: Mapping[int, tuple[Outline, ...]] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.vertices)

    @overload
    def __getitem__(self, index: int) -> tuple[Outline, ...]: ...
    @overload
    def __getitem__(self, index: slice) -> list[tuple[Outline, ...]]: ...
    def __getitem__(self, index: int | slice) -> Any:
        chosen = range(len(self))[index]
        if isinstance(chosen, range):
            return [self[each] for each in chosen]
        if chosen in self.keyframes:
            return self.keyframes[chosen]
        paths = self.vertices[chosen]
        kind: Any = "region" if len(paths) == 1 else "curve"
        return tuple(Outline(kind, (path,)) for path in paths if np.isfinite(path).all())

    def lumen(self, frame: int) -> Outline | None:
        """The region between the walls of one frame, or None where they are lost."""
        walls = self[frame]
        if len(walls) < 2:
            return walls[0] if walls else None
        return Outline("region", (lumen_contour(self.vertices[frame]),))


@dataclass(frozen=True, eq=False)
class VesselAnalysis(VesselMeasurements):
    """A vessel through a cine. It holds no pixels.

    Attributes
    ----------
    diameter : (frames,) array
        Between the lumen-intima interfaces, in `unit`: "mm", or "px" without a spacing. NaN where
        the frame is blank or frozen, or the probe is off the vessel.
    walls : sequence
        For each frame, the near and far wall as two `Outline` curves, or one closed `Outline` in a
        transverse view, or () where lost. `walls.lumen(frame)` is the region between them.
    view : "longitudinal", "transverse" or None
    frames, beats : lists of rows
    summary : row
        The means of the usable beats, and the flow-mediated dilation. A number that cannot be right
        is None, and "problem" or "fmd_problem" says why.
    """

    walls: Walls = field(repr=False)
    view: str | None

    def to_dict(self) -> dict[str, Any]:
        """The view, unit, summary, beats and frames as plain data for JSON."""
        return {
            name: getattr(self, name) for name in ("view", "unit", "summary", "beats", "frames")
        }


def analyse_vessel(
    frames: FramesLike,
    point: PointLike | None = None,
    spacing: SpacingLike = None,
    frame_time: ArrayLike | None = None,
    baseline: ArrayLike | None = None,
    *,
    release: float | None = None,
    frame: int = 0,
    keyframes: Mapping[int, WallsLike] | None = None,
    valid: MaskLike | None = None,
) -> VesselAnalysis:
    """Find a vessel's walls from one click, follow them, and measure it.

    Parameters
    ----------
    frames : (frames, rows, cols) or (frames, rows, cols, 3 or 4) array, or a sequence of frames
        It may be lazy: one frame is read at a time. For a still, give `[image]`.
    point : (row, col)
        In the lumen, which may be seen along or across its axis. Not needed with `keyframes`.
    spacing : (row_mm, col_mm) or one number, optional
    frame_time : float or (frames,) array, optional
        Seconds between frames, or the time of each. The heart rate and the dilation need it.
    baseline : (start, end) or end, optional
        The seconds, from the first frame, in which the artery is at rest before the cuff.
    release : float, optional
        The second at which the cuff is released; by default the baseline's end. The peak is looked
        for after it, and the time to peak counts from it.
    frame : int
        The frame that was clicked.
    keyframes : mapping of frame to walls, optional
        Drawn or corrected walls, in the form of `walls[frame]`. They come back unchanged, and all
        other frames follow them in place of the click.
    valid : (rows, cols) mask, optional
        False where the frames are no evidence, such as another pane.

    Returns
    -------
    VesselAnalysis
        `.diameter`, `.walls`, `.beats` and `.summary`.
    """
    return finish(analyse_vessel_steps(**locals()))


def analyse_vessel_steps(
    frames: FramesLike,
    point: PointLike | None = None,
    spacing: SpacingLike = None,
    frame_time: ArrayLike | None = None,
    baseline: ArrayLike | None = None,
    *,
    release: float | None = None,
    frame: int = 0,
    keyframes: Mapping[int, WallsLike] | None = None,
    valid: MaskLike | None = None,
) -> Steps[VesselAnalysis]:
    """`analyse_vessel` as a generator of steps, each with a preview of one frame's lumen."""
    protocol = Protocol.checked(baseline, release)
    cine = Cine(frames, frame, spacing, valid, spreads=False)
    aspect, times = cine.first.aspect, None
    if frame_time is not None:
        times = times_of(frame_time, cine.count)
        times = times - times[0]
    keys = {} if keyframes is None else given_keyframes(cine, keyframes)
    clicks = make_prompt(cine.first.shape, aspect, point=point).points
    if not keys and point is None:
        raise InputError("Give a point in the lumen, or the walls of one frame as a keyframe.")
    cine.include(*[key.model.points / aspect for key in keys.values()] or [clicks])
    cine.first.sector, cine.first.hollows = whole_image(cine.first.shape), ()  # `finding` says why
    yield Step("Finding the vessel", 0.0)
    if keys := keys or found_keyframe(cine, clicks[0]):
        walls, problem = (yield from follow_walls(cine, keys)), None
        diameter = diameter_of(walls).astype(np.float64) * pixel_size(spacing).min()
        walls /= aspect
    else:
        walls, problem = np.empty((cine.count, 0, 0, 2)), _NO_VESSEL.format(*clicks[0])
        diameter = np.full(cine.count, np.nan)
    numbers = measure_vessel(diameter, units_of(spacing)[0], times, protocol, problem)
    given = {index: key.given for index, key in keys.items() if key.given}
    return VesselAnalysis(**vars(numbers), walls=Walls(walls, given), view=_VIEWS[walls.shape[1]])
