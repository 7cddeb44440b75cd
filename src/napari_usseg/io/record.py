"""One structure on one frame, with the user's edits, and its form in a study file."""

from dataclasses import dataclass
from typing import Any, get_args

import numpy as np

from napari_usseg.base.checks import check_choice, check_points
from napari_usseg.base.errors import InputError
from napari_usseg.base.types import Array, PointsLike, Shape
from napari_usseg.geometry.outline import KINDS, Outline
from napari_usseg.geometry.prompt import Prompt, PromptKind


@dataclass(frozen=True, eq=False, init=False)
class Record:
    """One structure on one frame, in pixels of the scan.

    The first argument is an `Outline`, or the (n, 2) contour of a region.

    Attributes
    ----------
    outline : Outline or None
    prompt : Prompt or None
    pins : (k, 2) array
        The points that the user placed on the outline.
    inside, outside : (m, 2) int arrays
        The pixels of the painted strokes.
    confidence : float or None
    doubtful : (n,) bool array or None
        For each vertex of `contour`.
    keyframe : bool
        Whether the user made or corrected the outline, so that tracking keeps it.
    lost : bool
        Whether tracking lost the structure on this frame.
    method : str
    tracked_points : (p, 2) array or None
        Point i lies on the same piece of tissue in every frame of the structure, keyframes
        included. None until the structure is tracked, and again once this outline changes.
        The points of a piece that this frame lacks are NaN.
    """

    outline: Outline | None
    prompt: Prompt | None
    pins: Array
    inside: Array
    outside: Array
    confidence: float | None
    doubtful: Array | None
    keyframe: bool
    lost: bool
    method: str
    tracked_points: Array | None

    def __init__(
        self,
        contour: Outline | PointsLike | None = None,
        prompt: Prompt | None = None,
        pins: PointsLike = (),
        inside: PointsLike = (),
        outside: PointsLike = (),
        confidence: float | None = None,
        doubtful: Array | None = None,
        keyframe: bool = False,
        lost: bool = False,
        method: str = "",
        tracked_points: Array | None = None,
        *,
        outline: Outline | None = None,
    ) -> None:
        if isinstance(contour, Outline):
            outline = contour
        elif contour is not None:
            outline = Outline("region", (check_points(contour, "outline"),))
        vars(self).update(
            outline=outline,
            prompt=prompt,
            pins=np.asarray(pins, dtype=float).reshape(-1, 2),
            inside=np.asarray(inside, dtype=np.intp).reshape(-1, 2),
            outside=np.asarray(outside, dtype=np.intp).reshape(-1, 2),
            confidence=confidence,
            doubtful=doubtful,
            keyframe=keyframe,
            lost=lost,
            method=method,
            tracked_points=tracked_points,
        )

    def with_outline(self, outline: Outline, tracked_points: Array) -> "Record":
        """With a moved outline and no doubtful stretch. Five times as quick as `replace`."""
        record = object.__new__(Record)
        vars(record).update(
            vars(self), outline=outline, tracked_points=tracked_points, doubtful=None
        )
        return record

    @property
    def contour(self) -> Array | None:
        """The outline's first path: the outer border of its main piece, or its open curve."""
        return None if self.outline is None else self.outline.contour

    @property
    def is_edited(self) -> bool:
        """Whether the user pinned or painted anything."""
        return bool(len(self.pins) or len(self.inside) or len(self.outside))


def decode_record(content: dict[str, Any], shape: Shape) -> Record:
    """The record that a study file describes, checked against frames of `shape`."""
    prompt, doubtful, tracked = content["prompt"], content["doubtful"], content["tracked_points"]
    if prompt is not None:
        check_choice(prompt["kind"], get_args(PromptKind), "prompt's kind")
        prompt = Prompt(prompt["kind"], check_points(prompt["points"], "prompt"))
    inside, outside = (check_points(content[side], "strokes") for side in ("inside", "outside"))
    if any(((stroke < 0) | (stroke >= shape)).any() for stroke in (inside, outside)):
        raise InputError("A stroke lies outside the scan.")
    outline = None if content["outline"] is None else _decode_outline(content["outline"])
    if doubtful is not None and (outline is None or len(doubtful) != len(outline.paths[0])):
        doubtful = None
    return Record(
        outline,
        prompt,
        check_points(content["pins"], "pins"),
        inside,
        outside,
        None if content["confidence"] is None else float(content["confidence"]),
        None if doubtful is None else np.array(doubtful, dtype=bool),
        bool(content["keyframe"]),
        bool(content["lost"]),
        str(content["method"]),
        None if tracked is None else np.array(tracked, dtype=float).reshape(-1, 2),
    )


def _decode_outline(content: dict[str, Any]) -> Outline:
    """The vertices stay as they were saved, since `doubtful` and the user's scripts count them."""
    kind, is_hole = content["kind"], tuple(map(bool, content["is_hole"]))
    check_choice(kind, KINDS, "kind of outline")
    paths = tuple(check_points(path, "outline") for path in content["paths"])
    if not paths or len(paths) != len(is_hole) or (kind != "region" and len(paths) > 1):
        raise InputError(f"An outline has the wrong number of paths for a {kind}.")
    counts = [len(path) for path in paths]
    if min(counts) < (3 if kind == "region" else 2) or (kind == "pair" and counts != [2]):
        raise InputError(f"An outline has the wrong number of vertices for a {kind}.")
    return Outline(kind, paths, is_hole)
