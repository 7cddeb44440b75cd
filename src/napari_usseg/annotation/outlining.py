"""Jobs that outline one structure on one frame, or refit it to a hand edit."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from napari_usseg.annotation import edits, neighbours
from napari_usseg.annotation.jobs import RecordJob
from napari_usseg.annotation.priors import BUILT_IN, bundled_name, model_columns
from napari_usseg.annotation.reading import Reading
from napari_usseg.annotation.records import Changes, Key
from napari_usseg.annotation.source import Source
from napari_usseg.annotation.state import ReadingState
from napari_usseg.base.checks import check_points
from napari_usseg.base.errors import InputError
from napari_usseg.base.steps import Step, Steps
from napari_usseg.base.types import Array, PointsLike, Shape
from napari_usseg.geometry.outline import Outline
from napari_usseg.geometry.prompt import Prompt
from napari_usseg.io.record import Record
from napari_usseg.prior.bundled import general_prior
from napari_usseg.prior.model import Prior
from napari_usseg.workflow.editing import refit
from napari_usseg.workflow.result import Segmentation
from napari_usseg.workflow.segmentation import segment_steps
from napari_usseg.workflow.task import check_prior


class _Refit(NamedTuple):
    """A refitted record, its neighbours' label image, and what it changes at this `revision`."""

    record: Record
    labels: Array | None
    propagated: dict[Key, Record]
    revision: int


def segment_job(
    reading: Reading, prompt: Prompt | None, at: Key, pins: PointsLike, **options: Any
) -> RecordJob[Segmentation]:
    """The job of `Annotation.segment`."""
    source, added = reading.source, check_points(pins, "pins")
    given = options.pop("prior", reading.structure(at.label).prior or reading.choices.prior)
    check_prior(given)
    if given and len(values := given.structures.values()) > 1:
        reading.key(max(values))  # checks that a study can hold them all
        if given.chosen or (at.label == 1 and 1 not in values):
            at = Key(given.value, at.frame)
    prior = given and reading.prior_for(at.label, given)
    options["keep_size"] = prompt is None
    is_click = prompt is not None and prompt.kind == "point"
    if not options.pop("replace", False) and is_click and reading.kind and reading[at].outline:
        raise InputError(
            f"Frame {at.frame} is outlined already, so the click changed nothing. "
            "Drag the outline to correct it, or draw a box to outline it afresh."
        )

    def prompted(record: Record) -> Record:
        pins = np.vstack([record.pins, added[~edits.among(added, record.pins)]])
        return replace(record, prompt=prompt or record.prompt, pins=pins)

    def compute(record: Record) -> Steps[Segmentation]:
        if prior and record.outline is not None and neighbours.is_joint(prior, at.label):
            others = reading.on_frame(at.frame)
            border = neighbours.border_of(record.outline, others, prior, source.frame_shape)
            record = replace(record, outline=Outline("region", (border,)))
        return segmenting(source, at.frame, prompted(record), prior, **options)

    def apply(record: Record, result: Segmentation) -> None:
        record, labels = _segmented(prompted(record), result), None
        if _has_neighbours(reading, at.label, prior):
            labels = result.labels
            if not np.array_equal((outline := result.outline).contour, result.contour):
                record = replace(record, doubtful=None)
            record = replace(record, outline=outline)
        used = prior
        if prior is None and result.method == "appearance":
            used = general_prior()  # so that reports name its terms
        changes = _with_neighbours(reading, at, record, labels, prior)
        reading.commit(changes, _described(reading, at, used, changes))

    return RecordJob(reading, at, compute, apply)


def refit_job(reading: Reading, key: Key, change: dict[str, Any]) -> RecordJob:
    """The job that refits an outline to the last step. `change` holds arguments of `refit`."""
    source, prior = reading.source, reading.prior_for(key.label)
    others = reading.on_frame(key.frame)
    joint = prior if len(others) > 1 and _has_neighbours(reading, key.label, prior) else None
    if joint and joint.wraps_first:  # the prior knows the outer border, not the wall itself
        prior = None

    def compute(record: Record) -> Steps[_Refit]:
        revision, propagate = reading.revision, reading.propagation_from(key)

        def steps() -> Steps[_Refit]:
            new, labels = (yield from _refitting(source, key.frame, record, prior, change)), None
            if joint is not None and new.outline is not None and new.outline.closed:
                border = neighbours.border_of(new.outline, others, joint, source.frame_shape)
                labels = neighbours.labels_around(source, key.frame, border, joint)
            return _Refit(new, labels, propagate(new), revision)

        return steps()

    def apply(_: Record, result: _Refit) -> None:
        changes = dict(_with_neighbours(reading, key, result.record, result.labels, joint))
        if result.revision == reading.revision:  # or else `amend` propagates the record afresh
            changes |= result.propagated
        reading.amend(changes)

    return RecordJob(reading, key, compute, apply, reading.withdrawal(key))


def with_neighbours_moved(reading: Reading, key: Key, record: Record) -> Changes:
    """The record of a cavity that needs no refit, and those that its prior outlines around it."""
    prior = reading.prior_for(key.label)
    if len(reading.on_frame(key.frame)) < 2 or not (
        prior and _has_neighbours(reading, key.label, prior)
    ):
        return {key: record}
    assert record.contour is not None
    labels = neighbours.labels_around(reading.source, key.frame, record.contour, prior)
    return _with_neighbours(reading, key, record, labels, prior)


def _has_neighbours(reading: Reading, label: int, prior: Prior | None) -> bool:
    """Whether the prior outlines others with it. An analysed heart moves its own."""
    is_analysed = reading.state.heart is not None and label in reading.state.labels
    return neighbours.is_joint(prior, label) and not is_analysed


def _with_neighbours(
    reading: Reading, key: Key, record: Record, labels: Array | None, prior: Prior | None
) -> Changes:
    """The record, and those of the prior's other structures in the label image."""
    if labels is None or prior is None:
        return {key: record}
    records = reading.on_frame(key.frame) | {key.label: record}
    found = neighbours.neighbour_records(labels, records, key.label, prior)
    return {key: record} | {Key(label, key.frame): each for label, each in found.items()}


def _described(reading: Reading, key: Key, prior: Prior | None, changes: Changes) -> ReadingState:
    """The state with the prior among its models, and its names for unnamed structures."""
    found = {}
    if prior is not None and neighbours.is_joint(prior, key.label):
        chosen = reading.choices.prior
        own = None if chosen and chosen.learned is prior.learned else replace(prior, chosen=0)
        found = neighbours.structures_of(prior, own)
    elif bundled_name(prior) == BUILT_IN:
        found = {key.label: replace(reading.structure(key.label), measure="ventricle")}
    state = reading.state
    is_analysed = state.kind and reading.records
    earlier = state.model if reading.records.keys() - changes.keys() else None
    model = state.model if is_analysed or prior is None else model_columns(prior, earlier)
    return replace(state, structures=found | dict(state.structures), model=model)


def segmenting(
    source: Source,
    frame: int,
    record: Record,
    prior: Prior | None,
    other_size: bool = False,
    keep_size: bool = False,
    **options: Any,
) -> Steps[Segmentation]:
    """Segment from the record's prompt, or else from its outline, keeping its hand edits.

    With `other_size`, the result is the alternative that comes after the record's outline. With
    `keep_size`, it is the one nearest to that outline, which the user may have chosen.
    """
    prompt, outline = record.prompt, record.outline
    if outline is not None and not (outline.is_polygon or _is_split_by_strokes(record, outline)):
        shape = "has holes or several pieces" if outline.closed else f"is a {outline.kind}"
        raise InputError(
            f"This structure {shape}, and segmenting gives one closed border. "
            "Correct it by hand, clear it, or choose another structure."
        )
    if prompt is None and outline is not None:
        prompt = Prompt("contour", outline.contour)
    if prompt is None and (prior is None or prior.needs_prompt):
        raise InputError("Mark the structure on this frame first: click inside it, or draw a box.")
    yield Step("Outlining", 0.0)
    arguments = source.setting_at(() if prompt is None else prompt.points)
    arguments |= {} if prompt is None else {prompt.kind: prompt.points}
    arguments |= _hand_edits(record, source.frame_shape) | options
    result = yield from segment_steps(source.frames[frame], prior=prior, **arguments)
    if outline is not None and result.alternatives:
        if other_size or (keep_size and record.method == result.method):
            return _alternative(result, outline, after=int(other_size))
    elif other_size and prompt is not None and prompt.kind == "point":
        raise InputError("No other size is plausible here. Draw a box round what you mean.")
    elif other_size:
        raise InputError("Only a click has other sizes. Click inside the structure first.")
    return result


def _alternative(result: Segmentation, shown: Outline, after: int) -> Segmentation:
    """Of the result and its alternatives, that which comes `after` the nearest to `shown`."""
    sizes, mask = (result, *result.alternatives), shown.to_mask(result.mask.shape)
    now = np.argmin([np.count_nonzero(each.mask ^ mask) for each in sizes])
    return sizes[(now + after) % len(sizes)]


def _segmented(record: Record, result: Segmentation) -> Record:
    """The record with the result as its outline."""
    names = ("contour", "confidence", "doubtful", "method")
    found = {name: getattr(result, name) for name in names}
    return replace(record, **found, keyframe=True, lost=False, tracked_points=None)


def _refitting(
    source: Source, frame: int, record: Record, prior: Prior | None, change: dict[str, Any]
) -> Steps[Record]:
    """Refit around the record's hand edits. `change["contour"]` is the outline to start from."""
    yield Step("Refitting", 0.0)
    arguments = change | source.setting_at(change["contour"].vertices)
    arguments |= _hand_edits(record, source.frame_shape)
    return edits.reshaped(record, refit(source.frames[frame], prior=prior, **arguments))


def _is_split_by_strokes(record: Record, outline: Outline) -> bool:
    """Whether the holes and pieces come from paint alone, which segmenting keeps."""
    is_painted = bool(len(record.inside) or len(record.outside)) and record.method != "import"
    return outline.closed and is_painted and not outline.nearest_path(record.pins)[0].any()


def _hand_edits(record: Record, shape: Shape) -> dict[str, Any]:
    """The `pins`, `inside` and `outside` arguments of `segment` and `refit`."""
    edits = {"pins": record.pins}
    for side, pixels in (("inside", record.inside), ("outside", record.outside)):
        if len(pixels):
            edits[side] = np.zeros(shape, dtype=bool)
            edits[side][*pixels.T] = True
    return edits
