"""Pictures and movies of outlines on their scan, without the text around the sector."""

import io
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from napari_usseg.base.checks import check_spacing
from napari_usseg.base.errors import InputError
from napari_usseg.base.files import PathLike, atomic_path
from napari_usseg.base.steps import Step, Steps, finish
from napari_usseg.base.types import Array, Spacing
from napari_usseg.geometry.contours import following
from napari_usseg.geometry.masks import bounds, rasterise
from napari_usseg.geometry.outline import Outline
from napari_usseg.image.sector import find_sector
from napari_usseg.io.burned_in_text import find_lettering
from napari_usseg.io.masks import Outlines, as_outline
from napari_usseg.io.scan import Scan

OVERLAY_SUFFIXES = (".png", ".jpg", ".jpeg", ".mp4")
REFERENCE_LABEL = 0
"""An outline under this label is drawn in the reference's colour."""
_REFERENCE_COLOUR, _DOUBT_COLOUR = "#ffffff", "#ff3b30"
_COLOURS = ("#ffd60a", "#32d7ff", "#ff6ee6", "#5cf078", "#ff9f0a", "#a78bfa")
_DEFAULT_FRAME_TIME = 1 / 25


class OverlayRenderer:
    """Draws frames of one scan alike: cropped to the sector, black around it, in square pixels.

    Parameters
    ----------
    scan : Scan
    frame : int
        The frame that sets the sector and the grey range.
    contours : iterable of (n, 2) arrays
        All that will be drawn; the crop leaves room for them.
    spacing : (row_mm, col_mm), optional
    longest : int, optional
        The most pixels along the picture's longer side.
    """

    def __init__(
        self,
        scan: Scan,
        frame: int,
        contours: Iterable[Outline | Array],
        spacing: Spacing | None = None,
        longest: int | None = None,
    ) -> None:
        pixels = scan.frame(frame)
        shown = np.zeros(scan.frame_shape, dtype=bool)
        # Each pane has a sector of its own; one round two panes would take in the text between.
        for valid in map(scan.mask_of, scan.panes) if scan.panes else [None]:
            sector = rasterise(find_sector(pixels, valid), scan.frame_shape)
            shown |= sector if valid is None else sector & valid
        kept = shown.copy() if shown.any() else ~shown
        for contour in (as_outline(each).vertices for each in contours):
            kept[*np.clip(np.rint(contour), 0, np.subtract(kept.shape, 1)).astype(int).T] = True
        self._crop = bounds(kept)
        self._range = None
        if pixels.dtype != np.uint8:
            values = pixels[shown].astype(np.float32)
            values = values[np.isfinite(values)]
            self._range = (values.min(), np.ptp(values) or 1.0) if values.size else (0.0, 1.0)
        self._shown = (shown & ~find_lettering(self._levels(pixels)))[self._crop]
        size = np.array(spacing or scan.spacing or (1.0, 1.0))
        sides = self._shown.shape * size / size.min()
        sides *= min(1.0, (longest or np.inf) / sides.max())
        self._sides = np.maximum(np.rint(sides / 2).astype(int), 1) * 2  # as movies need

    def draw(
        self, pixels: Array, contours: Mapping[int, Outline | Array], doubtful: Array | None = None
    ) -> Image.Image:
        """One frame with its contours; `doubtful` marks vertices of the last one in red."""
        pixels = self._levels(pixels[self._crop])
        pixels = pixels * (self._shown if pixels.ndim == 2 else self._shown[..., None])
        size = int(self._sides[1]), int(self._sides[0])
        picture = Image.fromarray(pixels).resize(size, Image.Resampling.BILINEAR).convert("RGB")
        pen, width = ImageDraw.Draw(picture), max(2, max(size) // 400)
        corner = np.array([part.start for part in self._crop])
        paths = (
            (label, path) for label, each in contours.items() for path in as_outline(each).paths
        )
        for label, contour in paths:
            xy = ((contour - corner + 0.5) * self._sides / self._shown.shape)[:, ::-1]
            if label == REFERENCE_LABEL:
                pen.polygon(xy.ravel().tolist(), outline=_REFERENCE_COLOUR)
            else:
                closed = np.vstack([xy, xy[:1]]).ravel().tolist()
                pen.line(closed, _COLOURS[(label - 1) % len(_COLOURS)], width)
        if doubtful is not None:
            for edge in np.hstack([xy, following(xy)])[doubtful]:
                pen.line(edge.tolist(), _DOUBT_COLOUR, width)
        return picture

    def _levels(self, pixels: Array) -> Array:
        if self._range is None:
            return pixels
        levels = (pixels.astype(np.float32) - self._range[0]) * (255 / self._range[1])
        return np.clip(np.nan_to_num(levels), 0, 255).astype(np.uint8)


def write_overlay(
    path: PathLike,
    scan: Scan,
    outlines: Outlines,
    *,
    frame: int | None = None,
    spacing: Any = None,
    frame_time: float | None = None,
) -> None:
    """Write a PNG or JPEG of one frame, or an MP4 of all, with the outlines drawn on.

    Everything outside the scan sector is left out, and with it the scanner's text.

    Parameters
    ----------
    path : str or path
    scan : Scan
        From `read`, or `Scan(pixels, rgb=...)` for an array.
    outlines : {frame: {label: (n, 2) contour}}
    frame : int, optional
        The frame of a picture. By default, the first with an outline.
    spacing, frame_time : optional
        A calibration to use instead of the scan's.
    """
    finish(overlay_steps(path, scan, outlines, frame=frame, spacing=spacing, frame_time=frame_time))


def overlay_steps(
    path: PathLike,
    scan: Scan,
    outlines: Outlines,
    *,
    frame: int | None = None,
    spacing: Any = None,
    frame_time: float | None = None,
) -> Steps[None]:
    """`write_overlay` as a generator of steps. If it is closed early, nothing is written."""
    path = Path(path)
    if path.suffix.lower() not in OVERLAY_SUFFIXES:
        raise InputError(f"Cannot write {path.name}: overlays are {', '.join(OVERLAY_SUFFIXES)}.")
    frame = min(outlines, default=0) if frame is None else frame
    contours = (contour for drawn in outlines.values() for contour in drawn.values())
    canvas = OverlayRenderer(scan, frame, contours, check_spacing(spacing))
    with atomic_path(path) as partial:
        if path.suffix.lower() != ".mp4":
            still = io.BytesIO()  # Pillow does not notice a short write of JPEG to a file
            kind = Image.registered_extensions()[path.suffix.lower()]
            canvas.draw(scan.frame(frame), outlines.get(frame, {})).save(still, kind, quality=92)
            partial.write_bytes(still.getvalue())
            return
        from napari_usseg.io.video import movie_writer

        with movie_writer(partial, frame_time or scan.frame_time or _DEFAULT_FRAME_TIME) as add:
            for index in range(scan.frame_count):
                add(np.asarray(canvas.draw(scan.frame(index), outlines.get(index, {}))))
                yield Step("Writing the movie", (index + 1) / scan.frame_count, frame=index)
