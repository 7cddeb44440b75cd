"""Label images that overlay their source exactly in other tools."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from napari_usseg.base.checks import as_numbers, check_spacing
from napari_usseg.base.errors import InputError
from napari_usseg.base.files import PathLike, atomic_path
from napari_usseg.base.types import Array, Spacing
from napari_usseg.io import names
from napari_usseg.io.frames import Frames
from napari_usseg.io.scan import Grid, Scan

Outlines: TypeAlias = Mapping[int, Mapping[int, Array]]
"""Contours by frame (0 for a still) and then by label."""

MASK_SUFFIXES = (".nii.gz", ".nii", ".mha", ".nrrd", ".tif", ".tiff", ".png")
_LARGEST_LABEL = 65535


def paint(outlines: Outlines, shape: tuple[int, ...]) -> Array | Frames:
    """The label image of `outlines`, lazy for a cine. A label inside another stays visible."""
    from napari_usseg.geometry.contours import signed_area
    from napari_usseg.geometry.masks import rasterise

    largest = max((label for frame in outlines.values() for label in frame), default=1)
    blank = np.zeros(shape[-2:], np.min_scalar_type(largest))

    def frame(index: int) -> Array:
        labels, contours = blank.copy(), outlines.get(index, {})
        for label in sorted(contours, key=lambda label: -abs(signed_area(contours[label]))):
            labels[rasterise(contours[label], (shape[-2], shape[-1]))] = label
        return labels

    return frame(0) if len(shape) == 2 else Frames(frame, shape[0], blank)


def write_mask(
    path: PathLike,
    labels: Any,
    like: Scan | None = None,
    *,
    spacing: Any = None,
    frame_time: float | None = None,
) -> None:
    """Write a mask or label image as NIfTI, MetaImage, NRRD, TIFF or PNG, by the extension.

    Parameters
    ----------
    path : str or path
    labels : (rows, cols) or (frames, rows, cols) array of whole numbers from 0 to 65,535
    like : Scan, optional
        The source. Its origin, direction and spacing are copied, and nothing else.
    spacing, frame_time : optional
        The calibration, where the source has none or the user has set another.
    """
    path = Path(path)
    suffix = names.suffix_of(path)
    if suffix not in MASK_SUFFIXES:
        raise InputError(f"Cannot write {path.name}: masks are {', '.join(MASK_SUFFIXES)} files.")
    labels = as_labels(labels)
    spacing = check_spacing(spacing)
    if like is not None:
        if labels.shape != like.shape:
            raise InputError(f"The mask has shape {labels.shape}, but its scan has {like.shape}.")
        spacing, frame_time = spacing or like.spacing, frame_time or like.frame_time
    if suffix == ".png" and labels.ndim == 3:
        raise InputError(f"Cannot write {path.name}: PNG holds one frame; use TIFF or NIfTI.")
    with atomic_path(path) as partial:
        if suffix == ".png":
            from PIL import Image

            Image.fromarray(labels).save(partial, compress_level=1)
        elif suffix in names.TIFF_SUFFIXES:
            _write_tiff(partial, labels, spacing, frame_time)
        else:
            from napari_usseg.io.volumes import write_volume

            # The source's grid is kept even over a new calibration: else the two would not overlay.
            own = None if like is None else like.grid
            write_volume(partial, labels, own or _grid(labels.shape, spacing))


def as_labels(labels: Any) -> Array:
    """A label image in the smallest unsigned type that holds it."""
    array = as_numbers(labels, "mask")
    if array.ndim not in (2, 3) or array.size == 0:
        raise InputError(f"The mask must be a frame or a stack, but its shape is {array.shape}.")
    whole = array.dtype.kind != "f" or (array == np.floor(array)).all()
    if not whole or array.min() < 0 or float(array.max()) > _LARGEST_LABEL:
        raise InputError(f"The mask must hold whole numbers from 0 to {_LARGEST_LABEL:,}.")
    return np.ascontiguousarray(array, np.min_scalar_type(int(array.max())))


def _grid(shape: tuple[int, ...], spacing: Spacing | None) -> Grid:
    rank = len(shape)
    steps = (*(spacing or (1.0, 1.0))[::-1], 1.0)[:rank]
    return Grid(shape[::-1], steps, (0.0,) * rank, tuple(np.eye(rank).ravel()))


def _write_tiff(
    path: Path, labels: Array, spacing: Spacing | None, frame_time: float | None
) -> None:
    import tifffile

    metadata: dict[str, Any] = {"axes": "TYX"[-labels.ndim :]}
    if spacing is not None:
        metadata["unit"] = "mm"
    if frame_time is not None:
        metadata["finterval"] = frame_time
    resolution = None if spacing is None else (1 / spacing[1], 1 / spacing[0])
    tifffile.imwrite(
        path, labels, imagej=True, resolution=resolution, metadata=metadata, compression="zlib"
    )
