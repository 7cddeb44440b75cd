"""A case's rows of the table: sizes, beats, and scores against a reference."""

from itertools import groupby
from typing import Any, TypeAlias

import numpy as np

from napari_usseg.base.checks import check_spacing
from napari_usseg.base.errors import InputError
from napari_usseg.base.types import Array
from napari_usseg.batch.arguments import frames_from_end
from napari_usseg.batch.segmentation.cases import CORRECTED, RunSettings
from napari_usseg.batch.segmentation.outlining import (
    KEYFRAME,
    NEIGHBOUR,
    FrameOutline,
    ScanSegmenter,
)
from napari_usseg.geometry.masks import dice
from napari_usseg.io.label_files import select_label
from napari_usseg.io.scan import Scan
from napari_usseg.io.tables import rounded
from napari_usseg.measure.tables import beat_rows, frame_rows

ResultRow: TypeAlias = dict[str, Any]


def case_rows(
    outlined: list[FrameOutline], segmenter: ScanSegmenter, reference: Scan | None
) -> list[ResultRow]:
    """A row for each outline, in the same order. Each structure's outlines must be adjacent."""
    structures = (list(group) for _, group in groupby(outlined, lambda each: each.label))
    rows = [row for structure in structures for row in _measured(structure, segmenter)]
    if reference is not None:
        for each, row in zip(outlined, rows, strict=True):
            row |= _scores(each, reference, segmenter)
    return list(map(rounded, rows))


def reference_mask(each: FrameOutline, reference: Scan, settings: RunSettings) -> Array:
    """The reference for one outline."""
    own = each.label if each.label != 1 else None
    return select_label(reference.frame(each.frame), own or settings.label)


def _measured(outlined: list[FrameOutline], segmenter: ScanSegmenter) -> list[ResultRow]:
    """The rows of one structure."""
    scan, prior, structure = segmenter.scan, segmenter.prior, segmenter.settings.structure
    name = segmenter.names.get(outlined[0].label)
    is_neighbour = segmenter.is_neighbour(outlined[0].label)
    if is_neighbour:
        structure = "other"
    elif structure == "auto":
        landmarks = any(each.prompt == "landmarks" for each in outlined)
        structure = "ventricle" if landmarks or (prior and prior.has_base_plane) else "other"
    present = [each for each in outlined if each.outline is not None]
    scales = dict.fromkeys(each.spacing for each in present)
    lost = {each.frame: each.lost for each in outlined if each.lost is not None}
    breaks = {each.frame: each.playback_break for each in outlined if each.playback_break}
    sizes = []
    for scale in scales:
        shapes = {
            each.frame: _mask(each, scan) if each.from_mask else each.outline
            for each in present
            if each.spacing == scale
        }
        sizes += frame_rows(
            shapes, scale, scan.frame_time, structure, lost=lost or None, breaks=breaks
        )
    by_frame = {size["frame"]: size for size in sizes}
    if len(scales) == 1 and len(outlined) == scan.frame_count > 1 and not is_neighbour:
        by_frame |= _with_beats(by_frame, beat_rows(sizes, _stated_beats(segmenter)))
    return [_description(each, name) | by_frame.get(each.frame, {}) for each in outlined]


def _description(each: FrameOutline, structure: str | None) -> ResultRow:
    """The columns that say which outline a row is of, and how it was made."""
    row_mm, col_mm = check_spacing(each.spacing) or (None, None)
    return {
        "frame": each.frame,
        "label": each.label,
        **({"structure": structure} if structure else {}),
        "prompt": each.prompt,
        "method": each.method,
        "confidence": each.confidence,
        **({} if each.lost is None else {"lost": each.lost}),
        "row_mm": row_mm,
        "col_mm": col_mm,
    }


def _with_beats(sizes: dict[int, ResultRow], beats: list[ResultRow]) -> dict[int, ResultRow]:
    """The row of each beat's first frame, with the beat's figures added."""
    rows = {}
    for beat in sorted(beats, key=lambda beat: not beat["problem"]):  # usable beats overwrite
        frame = beat["ed_frame" if "ed_frame" in beat else "widest_frame"]
        size = sizes[frame]
        clashes = size.keys() & beat.keys() - {"problem"}
        own = {f"beat_{key}" if key in clashes else key: value for key, value in beat.items()}
        rows[frame] = size | own | {"problem": beat["problem"] or size.get("problem")}
    return rows


def _stated_beats(segmenter: ScanSegmenter) -> list[list[int]] | None:
    """The beat of `--phases`, whose negative frames count from the end."""
    phases, count = segmenter.settings.phases, segmenter.scan.frame_count
    return None if phases is None else [frames_from_end(phases, count)]


def _scores(each: FrameOutline, labels: Scan, segmenter: ScanSegmenter) -> ResultRow:
    from napari_usseg.measure.agreement import compare

    reference = reference_mask(each, labels, segmenter.settings)
    was_given = each.method == KEYFRAME or each.prompt == "labels"
    may_be_unlabelled = not each.prompt and (
        labels.is_cine or each.method in (CORRECTED, NEIGHBOUR)
    )
    if was_given or (may_be_unlabelled and not reference.any()):
        return {}
    if not reference.any():
        raise InputError(f"Its label file does not hold the label on frame {each.frame}.")
    scores = compare(_mask(each, labels), reference, each.spacing)
    if each.blind is not None:
        scores["blind_dice"] = dice(each.blind.to_mask(labels.frame_shape), reference)
    return scores


def _mask(each: FrameOutline, scan: Scan) -> Array:
    if each.outline is None:
        return np.zeros(scan.frame_shape, dtype=bool)
    return each.outline.to_mask(scan.frame_shape)
