"""Read a case's saved outlines again, and make them follow a mask that was corrected by hand."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from napari_usseg.base.errors import InputError
from napari_usseg.base.types import Array
from napari_usseg.batch.segmentation.cases import CORRECTED
from napari_usseg.batch.segmentation.outlining import (
    KEYFRAME,
    FrameOutline,
    ScanSegmenter,
    by_frame,
)
from napari_usseg.batch.tables.prompts import CasePrompt
from napari_usseg.geometry.outline import Outline
from napari_usseg.io import limits
from napari_usseg.io.contours import read_contours
from napari_usseg.io.label_files import aligned
from napari_usseg.io.masks import as_outline, paint
from napari_usseg.io.reading import read
from napari_usseg.io.scan import Scan

_WHITE = 255


def read_saved_mask(path: Path, scan: Scan) -> Array | None:
    """The pixels of a mask in the output folder, or None if the file is missing or damaged."""
    try:
        with limits.decoding(path):
            if path.suffix == ".png":
                with Image.open(path) as picture:
                    picture.verify()  # decoding alone does not check the pixels' checksums
            return np.asarray(aligned(read(path), scan).pixels)
    except InputError:
        return None


def restore(
    path: Path,
    rows: list[dict[str, Any]],
    prompts: tuple[CasePrompt, ...],
    segmenter: ScanSegmenter,
) -> list[FrameOutline] | None:
    """The outlines saved at `path` with their `rows`, or None if the file does not hold them."""
    try:
        outlines = read_contours(path)
    except InputError:
        return None
    restored = []
    for row in rows:
        frame, label, corrected = row["frame"], row["label"], row["method"] == CORRECTED
        saved = outlines.get(frame, {}).get(label)
        outline = None if saved is None else as_outline(saved)
        if outline is None and not corrected:
            return None
        spacing = segmenter.spacing(_prompt_for(prompts, frame, label), outline)
        known = row["prompt"], row["method"], row["confidence"]
        restored.append(
            FrameOutline(
                frame,
                label,
                outline,
                spacing,
                *known,
                lost=row.get("lost"),
                from_mask=corrected,
                playback_break=row.get("break"),
            )
        )
    # A track has one scale, that of its first keyframe.
    scales = {each.label: each.spacing for each in restored[::-1] if each.method == KEYFRAME}
    return [replace(each, spacing=scales.get(each.label, each.spacing)) for each in restored]


def follow_mask(
    outlined: list[FrameOutline],
    mask: Array,
    name: str,
    prompts: tuple[CasePrompt, ...],
    segmenter: ScanSegmenter,
) -> list[FrameOutline]:
    """The outlines, with each one that differs from the mask traced from it anew.

    A structure that was painted in is added, and one that was erased loses its outline.
    """
    shape = segmenter.scan.frame_shape
    labels = list(dict.fromkeys(each.label for each in outlined))
    frames = _as_labels(mask, labels, name, segmenter.scan).reshape(-1, *shape)
    result, outlines = {(each.label, each.frame): each for each in outlined}, by_frame(outlined)
    for frame, now in enumerate(frames):
        own = outlines.get(frame, {})
        before = np.asarray(paint({0: own}, shape))
        changed = now != before
        for label in map(int, np.setdiff1d(np.union1d(now[changed], before[changed]), [0])):
            was = own[label].to_mask(shape) if label in own else np.zeros(shape, dtype=bool)
            # Where another structure is drawn over this one, the mask cannot show both.
            hidden = was & (before != label) & (now != 0)
            if np.array_equal(pixels := (now == label) | hidden, was):
                continue
            outline = Outline.from_mask(pixels) if pixels.any() else None
            if (old := result.get((label, frame))) is None:
                spacing = segmenter.spacing(_prompt_for(prompts, frame, label), outline)
                old = FrameOutline(frame, label, None, spacing)
            result[label, frame] = replace(
                old,
                outline=outline,
                method=CORRECTED,
                confidence=None,
                doubtful=None,
                lost=None if old.lost is None else outline is None,
                from_mask=True,
            )
    labels += sorted({label for label, _ in result}.difference(labels))
    return [result[key] for key in sorted(result, key=lambda key: (labels.index(key[0]), key[1]))]


def _as_labels(mask: Array, labels: list[int], name: str, scan: Scan) -> Array:
    """The mask as label numbers. With one structure, white stands for it, as editors save it."""
    remedy = "or delete it to have the scan outlined again."
    if mask.shape == (*scan.shape, 3):
        raise InputError(f"The corrected {name} is in colour; save it as label numbers, {remedy}")
    if mask.shape != scan.shape:
        raise InputError(
            f"The corrected {name} has shape {mask.shape}, but the scan has {scan.shape}; "
            f"save it at the scan's size, {remedy}"
        )
    values = set(np.unique(mask).tolist())
    if len(labels) == 1 and values <= {0, labels[0], _WHITE}:
        return np.where(mask > 0, labels[0], 0)
    new = values.difference([0, *labels])
    if any(not 0 < value <= limits.FEW_VALUES or value % 1 for value in new):
        raise InputError(
            f"The corrected {name} holds the value {max(new, key=abs):g}, which is none of its "
            f"labels; paint with hard edges and the values {', '.join(map(str, labels))}, {remedy}"
        )
    return mask


def _prompt_for(prompts: tuple[CasePrompt, ...], frame: int, label: int) -> CasePrompt:
    """The prompt that gives a structure its scale: that of its label and frame, if any."""
    return min(prompts, key=lambda prompt: (prompt.label != label, prompt.frame != frame))
