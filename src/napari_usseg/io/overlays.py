"""Pictures and movies of outlines on their scan, without the text on the scanner's screen."""

import io
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from napari_usseg.base import palette
from napari_usseg.base.checks import pixel_size
from napari_usseg.base.errors import InputError
from napari_usseg.base.files import atomic_path, write_bytes
from napari_usseg.base.steps import Step, Steps, finish
from napari_usseg.base.timing import times_of
from napari_usseg.base.types import Array, PathLike, SpacingLike
from napari_usseg.geometry.contours import corners_of, following
from napari_usseg.geometry.masks import bounds, rasterise
from napari_usseg.geometry.outline import Outline
from napari_usseg.image.sector import extend_sector, shared_sector, spread_indices
from napari_usseg.io.masks import Outlines, as_outline
from napari_usseg.io.scan import Scan
from napari_usseg.io.text_removal import TextRemover

_PICTURES = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG"}
OVERLAY_SUFFIXES = (*_PICTURES, ".mp4", ".webm")
REFERENCE_LABEL = 0
"""An outline under this label is drawn in the reference's colour."""
_DEFAULT_FRAME_TIME = 1 / 25
_SURROUNDINGS = 0.35  # of an outline's size
_LEAST_SURROUNDINGS = 0.06  # of the image's shorter side


class OverlayRenderer:
    """Draws frames of one scan alike: the outlines' surroundings in the sector, without text.

    All else is black or cropped away, and the pixels are square.

    Parameters
    ----------
    scan : Scan
    frame : int
        A frame that will be drawn.
    outlines : iterable of Outline or (n, 2) contours
        All that will be drawn. Without any, the whole sector is shown.
    spacing : (row_mm, col_mm), optional
        A calibration to use instead of the scan's.
    longest : int, optional
        The most pixels along the picture's longer side.
    colours, whole_sector, remove_text
        As in `write_overlay`.
    """

    def __init__(
        self,
        scan: Scan,
        frame: int,
        outlines: Iterable[Outline | Array],
        spacing: SpacingLike | None = None,
        longest: int | None = None,
        *,
        colours: Mapping[int, str] | None = None,
        whole_sector: bool = False,
        remove_text: bool = True,
    ) -> None:
        marks = [as_outline(outline).vertices for outline in outlines]
        marks = [points for points in marks if len(points)]
        size = pixel_size(scan.scale_at(marks[0] if marks else ()) if spacing is None else spacing)
        aspect = size / size.min()
        pixels = scan.frame(frame)
        spread = [scan.frame(index) for index in spread_indices(scan.frame_count)]
        shown = _sectors(scan, spread, pixels, marks)
        self._range = None if pixels.dtype == np.uint8 else _grey_range([pixels, *spread], shown)
        if marks and not whole_sector:
            shown &= _surroundings(marks, scan.frame_shape, aspect)
        kept = shown.copy() if shown.any() or marks else ~shown
        for points in marks:
            kept[*np.clip(np.rint(points), 0, np.subtract(kept.shape, 1)).astype(int).T] = True
        self._crop = bounds(kept)
        self._colours = {REFERENCE_LABEL: palette.REFERENCE, **(colours or {})}
        for colour in self._colours.values():
            palette.check_colour(colour)
        sides = shown[self._crop].shape * aspect
        sides *= min(1.0, (longest or np.inf) / sides.max())
        cols, rows = np.maximum(np.rint(sides[::-1] / 2), 1).astype(int).tolist()
        self._size = 2 * cols, 2 * rows  # even, as movies need
        self._hidden = Image.fromarray(~shown[self._crop]).resize(self._size)
        self._text = TextRemover(self._crop, shown) if remove_text else None
        if self._text and len(spread) > 1:
            self._text.add_still_text(map(self._levels, spread))

    def draw(
        self, pixels: Array, outlines: Mapping[int, Outline | Array], doubtful: Array | None = None
    ) -> Image.Image:
        """One frame with its outlines; `doubtful` marks vertices of the last one's contour."""
        levels = self._levels(pixels)
        if self._text:
            picture = self._text.cleared(levels, self._size)
        else:
            picture = Image.fromarray(levels[self._crop]).resize(
                self._size, Image.Resampling.BILINEAR
            )
        picture.paste(0, mask=self._hidden)
        picture = picture.convert("RGB")
        pen, width = ImageDraw.Draw(picture), max(2, max(self._size) // 400)
        drawn = [as_outline(outline) for outline in outlines.values()]
        for label, outline in zip(outlines, drawn, strict=True):
            is_reference = label == REFERENCE_LABEL
            colour = self._colours.get(label) or palette.colour_of(label)
            for xy in map(self._to_picture, outline.paths):
                line = np.vstack([xy, xy[:1]]) if outline.closed else xy
                pen.line(line.ravel().tolist(), colour, 1 if is_reference else width)
                for end in xy if outline.kind == "pair" else ():
                    pen.ellipse([*(end - 1.5 * width), *(end + 1.5 * width)], colour)
        if doubtful is not None and drawn:
            xy = self._to_picture(drawn[-1].contour)
            edges = np.hstack([xy, following(xy)])[: None if drawn[-1].closed else -1]
            for edge in edges[doubtful[: len(edges)]]:
                pen.line(edge.tolist(), palette.DOUBT, width)
        return picture

    def _to_picture(self, points: Array) -> Array:
        """Image pixels as the picture's (x, y)."""
        start, stop = np.transpose([(part.start, part.stop) for part in self._crop])
        return ((points - start + 0.5) / (stop - start))[:, ::-1] * self._size

    def _levels(self, pixels: Array) -> Array:
        """A frame as 8-bit grey or RGB."""
        pixels = pixels if pixels.ndim == 2 else pixels[..., :3]
        if self._range is None:
            return pixels
        levels = (pixels.astype(np.float32) - self._range[0]) * (255 / self._range[1])
        return np.clip(np.nan_to_num(levels), 0, 255).astype(np.uint8)


def _sectors(scan: Scan, spread: list[Array], pixels: Array, marks: list[Array]) -> Array:
    """The mask of every pane's own sector; one round two panes would take in the text between."""
    shown = np.zeros(scan.frame_shape, dtype=bool)
    for pane in scan.panes or [None]:
        valid = None if pane is None else scan.mask_of(pane)
        sector = shared_sector(spread, valid)
        for points in (marks[index] for index in spread_indices(len(marks))):
            if pane is None or scan.pane_at(points) == pane:
                sector = extend_sector(sector, points, pixels, valid)
        shown |= rasterise(sector, scan.frame_shape) & (True if valid is None else valid)
    return shown & ~scan.mask_of(*scan.traces)


def _surroundings(marks: list[Array], shape: tuple[int, int], aspect: Array) -> Array:
    """The mask of a box round each outline, with a margin that grows with the outline."""
    near = np.zeros(shape, dtype=bool)
    for points in marks:
        low, high = corners_of(points)
        size = np.sqrt(np.prod((high - low) * aspect))
        margin = max(_SURROUNDINGS * size, _LEAST_SURROUNDINGS * min(shape * aspect)) / aspect
        (top, left), (bottom, right) = np.maximum([low - margin, high + margin + 1], 0).astype(int)
        near[top:bottom, left:right] = True
    return near


def _grey_range(frames: list[Array], shown: Array) -> tuple[float, float]:
    """The lowest level that is shown, and the span to the highest."""
    values = np.concatenate([pixels[shown].astype(np.float32) for pixels in frames])
    values = values[np.isfinite(values)]
    return (values.min(), np.ptp(values) or 1.0) if values.size else (0.0, 1.0)


def write_overlay(
    path: PathLike,
    scan: Scan,
    outlines: Outlines,
    *,
    frame: int | None = None,
    spacing: SpacingLike | None = None,
    frame_time: float | None = None,
    colours: Mapping[int, str] | None = None,
    whole_sector: bool = False,
    remove_text: bool = True,
) -> None:
    """Write a PNG or JPEG of one frame, or an MP4 or WebM of all, with the outlines drawn on.

    Only the outlines' surroundings within the scan sector are shown. On every frame, text there is
    blacked out and detail as fine as small letters is smoothed away. Without outlines, the whole
    sector is shown.

    Parameters
    ----------
    path : str or path
    scan : Scan
        From `read`, or `Scan(pixels, rgb=...)` for an array.
    outlines : {frame: {label: Outline or (n, 2) contour}}
    frame : int, optional
        The frame of a picture. By default, the first with an outline.
    spacing, frame_time : optional
        A calibration to use instead of the scan's.
    colours : {label: "#rrggbb"}, optional
        Colours to use instead of the labels' usual ones.
    whole_sector : bool
        Show all of the sector, and not only the outlines' surroundings.
    remove_text : bool
        False keeps the speckle, and whatever is written within the shown part, such as a name.
    """
    finish(overlay_steps(**locals()))


def overlay_steps(
    path: PathLike,
    scan: Scan,
    outlines: Outlines,
    *,
    frame: int | None = None,
    spacing: SpacingLike | None = None,
    frame_time: float | None = None,
    colours: Mapping[int, str] | None = None,
    whole_sector: bool = False,
    remove_text: bool = True,
) -> Steps[None]:
    """`write_overlay` as a generator of steps. If it is closed early, nothing is written."""
    path = Path(path)
    if (suffix := path.suffix.lower()) not in OVERLAY_SUFFIXES:
        raise InputError(f"Cannot write {path.name}: overlays are {', '.join(OVERLAY_SUFFIXES)}.")
    frame = min(outlines, default=0) if frame is None else frame
    frames = [frame] if suffix in _PICTURES and outlines.get(frame) else list(outlines)
    drawn = (outline for index in frames for outline in outlines[index].values())
    renderer = OverlayRenderer(
        scan,
        frame,
        drawn,
        spacing,
        colours=colours,
        whole_sector=whole_sector,
        remove_text=remove_text,
    )
    if suffix in _PICTURES:
        picture = renderer.draw(scan.frame(frame), outlines.get(frame, {}))
        picture.save(encoded := io.BytesIO(), _PICTURES[suffix], quality=92)
        write_bytes(path, encoded.getvalue())
        return
    from napari_usseg.io.movies import movie_writer

    step = frame_time or scan.frame_time or _DEFAULT_FRAME_TIME
    times = times_of(step, scan.frame_count)
    durations = np.append(np.diff(times), float(step))
    with (
        atomic_path(path) as partial,
        partial.open("wb") as file,
        movie_writer(file, suffix[1:]) as add,
    ):
        for index in range(scan.frame_count):
            picture = renderer.draw(scan.frame(index), outlines.get(index, {}))
            add(np.asarray(picture), times[index], durations[index])
            yield Step("Writing the movie", (index + 1) / scan.frame_count, frame=index)
