"""The pictures on a case's card of the review sheet."""

import base64
import io

from napari_usseg.batch.segmentation.cases import CORRECTED
from napari_usseg.batch.segmentation.outlining import (
    NEIGHBOUR,
    FrameOutline,
    ScanSegmenter,
    by_frame,
)
from napari_usseg.batch.segmentation.rows import ResultRow, reference_mask
from napari_usseg.geometry.outline import Outline
from napari_usseg.io.overlays import REFERENCE_LABEL, OverlayRenderer
from napari_usseg.io.scan import Scan

_PICTURE_PIXELS = 320


def card_pictures(
    outlined: list[FrameOutline],
    rows: list[ResultRow],
    segmenter: ScanSegmenter,
    reference: Scan | None,
) -> list[tuple[str, str]]:
    """Captions and base64 JPEGs of the least confident, the largest and the smallest outline.

    The first that was corrected by hand is shown too.
    """
    scan = segmenter.scan
    own = [number for number, each in enumerate(outlined) if each.method != NEIGHBOUR]
    areas = {n: rows[n].get("area_mm2") or rows[n].get("area_px2") or 0 for n in own}
    worst = min(own, key=lambda n: 1.0 if (value := outlined[n].confidence) is None else value)
    extremes = max(own, key=areas.__getitem__), min(own, key=areas.__getitem__)
    neighbours = by_frame([each for each in outlined if each.method == NEIGHBOUR])
    corrected = [number for number, each in enumerate(outlined) if each.method == CORRECTED]
    drawn: dict[int, dict[int, Outline]] = {}
    for number in sorted({worst, *extremes, *corrected[:1]}):
        each = outlined[number]
        drawn[number] = dict(neighbours.get(each.frame, {}))
        if reference and (mask := reference_mask(each, reference, segmenter.settings)).any():
            drawn[number][REFERENCE_LABEL] = Outline.from_mask(mask)
        if each.outline is not None:
            drawn[number][each.label] = each.outline
    shown = [outline for outlines in drawn.values() for outline in outlines.values()]
    renderer = OverlayRenderer(scan, outlined[0].frame, shown, outlined[0].spacing, _PICTURE_PIXELS)
    pictures = []
    for number, outlines in drawn.items():
        each, jpeg = outlined[number], io.BytesIO()
        renderer.draw(scan.frame(each.frame), outlines, each.doubtful).save(
            jpeg, "JPEG", quality=80
        )
        pictures.append((_caption(rows[number], scan), base64.b64encode(jpeg.getvalue()).decode()))
    return pictures


def _caption(row: ResultRow, scan: Scan) -> str:
    forms = {
        "frame": "frame {}" if scan.is_cine else "",
        "area_mm2": "{:.0f} mm²",
        "area_px2": "{:.0f} pixels",
        "ef_pct": "EF {:.0f}%",
        "dice": "Dice {:.3f}",
    }
    parts = [form.format(row[key]) for key, form in forms.items() if row.get(key) is not None]
    parts.append("corrected by hand" if row["method"] == CORRECTED else "")
    return ", ".join(filter(None, parts))
