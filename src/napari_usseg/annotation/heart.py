"""A heart analysis as records: keyframes are its corrections, and all other frames follow."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np

from napari_usseg.annotation.records import DECIMALS, Key, RecordStore
from napari_usseg.annotation.source import Source
from napari_usseg.annotation.state import ReadingState
from napari_usseg.base.errors import InputError
from napari_usseg.base.types import Array
from napari_usseg.geometry.bending import bell
from napari_usseg.geometry.contours import anticlockwise, arc_positions, nearest_on, untangle
from napari_usseg.geometry.outline import Outline
from napari_usseg.geometry.prompt import Prompt
from napari_usseg.io.record import Record
from napari_usseg.prior.model import Prior
from napari_usseg.workflow.editing import editable
from napari_usseg.workflow.heart.analysis import HeartAnalysis
from napari_usseg.workflow.heart.corrections import Corrections

METHOD = "heart"

# Set by hand.
_ON_OUTLINE = 2.0  # pixels, within which a stated hinge still belongs to the outline
_HINGE_REACH = 0.2  # of the wall's length, over which it follows a hinge, unless a pin holds it
_LEAST_REACH = 0.03  # a pin as near as this belongs to the hinge
_SAME = 1e-6  # pixels
_CACHED = 3  # analyses: before and after a correction, and the uncorrected reading's


def keyframes_of(records: Mapping[Key, Record], prior: Prior) -> dict[int, dict[str, Outline]]:
    """The `keyframes` argument of `analyse_heart`."""
    names = {value: name for name, value in prior.structures.items()}
    keyframes: dict[int, dict[str, Outline]] = {}
    for (label, frame), record in records.items():
        if record.keyframe and record.outline is not None and label in names:
            keyframes.setdefault(frame, {})[names[label]] = record.outline
    return keyframes


def corrected_heart(
    state: ReadingState, records: Mapping[Key, Record], source: Source
) -> HeartAnalysis:
    """The stored analysis with the keyframes among `records` as its corrections.

    No frame is read, and the same arguments give the same object.
    """
    assert state.heart is not None
    given = {key: record for key, record in records.items() if record.keyframe}
    arguments = frozenset(given.items()), source, state.phases, state.view
    analyses = state.heart.analyses
    analysis = analyses.pop(arguments, None) or _corrected(state, given, source)
    for oldest in list(analyses)[: 1 - _CACHED]:
        analyses.pop(oldest, None)
    analyses[arguments] = analysis
    return analysis


def heart_records(analysis: HeartAnalysis, frames: Iterable[int]) -> dict[Key, Record]:
    """The analysis' outlines on these frames."""
    records, labels = {}, analysis.prior.structures
    for frame in frames if analysis.evidence.is_heart else ():
        confidence, lost = float(analysis.confidence[frame]), bool(analysis.lost[frame])
        for name, contour in analysis.contours_at(frame).items():
            outline = Outline("region", (contour.round(DECIMALS),))
            record = Record(outline, confidence=confidence, lost=lost, method=METHOD)
            records[Key(labels[name], frame)] = record
    return records


def spread_corrections(
    store: RecordStore, source: Source, replaced: Mapping[Key, Record], is_new: bool
) -> dict[Key, Record]:
    """The records, other than keyframes, that change now that the store's replace `replaced`.

    If the analysis `is_new`, the records hold its outlines without any correction.
    """
    analysis = corrected_heart(store.state, store.records, source)
    moved = np.ones(source.frame_count, dtype=bool)
    with suppress(InputError):  # an earlier keyframe was no cavity, so nothing followed it
        before = corrected_heart(
            store.state, {} if is_new else {**store.records, **replaced}, source
        )
        moved = (analysis.contours != before.contours).any(axis=(1, 2, 3))
        moved |= (analysis.lost != before.lost) | (analysis.confidence != before.confidence)
    moved[[key.frame for key in replaced if not is_new or key not in store.records]] = True
    found = heart_records(analysis, np.flatnonzero(moved).tolist())
    return {key: each for key, each in found.items() if not _is_given(store[key])}


def with_hinge_moved(record: Record, hinges: Array, which: int, end: Array) -> Record:
    """A cavity's record with one of its (2, 2) `hinges` at `end`, and a straight base."""
    assert record.outline is not None
    contour = record.outline.contour
    along, length = arc_positions(contour)
    (first, last), _ = arc_positions(contour, nearest_on(contour, hinges)[1])
    way = 1 if (last - first) % length > length / 2 else -1
    along, span = way * (along - first) % length, way * (last - first) % length
    order = np.argsort(along)
    order = order[(along[order] > _ON_OUTLINE / 4) & (along[order] < span - _ON_OUTLINE / 4)]
    wall = np.vstack([hinges[:1], contour[order], hinges[1:]])
    apart = np.abs(np.r_[0, along[order] / span, 1] - which)
    pinned = np.interp(nearest_on(wall, record.pins, False)[1], np.arange(len(wall)), apart)
    reach = pinned[pinned > _LEAST_REACH].min(initial=_HINGE_REACH)
    wall += bell(apart / reach)[:, None] * (end - hinges[which])
    wall[-which] = end
    pins = np.vstack([record.pins[nearest_on(wall, record.pins)[0] < _SAME], wall[[0, -1]]])
    pins = np.unique(pins, axis=0)
    outline = editable(Outline.region(anticlockwise(untangle(wall))), pins)
    apex = wall[np.hypot(*(wall - wall[[0, -1]].mean(axis=0)).T).argmax()]
    prompt = Prompt("landmarks", np.array([apex, wall[0], wall[-1]]))
    return Record(outline, prompt, pins, record.inside, record.outside, keyframe=True)


def _corrected(state: ReadingState, records: Mapping[Key, Record], source: Source) -> HeartAnalysis:
    assert state.heart is not None
    evidence = state.heart.evidence
    prior, cavity = evidence.prior, evidence.prior.value
    keyframes = keyframes_of(records, prior)
    stated = {frame: _stated_hinges(records.get(Key(cavity, frame))) for frame in keyframes}
    corrections = replace(
        Corrections.checked(keyframes, None, evidence.cine, prior),
        hinges={frame: hinges for frame, hinges in stated.items() if hinges is not None},
    )
    spacing = source.scale_at(evidence.seen.field.pixels(evidence.sets[0, 0]))
    phases = state.phases or None
    return HeartAnalysis(evidence, corrections, spacing, source.frame_time, phases, state.view)


def _is_given(record: Record) -> bool:
    return record.keyframe and record.outline is not None


def _stated_hinges(record: Record | None) -> Array | None:
    """The hinges of a record's three landmarks, if its outline still passes through them."""
    if record is None or record.outline is None or record.prompt is None:
        return None
    hinges = record.prompt.points[1:]
    if record.prompt.kind != "landmarks":
        return None
    return hinges if record.outline.nearest_path(hinges)[1].max() < _ON_OUTLINE else None
