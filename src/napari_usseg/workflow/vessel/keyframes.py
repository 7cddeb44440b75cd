"""The walls that tracking starts from: those found at the click, or those the user gave."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from napari_usseg.base.checks import check_points
from napari_usseg.base.errors import InputError
from napari_usseg.base.types import Array, PointsLike
from napari_usseg.geometry.outline import Outline
from napari_usseg.geometry.prompt import check_on_image
from napari_usseg.image.frame import Frame
from napari_usseg.workflow.tracking.cine import Cine
from napari_usseg.workflow.vessel.finding import longitudinal_walls
from napari_usseg.workflow.vessel.lookalikes import holds_tissue, is_burned_in
from napari_usseg.workflow.vessel.profiles import Patch
from napari_usseg.workflow.vessel.transverse import transverse_wall
from napari_usseg.workflow.vessel.walls import WallModel

WallsLike: TypeAlias = Outline | Sequence[Outline | PointsLike]
"""Two curves along the vessel, or one closed outline across it."""

_TRIED = 0, 2, 5, 10, 15, 20, 30  # frames after the clicked one, which may be blank or coloured
_CLEAR = 0.02  # of the lumen under colour


@dataclass(frozen=True)
class WallKeyframe:
    """The walls in one frame, and the `given` outlines if they are the user's."""

    model: WallModel
    given: tuple[Outline, ...] | None = None


def found_keyframe(cine: Cine, point: Array) -> dict[int, WallKeyframe]:
    """The vessel at `point`, in the first frame that shows it without colour; empty for none."""
    indices = [cine.start + later for later in _TRIED if cine.start + later < cine.count]
    found: list[tuple[float, int, WallModel]] = []
    may_be_transverse = True
    untried = indices.copy()
    while untried:
        frame = cine.read(index := untried.pop(0))
        if (model := _vessel_at(frame, point, may_be_transverse)) is None:
            continue
        found.append((max(_hidden_share(frame, model), _CLEAR), index, model))
        if found[-1][0] == _CLEAR:
            break
        if may_be_transverse and model.count == 2:  # its walls show which frames have least colour
            may_be_transverse = False
            shares = {each: max(_hidden_share(cine.read(each), model), _CLEAR) for each in untried}
            untried.sort(key=shares.__getitem__)
    if not found:
        return {}
    # A colour box cuts a round piece out of a long lumen, so the long view wins.
    hidden, index, model = min(found, key=lambda each: (-each[2].count, *each[:2]))
    if hidden > _CLEAR:  # colour counts as blood, unless another frame shows tissue under it
        clearest = min(map(cine.read, indices), key=lambda frame: _hidden_share(frame, model))
        if holds_tissue(model, clearest):
            return {}
    frames = [cine.read(each) for each in indices[::3]]
    return {} if is_burned_in(model, frames) else {index: WallKeyframe(model)}


def _vessel_at(frame: Frame, point: Array, may_be_transverse: bool) -> WallModel | None:
    def checked(walls: Array | None) -> WallModel | None:
        model = None if walls is None else WallModel.of(walls)
        return None if model is None or holds_tissue(model, frame) else model

    if (tube := checked(longitudinal_walls(frame, point))) or not may_be_transverse:
        return tube
    if (ring := checked(transverse_wall(frame, point))) is None:
        return None
    # A click near the end of a long lumen may find only a round piece of it.
    return checked(longitudinal_walls(frame, ring.points.mean(axis=0) / frame.aspect)) or ring


def given_keyframes(cine: Cine, keyframes: Mapping[int, WallsLike]) -> dict[int, WallKeyframe]:
    """The user's walls, checked, by frame."""
    if not isinstance(keyframes, Mapping):
        raise InputError("The keyframes must map frame numbers to walls.")
    checked = {}
    for index, walls in keyframes.items():
        number = cine.check_index(index, "keyframe")
        try:
            outlines = _outlines(walls)
            for outline in outlines:
                check_on_image(outline.vertices, cine.first.shape, "wall")
            model = WallModel.of([outline.contour * cine.first.aspect for outline in outlines])
        except InputError as error:
            raise InputError(f"Cannot use the walls of frame {index}. {error}") from None
        checked[number] = WallKeyframe(model, outlines)
    if len({key.model.count for key in checked.values()}) > 1:
        raise InputError("The keyframes must all show the vessel along its axis, or all across it.")
    return dict(sorted(checked.items()))


def _outlines(walls: WallsLike) -> tuple[Outline, ...]:
    parts = [walls] if isinstance(walls, Outline) else list(walls) if np.iterable(walls) else []
    make = Outline.curve if len(parts) == 2 else Outline.region
    if len(parts) in (1, 2):
        outlines = [p if isinstance(p, Outline) else make(check_points(p, "wall")) for p in parts]
        if all(not each.closed if len(parts) == 2 else each.is_polygon for each in outlines):
            return tuple(outlines)
    raise InputError("Give two curves along the vessel, or one closed outline across it.")


def _hidden_share(frame: Frame, model: WallModel) -> float:
    """The share of the lumen, away from the vessel's ends, that is no evidence."""
    size = model.diameter
    patch = Patch.around(frame, model.points, 1)
    lumen = patch.profiles(model.points, model.normals, np.linspace(-size / 2, 0, 16), 1)
    by_wall = np.isnan(lumen).reshape(model.count, -1, lumen.shape[1])
    ends = by_wall.shape[1] // 8 * (model.count - 1)
    return float(by_wall[:, ends : by_wall.shape[1] - ends].mean())
