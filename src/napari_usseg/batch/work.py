"""What a worker does with one case: outline it, measure it, draw it and save it."""

import base64
import io
from collections import defaultdict
from collections.abc import Callable
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from napari_usseg.base.errors import InputError
from napari_usseg.base.types import Array
from napari_usseg.batch.cases import Case, Settings, open_prior
from napari_usseg.batch.outlining import Finding, Outliner
from napari_usseg.batch.store import Result, Store, prior_digest
from napari_usseg.geometry.masks import dice, rasterise, trace
from napari_usseg.io import names
from napari_usseg.io.contours import write_contours
from napari_usseg.io.labelled import holds_labels, read_pair, select_label
from napari_usseg.io.masks import paint, write_mask
from napari_usseg.io.overlays import REFERENCE_LABEL, OverlayRenderer
from napari_usseg.io.reading import read
from napari_usseg.io.scan import Scan
from napari_usseg.measure.tables import beat_rows, frame_rows
from napari_usseg.prior.model import Prior

_PICTURE_PIXELS = 320

Row = dict[str, Any]


def do_case(case: Case, store: Store) -> None:
    """Make and save the case's mask, outlines, rows and pictures."""
    settings, origin = store.settings, store.origin(case)
    scan, labels = read_pair(case.path, case.labels) if case.labels else (read(case.path), None)
    outliner = Outliner(scan, settings, _prior(settings))
    structures = _outline(case, outliner, labels)
    findings = [finding for structure in structures for finding in structure]
    rows = [row for structure in structures for row in _measure(structure, outliner)]
    reference = labels if settings.command == "evaluate" else None
    if reference is not None:
        for finding, row in zip(findings, rows, strict=True):
            row |= _scores(finding, reference, outliner)
    confidences = [finding.confidence for finding in findings if finding.confidence is not None]
    result = Result(
        [{column: _rounded(value) for column, value in row.items()} for row in rows],
        _pictures(findings, rows, outliner, reference),
        min(confidences, default=None),
    )
    made = [finding for finding in findings if finding.mask is None]
    store.save(case, origin, result, _writers(case, made, outliner) if made else {})


def _writers(
    case: Case, findings: list[Finding], outliner: Outliner
) -> dict[str, Callable[[Path], None]]:
    """What writes the case's mask and outlines, by their path in the output folder."""
    scan, spacings = outliner.scan, {}
    outlines: dict[int, dict[int, Array]] = defaultdict(dict)
    for finding in findings:
        mark = finding.mark
        outlines[mark.frame][mark.label] = finding.contour
        spacings[mark.frame, mark.label] = outliner.spacing(mark, finding.contour)
    scales = set(spacings.values())
    return {
        f"masks/{case.name}{_mask_suffix(case.path, outliner.settings)}": partial(
            write_mask,
            labels=paint(outlines, scan.shape),
            like=scan,
            spacing=scales.pop() if len(scales) == 1 else None,
        ),
        f"outlines/{case.name}.csv": partial(write_contours, outlines=outlines, spacing=spacings),
    }


@lru_cache(maxsize=1)
def _prior(settings: Settings) -> Prior | None:
    if prior_digest(settings.prior) != settings.prior_digest:
        raise InputError("The prior has changed since the run began.")
    return None if settings.prior is None else open_prior(settings.prior)


def _outline(case: Case, outliner: Outliner, labels: Scan | None) -> list[list[Finding]]:
    """The findings of each structure, in order of frame."""
    scan, command, first = outliner.scan, outliner.settings.command, case.marks[0]
    if command == "evaluate" and first.kind == "none" and holds_labels(scan):
        return [outliner.given(first)]
    if labels is not None and first.kind == "none" and (command == "track" or scan.is_cine):
        starts = outliner.labelled(labels, first)
        return [outliner.tracked(list(starts) if command == "track" else [next(starts)])]
    structures = defaultdict(list)
    for mark in case.marks:
        structures[mark.label].append(outliner.segmented(mark))
    return [outliner.tracked(each) if command == "track" else each for each in structures.values()]


def _measure(findings: list[Finding], outliner: Outliner) -> list[Row]:
    """A row for each finding of one structure. A beat's figures stand in its first frame's row."""
    structure = outliner.settings.structure
    if structure == "auto":
        landmarks = any(finding.mark.kind == "landmarks" for finding in findings)
        structure = (
            "ventricle"
            if landmarks or (outliner.prior and outliner.prior.has_base_plane)
            else "other"
        )
    spacings = [outliner.spacing(finding.mark, finding.contour) for finding in findings]
    scales = dict.fromkeys(spacings)
    sizes = []
    for scale in scales:
        outlines = {
            finding.mark.frame: finding.contour if finding.mask is None else finding.mask
            for finding, spacing in zip(findings, spacings, strict=True)
            if spacing == scale
        }
        sizes += frame_rows(outlines, scale, outliner.scan.frame_time, structure)
    measured = {size["frame"]: size for size in sizes}
    whole_cine = len(scales) == 1 and len(sizes) == outliner.scan.frame_count > 1
    for beat in beat_rows(sizes) if whole_cine else ():
        frame = beat.get("ed_frame", beat.get("widest_frame", 0))
        row = measured[frame]
        measured[frame] = row | {f"beat_{k}" if k in row else k: value for k, value in beat.items()}
    return [
        {
            "frame": finding.mark.frame,
            "label": finding.mark.label,
            "prompt": finding.mark.kind,
            "method": finding.method,
            "confidence": finding.confidence,
            **({} if finding.lost is None else {"lost": finding.lost}),
            **dict(zip(("row_mm", "col_mm"), spacing or (None, None), strict=True)),
            **measured.get(finding.mark.frame, {}),
        }
        for finding, spacing in zip(findings, spacings, strict=True)
    ]


def _reference(finding: Finding, labels: Scan, settings: Settings) -> Array:
    own = finding.mark.label if finding.mark.label != 1 else None
    return select_label(labels.frame(finding.mark.frame), own or settings.label)


def _scores(finding: Finding, labels: Scan, outliner: Outliner) -> Row:
    from napari_usseg.measure.agreement import compare

    reference = _reference(finding, labels, outliner.settings)
    if finding.method == "keyframe" or (
        labels.is_cine and not finding.mark.kind and not reference.any()
    ):
        return {}  # the frame was given, or nobody labelled it
    if not reference.any():
        raise InputError(f"Its label file does not hold the label on frame {finding.mark.frame}.")
    shape = outliner.scan.frame_shape
    mask = rasterise(finding.contour, shape) if finding.mask is None else finding.mask
    scores = compare(mask, reference, outliner.spacing(finding.mark, finding.contour))
    if finding.blind is not None:
        scores["blind_dice"] = dice(rasterise(finding.blind, shape), reference)
    return scores


def _pictures(
    findings: list[Finding], rows: list[Row], outliner: Outliner, labels: Scan | None
) -> list[tuple[str, str]]:
    """Overlays of the least confident finding, and of a cine's largest and smallest outline."""
    scan, numbers = outliner.scan, range(len(findings))
    areas = [row.get("area_mm2") or row.get("area_px2", 0) for row in rows]
    worst = min(numbers, key=lambda n: findings[n].confidence or 0)
    chosen = sorted({worst, int(np.argmax(areas)), int(np.argmin(areas))})
    spacing = outliner.spacing(findings[0].mark, findings[0].contour)
    drawn = (findings[number].contour for number in chosen)
    canvas = OverlayRenderer(scan, findings[0].mark.frame, drawn, spacing, _PICTURE_PIXELS)
    pictures = []
    for finding, row in ((findings[n], rows[n]) for n in chosen):
        contours = {}
        if labels and (reference := _reference(finding, labels, outliner.settings)).any():
            contours[REFERENCE_LABEL] = trace(reference)
        if len(finding.contour):
            contours[finding.mark.label] = finding.contour
        picture = canvas.draw(scan.frame(row["frame"]), contours, finding.doubtful)
        jpeg = io.BytesIO()
        picture.save(jpeg, "JPEG", quality=80)
        pictures.append((_caption(row, scan), base64.b64encode(jpeg.getvalue()).decode()))
    return pictures


def _caption(row: Row, scan: Scan) -> str:
    forms = {
        "frame": "frame {}" if scan.is_cine else "",
        "area_mm2": "{:.0f} mm²",
        "area_px2": "{:.0f} pixels",
        "ef_pct": "EF {:.0f}%",
        "dice": "Dice {:.3f}",
    }
    known = (key for key, form in forms.items() if form and row.get(key) is not None)
    return ", ".join(forms[key].format(row[key]) for key in known)


def _mask_suffix(source: Path, settings: Settings) -> str:
    if settings.mask_format == "auto" and names.suffix_of(source) in names.PICTURE_SUFFIXES:
        return ".png"
    return ".tif" if settings.mask_format == "tiff" else ".nii.gz"


def _rounded(value: Any) -> Any:
    """Six digits are more than any scanner resolves, and the same on every processor."""
    if isinstance(value, float | np.floating):
        return float(f"{value:.6g}") if np.isfinite(value) else None
    return value
