"""Write an annotation's masks, contours and overlays."""

from pathlib import Path
from typing import Any, Literal, TypeAlias

from napari_usseg.annotation.model import Annotation
from napari_usseg.annotation.painting import draw_labels
from napari_usseg.base.steps import Step, Steps
from napari_usseg.base.types import Array
from napari_usseg.io.contours import write_contours
from napari_usseg.io.frames import Frames
from napari_usseg.io.masks import write_mask
from napari_usseg.io.overlays import overlay_steps

ExportKind: TypeAlias = Literal["masks", "contours", "overlay"]


def export_steps(annotation: Annotation, kind: ExportKind, path: Path) -> Steps[None]:
    """Export the annotation as it is now. A still overlay shows its current frame."""
    annotation.about_to_read.emit()
    annotation.finish_spreading()
    study, source, frame = annotation.snapshot(), annotation.source, annotation.frame
    spacing = source.spacing or source.aspect
    calibration: dict[str, Any] = {"spacing": spacing, "frame_time": source.frame_time}
    records = annotation.copy()
    colours = {label: structure.colour for label, structure in annotation.structures.items()}

    def labels(index: int) -> Array:
        return draw_labels(records.on_frame(index), source.frame_shape)

    def steps() -> Steps[None]:
        yield Step("Writing", 0.0)
        scan = source.as_scan()
        if kind == "contours":
            write_contours(path, study.outlines(), scan, spacing=source.spacing)
        elif kind == "overlay":
            yield from overlay_steps(
                path, scan, study.outlines(), frame=frame, colours=colours, **calibration
            )
        else:
            masks = Frames(labels, scan.frame_count, labels(0)) if scan.is_cine else labels(0)
            write_mask(path, masks, scan, **calibration)

    return steps()
