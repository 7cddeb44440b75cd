"""Tracking on the outlines: keyframes go in, and every other frame is filled as it finishes."""

from dataclasses import replace
from typing import Any

from napari_usseg.base.errors import InputError
from napari_usseg.base.steps import Step, Steps
from napari_usseg.io.study import Record
from napari_usseg.plugin.layers.view import View
from napari_usseg.plugin.outlines.model import Key, Outlines
from napari_usseg.prior.model import Prior
from napari_usseg.workflow.tracking import Tracked, track_steps


class Tracking:
    """One run. It is undone in one step, and never touches a keyframe, however new."""

    def __init__(self, outlines: Outlines, label: int) -> None:
        self._outlines, self._label = outlines, label
        self._begun = False

    def steps(self, view: View, prior: Prior | None, method: str) -> Steps[Tracked]:
        """Track from the keyframe nearest to the frame of `view`."""
        if len(view.frames) < 2:
            raise InputError(f"{view.layer.name} is a still, so there is nothing to track through.")
        keyframes = self._outlines.keyframes(self._label)
        if not keyframes:
            raise InputError("Outline the structure on one frame first, with Segment.")
        start = min(keyframes, key=lambda frame: abs(frame - view.frame))
        contour = keyframes.pop(start)
        setting = view.setting_at(contour)
        setting.update(keyframes=keyframes, method=method)
        return track_steps(view.frames, contour, start, prior=prior, **setting)

    def take_steps(self, steps: list[Step]) -> None:
        """Show the frames that have finished."""
        finished = (step for step in steps if step.frame is not None and step.contour is not None)
        self._fill({step.frame: Record(step.contour, method="tracking") for step in finished})

    def take_result(self, tracked: Tracked) -> None:
        """Add each frame's confidence, and whether the wall was lost there."""
        frames = enumerate(zip(tracked.contours, tracked.confidence, tracked.lost, strict=True))
        self._fill(
            {
                frame: Record(contour, confidence=float(trust), lost=bool(lost), method="tracking")
                for frame, (contour, trust, lost) in frames
            }
        )

    def _fill(self, records: dict[Any, Record]) -> None:
        changes = {}
        for frame, record in records.items():
            old = self._outlines[Key(self._label, frame)]
            if not old.keyframe or old.contour is None:
                changes[Key(self._label, frame)] = replace(
                    record, inside=old.inside, outside=old.outside
                )
        if changes:
            (self._outlines.amend if self._begun else self._outlines.commit)(changes)
            self._begun = True
