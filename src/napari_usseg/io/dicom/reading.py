"""A DICOM file as a `Scan`: its frames, scale and times."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pydicom
from pydicom.datadict import tag_for_keyword

from napari_usseg.base.types import PixelAspect, Spacing
from napari_usseg.io.calibration import pixel_aspect, plausible_frame_time, plausible_spacing
from napari_usseg.io.dicom.enhanced import tissue_frames
from napari_usseg.io.dicom.header import numbers, read_header
from napari_usseg.io.dicom.pixels import PixelData
from napari_usseg.io.dicom.regions import read_regions
from napari_usseg.io.frames import still_or_cine
from napari_usseg.io.scan import Grid, Scan, ScreenRegion

# The last two are measured on a detector or a film, not in the patient, so they give only a shape.
_SHAPES = ("PixelAspectRatio", "PixelSpacing", "ImagerPixelSpacing", "NominalScannedPixelSpacing")
_GROUPS = ("PerFrameFunctionalGroupsSequence", "SharedFunctionalGroupsSequence")


def read_dicom(path: Path) -> Scan:
    """Open a DICOM file; a cine's frames are decoded on demand."""
    header = read_header(path)
    stored = PixelData(path, header)
    is_enhanced = any(keyword in header for keyword in _GROUPS)
    frames = tissue_frames(path.name, header, stored.count) if is_enhanced else []
    order = [frame.index for frame in frames] or list(range(stored.count))
    if len(order) > 1:
        stored.frame(order[-1])  # damage at the end is better found now
    panes, traces = read_regions(header)
    stated = {frame.spacing for frame in frames} - {()} or {tuple(numbers(header, "PixelSpacing"))}
    size = stated.pop() if len(stated) == 1 else ()
    spacing = _spacing(header, panes, size)
    scan = Scan(
        still_or_cine(lambda index: stored.frame(order[index]), len(order)),
        rgb=stored.rgb,
        spacing=spacing,
        panes=panes,
        traces=traces,
        grid=_grid(header, len(order), spacing),
        aspect=None if spacing else _aspect(header, panes),
    )
    if frames and all(frame.seconds for frame in frames):
        return scan.with_times([frame.seconds[0] for frame in frames])
    is_one_plane = len({frame.plane for frame in frames}) < 2
    return _timed(scan, header) if scan.is_cine and is_one_plane else scan


def _spacing(
    header: pydicom.Dataset, panes: tuple[ScreenRegion, ...], stated: tuple[float, ...]
) -> Spacing | None:
    """The scale that all panes share, or in a file without regions the `stated` Pixel Spacing."""
    if not header.get("SequenceOfUltrasoundRegions"):
        return plausible_spacing(*stated) if len(stated) == 2 else None
    scales = np.array([pane.spacing or (np.nan, np.nan) for pane in panes])
    return panes[0].spacing if panes and np.allclose(scales, scales[0], 1e-4, 0) else None


def _aspect(header: pydicom.Dataset, panes: tuple[ScreenRegion, ...]) -> PixelAspect | None:
    """The first pixel shape that the file states. Each element is (height, width)."""
    sizes = [pane.spacing for pane in panes if pane.spacing]
    sizes += [(s[0], s[1]) for key in _SHAPES if len(s := numbers(header, key)) == 2 and s.all()]
    return pixel_aspect(*sizes[0]) if sizes else None


def _grid(header: pydicom.Dataset, count: int, spacing: Spacing | None) -> Grid | None:
    """Where a file from a tracked probe or a reslicing tool places its pixels in the patient."""
    origin = numbers(header, "ImagePositionPatient")
    axes = numbers(header, "ImageOrientationPatient")
    if spacing is None or len(origin) != 3 or len(axes) != 6:
        return None
    direction = np.column_stack([axes[:3], axes[3:], np.cross(axes[:3], axes[3:])])
    if not np.isclose(np.linalg.det(direction), 1, atol=0.01):
        return None
    size = header.Columns, header.Rows, count
    return Grid(size, (*spacing[::-1], 1.0), tuple(origin), tuple(direction.ravel()))


def _timed(scan: Scan, header: pydicom.Dataset) -> Scan:
    """The cine with the times of the element that Frame Increment Pointer names (C.7.6.5)."""
    step, vector = numbers(header, "FrameTime") / 1000, numbers(header, "FrameTimeVector") / 1000
    names_step = tag_for_keyword("FrameTime") in numbers(header, "FrameIncrementPointer")
    if vector.any() and not (names_step and step.any()):
        # Each entry is the time since the frame before. Some writers leave out the first, a zero.
        steps = vector[1:] if vector[0] == 0 or len(vector) == scan.frame_count else vector
        if np.ptp(steps) > 0:
            return scan.with_times(np.cumsum([0, *steps]))
        step = steps
    if not step.any() and (rate := numbers(header, "CineRate")).any():
        step = 1 / rate
    return replace(scan, frame_time=plausible_frame_time(step[0])) if step.any() else scan
