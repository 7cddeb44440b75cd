"""Jobs that analyse a whole scan as a heart, a vessel or any other structure."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from napari_usseg.annotation.heart import corrected_heart, heart_records, keyframes_of
from napari_usseg.annotation.neighbours import structures_of
from napari_usseg.annotation.priors import model_columns
from napari_usseg.annotation.reading import Reading
from napari_usseg.annotation.records import DECIMALS, Key
from napari_usseg.annotation.state import HeartEvidence, Kind, ReadingState, Structure
from napari_usseg.annotation.tracking import TrackingJob
from napari_usseg.base.checks import check_choice, check_points
from napari_usseg.base.errors import InputError
from napari_usseg.base.palette import colour_of
from napari_usseg.base.steps import Step, Steps, finish
from napari_usseg.base.types import PointLike
from napari_usseg.io.record import Record
from napari_usseg.measure.dilation import Protocol
from napari_usseg.measure.strain import WALLS
from napari_usseg.prior.bundled import heart_prior
from napari_usseg.prior.model import Prior
from napari_usseg.workflow.heart.analysis import NOT_APICAL
from napari_usseg.workflow.heart.api import heart_steps
from napari_usseg.workflow.heart.stored import encode_evidence
from napari_usseg.workflow.task import check_prior
from napari_usseg.workflow.vessel.analysis import VesselAnalysis, analyse_vessel_steps

_WALL_NAMES = {"longitudinal": ("near wall", "far wall"), "transverse": ("lumen",)}


@dataclass(frozen=True)
class AnalysisJob:
    """An analysis in two parts. Any thread may run `steps`, which change nothing.

    `apply` stores their result as one step of the history, and keeps edits made in the meantime.
    `apply_steps`, if there is one, stores the frames that have finished so far.
    """

    steps: Steps[Any]
    apply: Callable[[Any], None]
    apply_steps: Callable[[list[Step]], None] | None = None

    def run(self) -> None:
        """Analyse and store the result now, in this thread."""
        self.apply(finish(self.steps))


def heart_job(reading: Reading, prior: Prior | None = None, **options: Any) -> AnalysisJob:
    """`options` are those of `analyse_heart`. Edited and imported outlines are its keyframes."""
    check_prior(prior)
    source, state = reading.source, reading.state
    model = replace(
        prior or (state.heart.evidence.prior if state.heart else heart_prior()), chosen=0
    )
    labels = tuple(reading.key(label).label for label in model.structures.values())
    stated: dict[str, Any] = {}
    if (view := options.pop("view", None)) is not None:
        check_choice(view, tuple(WALLS), "view")
        stated["view"] = view
    if (phases := options.pop("phases", None)) is not None:
        stated["phases"] = reading.checked_phases(phases)
    state = replace(state, **stated)
    settings: dict[str, Any] = source.setting_at() | {"frame_time": source.frame_time} | options
    settings |= {"phases": state.phases or None, "view": state.view}
    keyframes = keyframes_of(_kept(reading, "heart", labels), model)

    def steps() -> Steps[tuple[HeartEvidence, dict[Key, Record]]]:
        analysis = yield from heart_steps(
            source.frames, prior=model, keyframes=keyframes, **settings
        )
        # What is measured is what is saved, so that the numbers are the same after reopening.
        content = encode_evidence(analysis.evidence)
        evidence = HeartEvidence.of(content, model, source.frame_count, source.frame_shape)
        del content, analysis  # a third of a long cine's memory
        automatic = corrected_heart(replace(state, heart=evidence), {}, source)
        return evidence, heart_records(automatic, range(source.frame_count))

    def apply(result: tuple[HeartEvidence, dict[Key, Record]]) -> None:
        evidence, found = result
        kept = _kept(reading, "heart", labels)
        if evidence.evidence.is_heart:
            state = _analysed(reading, "heart", structures_of(model, model), kept)
        elif reading.records:
            raise InputError(NOT_APICAL)
        else:  # only the reason is kept, until something is outlined
            state = replace(reading.state, kind="heart", labels=labels)
        state = replace(state, heart=evidence, model=model_columns(model), **stated)
        reading.commit(_removed(reading, labels) | found | kept, state)

    return AnalysisJob(steps(), apply)


def vessel_job(reading: Reading, point: PointLike | None, **options: Any) -> AnalysisJob:
    """`options` are those of `analyse_vessel`. Walls that were edited overrule the click."""
    source, state, labels = reading.source, reading.state, (1, 2)
    protocol = Protocol.checked(
        options.pop("baseline", state.baseline), release := options.pop("release", state.release)
    )
    before = dict(reading.records)
    given = _kept(reading, "vessel", labels) if point is None or state.kind == "vessel" else {}
    keyframes = {
        frame: [outline for label in labels if (outline := reading[label, frame].outline)]
        for frame in sorted({key.frame for key in given})
    }
    if point is None and not keyframes and state.kind == "vessel":
        point, options = state.model.get("point"), {"frame": state.model.get("frame", 0)} | options
    near = [w.vertices for walls in keyframes.values() for w in walls][:1]
    click = check_points([] if point is None else [point], "point")
    settings: dict[str, Any] = {"frame": reading.frame, "frame_time": source.frame_time}
    settings |= source.setting_at(near[0] if near else click) | options
    analysing = analyse_vessel_steps(source.frames, point, keyframes=keyframes or None, **settings)

    def steps() -> Steps[tuple[str, dict[Key, Record]]]:
        vessel = yield from analysing
        if vessel.view is None:
            raise InputError(vessel.summary["problem"])
        return vessel.view, _wall_records(vessel, given)

    def apply(result: tuple[str, dict[Key, Record]]) -> None:
        view, found = result
        names = dict(zip(labels, _WALL_NAMES[view], strict=False))
        walls = {i: Structure(name, colour_of(i), measure="vessel") for i, name in names.items()}
        meanwhile = {
            key: replace(record, tracked_points=None)
            for key, record in _kept(reading, "vessel", tuple(walls)).items()
            if record is not before.get(key)
        }
        model = model_columns(None) | {"view": view, "frame": settings["frame"]}
        state = replace(
            _analysed(reading, "vessel", walls, given | meanwhile),
            model=model | {"point": next(iter(click.tolist()), None)},
            baseline=(protocol.start, protocol.end) if protocol else None,
            release=release,
        )
        reading.commit(_removed(reading, (*walls, *reading.state.labels)) | found, state)
        if meanwhile:
            reading.amend(meanwhile)

    return AnalysisJob(steps(), apply)


def structure_job(reading: Reading, **options: Any) -> AnalysisJob:
    """Track the chosen structure from its keyframes. A still is only measured."""
    key = reading.key()
    if not reading.keyframes(key.label):
        raise InputError("Outline the structure on one frame first: click in it, or draw a box.")
    tracking = TrackingJob(reading, key, **options) if reading.source.frame_count > 1 else None

    def steps() -> Steps[Any]:
        yield Step("Tracking", 0.0)
        return tracking and (yield from tracking.steps)

    def apply(tracked: Any) -> None:
        if tracking:
            tracking.apply(tracked)
        if not reading.state.is_heart_or_vessel:
            state = replace(reading.state, kind="structure", labels=(key.label,))
            reading.amend({}, state)

    return AnalysisJob(steps(), apply, tracking.apply_steps if tracking else None)


def _kept(reading: Reading, kind: Kind, labels: tuple[int, ...]) -> dict[Key, Record]:
    """The user's outlines that an analysis of this kind must keep."""
    if reading.state.is_heart_or_vessel and reading.kind != kind:
        return {}
    return {
        key: record
        for key, record in reading.records.items()
        if key.label in labels
        and record.keyframe
        and record.outline is not None
        and (record.outline.closed or kind == "vessel")
        and (record.is_edited or record.method == "import" or reading.kind == kind)
    }


def _removed(reading: Reading, labels: tuple[int, ...]) -> dict[Key, Record | None]:
    return {key: None for key in reading.records if key.label in labels}


def _analysed(
    reading: Reading, kind: Kind, structures: dict[int, Structure], kept: dict[Key, Record]
) -> ReadingState:
    """The state after an analysis. An exam is first told of any hand edits that it replaces."""
    reading.interrupted.emit(None)
    state = reading.state
    labels = {*structures, *(state.labels if kind == "vessel" else ())}
    lost = (key for key, record in reading.records.items() if record.is_edited and key not in kept)
    if (label := next((key.label for key in lost if key.label in labels), None)) is not None:
        reading.replacing.emit(label, "analysis")
    described = dict(state.structures)
    if (state.kind, state.labels) == (kind, tuple(structures)):
        for label, structure in structures.items():
            old = reading.structure(label)
            described[label] = replace(structure, name=old.name, colour=old.colour)
    else:
        old_labels = state.labels if state.is_heart_or_vessel else ()
        described = {i: each for i, each in described.items() if i not in old_labels} | structures
    return replace(state, kind=kind, labels=tuple(structures), structures=described, heart=None)


def _wall_records(vessel: VesselAnalysis, given: dict[Key, Record]) -> dict[Key, Record]:
    records = {}
    for frame, walls in enumerate(vessel.walls):
        for label, outline in enumerate(walls, start=1):
            points = np.array(vessel.walls.vertices[frame, label - 1], dtype=float).round(DECIMALS)
            found = Record(outline.with_paths([points]), method="vessel")
            record = given.get(key := Key(label, frame)) or found
            records[key] = replace(record, tracked_points=points)
    return records
