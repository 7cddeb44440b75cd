"""What a worker does with one case: outline it or read it back, measure it, draw it, save it."""

from dataclasses import dataclass
from functools import partial

from napari_usseg.base.checks import check_spacing
from napari_usseg.base.types import Array
from napari_usseg.batch.priors import cached_prior
from napari_usseg.batch.runs.cohort import CaseReport
from napari_usseg.batch.runs.store import OutputFolder, SavedCase, Writer
from napari_usseg.batch.segmentation.cards import card_pictures
from napari_usseg.batch.segmentation.cases import CORRECTED, Case, CaseResult, RunSettings
from napari_usseg.batch.segmentation.corrections import follow_mask, read_saved_mask, restore
from napari_usseg.batch.segmentation.outlining import FrameOutline, ScanSegmenter, by_frame
from napari_usseg.batch.segmentation.rows import ResultRow, case_rows
from napari_usseg.io.contours import write_contours
from napari_usseg.io.label_files import read_pair
from napari_usseg.io.masks import paint, write_mask
from napari_usseg.io.reading import read


@dataclass(frozen=True)
class _Reusable:
    """An earlier run's outlines, and its mask if a user may have changed that."""

    outlined: list[FrameOutline] | None = None
    edited_mask: Array | None = None


def update_case(case: Case, settings: RunSettings, folder: OutputFolder) -> CaseReport:
    """Bring the case's mask, outlines, rows and pictures up to date."""
    origin, saved = folder.origin(case), folder.saved(case)
    scan, labels = read_pair(case.path, case.labels) if case.labels else (read(case.path), None)
    segmenter = ScanSegmenter(scan, settings, cached_prior(settings.prior, settings.prior_digest))
    mask_name = case.mask_name(settings.mask_format, scan.is_cine)
    reusable = _reusable(case, mask_name, saved, segmenter, folder) if saved else _Reusable()
    outlined = reusable.outlined or segmenter.outline(case.prompts, labels)
    if reusable.edited_mask is not None:
        outlined = follow_mask(outlined, reusable.edited_mask, mask_name, case.prompts, segmenter)

    reference = labels if settings.command == "evaluate" else None
    rows = case_rows(outlined, segmenter, reference)
    confidences = [each.confidence for each in outlined if each.confidence is not None]
    pictures = card_pictures(outlined, rows, segmenter, reference)
    result = CaseResult(rows, pictures, min(confidences, default=None))

    is_input = segmenter.scores_a_mask(case.prompts[0])
    writers = {} if is_input else _writers(case, mask_name, outlined, segmenter)
    kept: dict[str, str] = {}
    corrected: dict[str, str] = {}
    if saved and (reusable.outlined or reusable.edited_mask is not None):
        by_hand = _has_corrections(rows)
        (corrected if by_hand else kept)[mask_name] = saved.digests[mask_name]
        if reusable.outlined:
            origin.release = saved.origin.release
            _carry_over_baseline(saved.result["rows"], rows)
            if not by_hand and _scales(rows) == _scales(saved.result["rows"]):
                kept[case.outlines_name] = saved.digests[case.outlines_name]
    writers = {name: write for name, write in writers.items() if name not in kept | corrected}
    remarks = folder.save(case, origin, vars(result), writers, kept, corrected)
    return CaseReport(reused=reusable.outlined is not None, remarks=tuple(remarks))


def _reusable(
    case: Case, mask_name: str, saved: SavedCase, segmenter: ScanSegmenter, folder: OutputFolder
) -> _Reusable:
    intact, edited = mask_name in saved.intact, mask_name in saved.edited
    mask = read_saved_mask(folder.path / mask_name, segmenter.scan) if intact or edited else None
    if mask is None or (not edited and mask.shape != segmenter.scan.shape):
        return _Reusable()
    rows, outlined = saved.result["rows"], None
    if case.outlines_name in saved.intact:
        outlined = restore(folder.path / case.outlines_name, rows, case.prompts, segmenter)
    if outlined is None and intact and not _has_corrections(rows):
        return _Reusable()
    return _Reusable(outlined, mask if edited else None)


def _writers(
    case: Case, mask_name: str, outlined: list[FrameOutline], segmenter: ScanSegmenter
) -> dict[str, Writer]:
    """The writers of the case's mask and outlines, by their path in the output folder."""
    scan, outlines = segmenter.scan, by_frame(outlined)
    if not outlines:  # all were erased by hand
        return {}
    spacings = {(each.frame, each.label): check_spacing(each.spacing) for each in outlined}
    scales = set(spacings.values())
    return {
        mask_name: partial(
            write_mask,
            labels=paint(outlines, scan.shape),
            like=scan,
            spacing=scales.pop() if len(scales) == 1 else None,
        ),
        case.outlines_name: partial(write_contours, outlines=outlines, spacing=spacings),
    }


def _has_corrections(rows: list[ResultRow]) -> bool:
    return any(row["method"] == CORRECTED for row in rows)


def _scales(rows: list[ResultRow]) -> list[tuple[float | None, float | None]]:
    return [(row["row_mm"], row["col_mm"]) for row in rows]


def _carry_over_baseline(old: list[ResultRow], new: list[ResultRow]) -> None:
    """Copy the blind scores to the new rows, since the blind outlines are not saved."""
    blind = {(row["frame"], row["label"]): row.get("blind_dice") for row in old}
    for row in new:
        if (score := blind.get((row["frame"], row["label"]))) is not None:
            row["blind_dice"] = score
