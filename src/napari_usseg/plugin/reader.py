"""Scanner files as layers, in millimetres and seconds."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import napari
import numpy as np
from napari.layers import Image, Layer

from napari_usseg.base.errors import InputError
from napari_usseg.base.files import PathLike
from napari_usseg.base.types import Array
from napari_usseg.io import names
from napari_usseg.io.label_files import aligned, holds_labels
from napari_usseg.io.masks import as_labels
from napari_usseg.io.pairing import image_for
from napari_usseg.io.reading import read, read_frames
from napari_usseg.io.scan import Scan
from napari_usseg.plugin.layers.view import SCAN, placement
from napari_usseg.plugin.responsiveness import in_background

LayerData = tuple[Any, dict[str, Any], str]


def get_reader(path: PathLike | list[PathLike]) -> Callable[..., list[LayerData]] | None:
    """napari's hook: the reader for a file, a folder of frames or a stack of files, if any."""
    paths = [Path(each) for each in (path if isinstance(path, list) else [path])]
    ours = all((names.is_folder_of_frames if p.is_dir() else names.is_scan_file)(p) for p in paths)
    return read_layers if paths and ours else None


def read_layers(path: PathLike | list[PathLike]) -> list[LayerData]:
    """An Image layer's data, or for a label file that of a Labels layer which fits its image."""
    paths = [Path(each) for each in (path if isinstance(path, list) else [path])]
    scan, image = in_background(partial(_read_image, paths))
    if image is not None:
        return [image]
    name = names.stem_of(scan.path or paths[0])
    scan, options = _fitted(scan)
    return [(as_labels(scan.pixels), {"name": name, **options}, "labels")]


def open_folder(folder: PathLike | None = None) -> None:
    """Add a folder of frames to the current viewer as one cine. Without `folder`, ask for one."""
    from qtpy.QtWidgets import QFileDialog

    viewer = napari.current_viewer()
    if viewer is None:
        raise InputError("Open a napari viewer first.")
    if folder := folder or QFileDialog.getExistingDirectory(caption="Open a folder of frames"):
        for layer in read_layers(folder):
            viewer.add_layer(Layer.create(*layer))


def image_layer_data(scan: Scan, name: str) -> LayerData:
    """The scan as the scanner showed it. Given limits keep napari from reading a cine through."""
    limits = _contrast_limits(scan.frame((scan.frame_count - 1) // 2))
    options = {"name": name, "rgb": scan.rgb, "multiscale": False, "contrast_limits": limits}
    return scan.pixels, options | _calibration(scan), "image"


def open_images(shape: tuple[int, ...] | None = None) -> list[Image]:
    """The current viewer's Image layers, of this shape if one is given, topmost first."""
    viewer = napari.current_viewer()
    images = [layer for layer in (viewer.layers if viewer else ()) if isinstance(layer, Image)]
    return [i for i in images[::-1] if shape in (None, tuple(i.data.shape[: i.ndim]))]


def _read_image(paths: list[Path]) -> tuple[Scan, LayerData | None]:
    """The scan, and its Image layer's data unless it holds labels."""
    scan = read(paths[0]) if len(paths) == 1 else read_frames(sorted(paths, key=names.natural_key))
    name = names.stem_of(scan.path or paths[0])
    return scan, None if holds_labels(scan) else image_layer_data(scan, name)


def _calibration(scan: Scan) -> dict[str, Any]:
    rank, unit = len(scan.shape), "mm" if scan.spacing else "pixel"
    return {
        "scale": (scan.frame_time or 1.0, *(scan.spacing or scan.aspect or (1.0, 1.0)))[-rank:],
        "units": ("s" if scan.frame_time else "pixel", unit, unit)[-rank:],
        "axis_labels": ("time" if scan.frame_time else "frame", "y", "x")[-rank:],
        "metadata": {SCAN: scan},
    }


def _fitted(labels: Scan) -> tuple[Scan, dict[str, Any]]:
    """The labels placed on their image: the one named like them, or else one that could be."""
    path = labels.path or Path()
    named = [layer for layer in open_images(labels.shape) if layer.name == names.subject_of(path)]
    if not named and (source := image_for(path)):
        with suppress(InputError):  # the labels are still of use
            image = read(source)
            if (turned := aligned(labels, image)).shape == image.shape:
                return turned, _calibration(image)
    for layer in named or open_images(labels.shape):
        if named or labels.spacing is None or np.allclose(layer.scale[-2:], labels.spacing):
            image = layer.metadata.get(SCAN, labels)
            return aligned(labels, image), placement(layer) | {"metadata": {SCAN: image}}
    return labels, _calibration(labels)


def _contrast_limits(frame: Array) -> tuple[float, float]:
    if frame.dtype == np.uint8:
        return 0, 255
    finite = frame[np.isfinite(frame)]
    low, high = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 1.0)
    return low, high if high > low else low + 1
