"""Tracking into an annotation: keyframes go in, and every other frame is filled as it finishes."""

from dataclasses import replace
from typing import Any

from napari_usseg.annotation.priors import model_columns
from napari_usseg.annotation.reading import Reading
from napari_usseg.annotation.records import Key
from napari_usseg.base.errors import InputError
from napari_usseg.base.steps import Step, finish
from napari_usseg.io.record import Record
from napari_usseg.workflow.task import check_prior
from napari_usseg.workflow.tracking import Tracked, TrackStep, track_steps


class TrackingJob:
    """One run, from the keyframe nearest to `key`. It is undone in one step.

    Any thread may run `steps`. `apply_steps` and `apply` store what they give, and never change
    the outline of a keyframe, even of one made during the run.
    """

    def __init__(self, store: Reading, key: Key, **options: Any) -> None:
        source = store.source
        if source.frame_count < 2:
            raise InputError(f"{source.name} is a still, so there is nothing to track through.")
        self._store, self._label, self._has_committed = store, key.label, False
        self._keyframes = store.keyframes(key.label)
        if not self._keyframes:
            raise InputError("Outline the structure on one frame first, with Segment.")
        others = dict(self._keyframes)
        start = min(others, key=lambda frame: abs(frame - key.frame))
        outline = others.pop(start)
        check_prior(prior := options.get("prior", store.prior_for(key.label)))
        prior = prior and store.prior_for(key.label, prior)
        if prior is not None and prior.wraps_first:  # it knows the outer border, not the wall
            prior = None
        self._model = model_columns(prior, store.state.model)
        options = source.setting_at(outline.vertices) | options | {"prior": prior}
        self.steps = track_steps(source.frames, outline, start, keyframes=others, **options)

    def run(self) -> Tracked:
        """Track and store the result now, in this thread."""
        tracked = finish(self.steps)
        self.apply(tracked)
        return tracked

    def apply_steps(self, steps: list[Step]) -> None:
        """Store the frames that have finished."""
        self._store_frames(
            {
                step.frame: Record(step.outline, method="tracking")
                for step in steps
                if isinstance(step, TrackStep) and step.frame is not None
            }
        )

    def apply(self, tracked: Tracked) -> None:
        """Store every frame with its confidence, its tracked points and whether it was lost."""
        if tracked.breaks:  # as pairs, since JSON has no numbers for keys
            self._model = self._model | {"breaks": list(map(list, tracked.breaks.items()))}
        frames = zip(
            tracked.outlines, tracked.confidence, tracked.lost, tracked.points, strict=True
        )
        self._store_frames(
            {
                frame: Record(
                    outline,
                    confidence=float(confidence),
                    lost=bool(lost),
                    method="tracking",
                    tracked_points=points,
                )
                for frame, (outline, confidence, lost, points) in enumerate(frames)
            }
        )

    def _store_frames(self, records: dict[int, Record]) -> None:
        changes = {}
        for frame, record in records.items():
            key = Key(self._label, frame)
            old = self._store[key]
            if not old.keyframe or old.outline is None:
                changes[key] = replace(record, inside=old.inside, outside=old.outside)
            elif record.tracked_points is not None and old.outline is self._keyframes.get(frame):
                changes[key] = replace(old, tracked_points=record.tracked_points)
        if changes:
            state = self._store.state.without_analysis_of(self._label)
            if not state.is_heart_or_vessel:
                state = replace(state, labels=(self._label,))
            if self._label in state.labels:
                state = replace(state, model=self._model)
            (self._store.amend if self._has_committed else self._store.commit)(changes, state)
            self._has_committed = True
