"""Label images that overlay their source exactly in other tools."""

import io
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from napari_usseg.base.checks import as_numbers, check_points, check_spacing, pixel_size
from napari_usseg.base.errors import InputError
from napari_usseg.base.files import atomic_path
from napari_usseg.base.timing import UnevenFrameTime, frame_time_of, times_of
from napari_usseg.base.types import Array, PathLike, PixelAspect, Spacing, SpacingLike
from napari_usseg.geometry.outline import Outline
from napari_usseg.io import names
from napari_usseg.io.calibration import plausible_spacing
from napari_usseg.io.frames import Frames
from napari_usseg.io.scan import Grid, Scan

Outlines: TypeAlias = Mapping[int, Mapping[int, Outline | Array]]
"""Outlines or (n, 2) closed contours, by frame (0 for a still) and then by label."""

MASK_SUFFIXES = (".nii.gz", ".nii", ".mha", ".nrrd", ".tif", ".tiff", ".png")
_LARGEST_LABEL = 65535
_LABEL_TYPES = np.dtype(np.uint8), np.dtype(np.uint16)


def paint(outlines: Outlines, shape: tuple[int, ...]) -> Array | Frames:
    """The label image of `outlines`, lazy for a cine. A label inside another stays visible."""
    largest = max((label for frame in outlines.values() for label in frame), default=1)
    blank = np.zeros(shape[-2:], np.min_scalar_type(largest))

    def frame(index: int) -> Array:
        labels = blank.copy()
        drawn = {label: as_outline(each) for label, each in outlines.get(index, {}).items()}
        for label in sorted(drawn, key=lambda label: -abs(drawn[label].area())):
            labels[drawn[label].to_mask((shape[-2], shape[-1]))] = label
        return labels

    return frame(0) if len(shape) == 2 else Frames(frame, shape[0], blank)


def as_outline(drawn: Outline | ArrayLike) -> Outline:
    """An outline as it is, or a closed contour as an outline with exactly the same vertices."""
    if isinstance(drawn, Outline):
        return drawn
    return Outline("region", (check_points(drawn, "outline"),))


def write_mask(
    path: PathLike,
    labels: ArrayLike,
    like: Scan | None = None,
    *,
    spacing: SpacingLike | None = None,
    frame_time: float | None = None,
) -> None:
    """Write a mask or label image as NIfTI, MetaImage, NRRD, TIFF or PNG, by the extension.

    Parameters
    ----------
    path : str or path
        A name that ends in `.seq.nrrd` gives a 3D Slicer sequence.
    labels : (rows, cols) or (frames, rows, cols) array of whole numbers from 0 to 65,535
    like : Scan, optional
        The source. Its place in space, its units and its frames' times are copied, and no more.
    spacing, frame_time : optional
        The calibration, where the source has none or the user has set another.

    Raises
    ------
    InputError
        If the mask is unusable or the write fails. An older file at `path` is then unchanged.
    """
    path = Path(path)
    suffix = names.suffix_of(path)
    if suffix not in MASK_SUFFIXES:
        raise InputError(f"Cannot write {path.name}: masks are {', '.join(MASK_SUFFIXES)} files.")
    array = _lazy_labels(labels) or as_labels(labels)
    scale = spacing if isinstance(spacing, PixelAspect) else check_spacing(spacing)
    if like is not None:
        if array.shape != like.shape:
            raise InputError(f"The mask has shape {array.shape}, but its scan has {like.shape}.")
        scale = check_spacing(scale) or like.spacing or scale or like.aspect
        frame_time = frame_time or like.frame_time
    is_cine = array.ndim == 3 and len(array) > 1
    times = times_of(frame_time, len(array)) if frame_time and is_cine else None
    content: Iterable[bytes]
    if suffix == ".png":
        content = [_encode_png(path, array)]
    elif suffix in names.TIFF_SUFFIXES:
        content = [_encode_tiff(array, scale, times)]
    else:
        content = _encode_volume(path, array, like, scale, times)
    with atomic_path(path) as partial, partial.open("wb") as file:
        file.writelines(content)


def as_labels(labels: ArrayLike) -> Array:
    """A label image in the smallest unsigned type that holds it."""
    array = as_numbers(labels, "mask")
    if array.ndim not in (2, 3) or array.size == 0:
        raise InputError(f"The mask must be a frame or a stack, but its shape is {array.shape}.")
    whole = array.dtype.kind != "f" or (array == np.floor(array)).all()
    if not whole or array.min() < 0 or float(array.max()) > _LARGEST_LABEL:
        raise InputError(f"The mask must hold whole numbers from 0 to {_LARGEST_LABEL:,}.")
    return np.ascontiguousarray(array, np.min_scalar_type(int(array.max())))


def _lazy_labels(labels: Any) -> Frames | None:
    """A lazy cine, which may not fit in memory, if its type can hold nothing but labels."""
    if isinstance(labels, np.ndarray) or len(getattr(labels, "shape", ())) != 3:
        return None
    if not all(labels.shape) or (first := np.asarray(labels[0])).dtype not in _LABEL_TYPES:
        return None
    return Frames(lambda index: np.asarray(labels[index]), labels.shape[0], first)


def _encode_png(path: Path, labels: Array | Frames) -> bytes:
    from PIL import Image

    if labels.ndim == 3:
        raise InputError(f"Cannot write {path.name}: PNG holds one frame; use TIFF or NIfTI.")
    content = io.BytesIO()
    Image.fromarray(np.asarray(labels)).save(content, "PNG", compress_level=1)
    return content.getvalue()


def _encode_tiff(labels: Array | Frames, scale: Spacing | None, times: Array | None) -> bytes:
    import tifffile

    metadata: dict[str, Any] = {"axes": "TYX"[-labels.ndim :]}
    if check_spacing(scale):
        metadata["unit"] = "mm"
    # ImageJ has one interval for all frames, which would be wrong for uneven ones.
    if times is not None and not isinstance(step := frame_time_of(times), UnevenFrameTime):
        metadata["finterval"] = float(f"{step:.12g}")
    resolution = None if scale is None else (1 / scale[1], 1 / scale[0])
    content = io.BytesIO()
    tifffile.imwrite(
        content,
        iter(labels) if labels.ndim == 3 else labels,
        shape=labels.shape,
        dtype=labels.dtype,
        imagej=True,
        resolution=resolution,
        metadata=metadata,
        compression="zlib",
    )
    return content.getvalue()


def _encode_volume(
    path: Path,
    labels: Array | Frames,
    like: Scan | None,
    scale: Spacing | None,
    times: Array | None,
) -> Iterable[bytes]:
    from napari_usseg.io.volumes import MaskGeometry, encode_volume

    if like is not None and like.grid is not None:
        # The source's grid is kept even over a new calibration: else the two would not overlay.
        grid, scale = like.grid, like.spacing
    else:
        rank = labels.ndim
        steps = (*pixel_size(scale)[::-1].tolist(), 1.0)[:rank]
        grid = Grid(labels.shape[::-1], steps, (0.0,) * rank, tuple(np.eye(rank).ravel()))
    unitless = not check_spacing(scale) and bool(plausible_spacing(*grid.spacing[:2]))
    return encode_volume(path, labels, MaskGeometry(grid, unitless, times))
