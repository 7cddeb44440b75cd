"""Save Labels and Shapes layers in forms that overlay their source in other tools."""

from typing import Any

import numpy as np
from napari.layers import Image, Labels, Shapes

from napari_usseg.base.errors import InputError
from napari_usseg.base.types import Array
from napari_usseg.geometry.outline import Outline
from napari_usseg.io.contours import write_contours
from napari_usseg.io.masks import as_outline, write_mask
from napari_usseg.io.scan import Scan
from napari_usseg.plugin.layers.outlines import is_closed, outline_of
from napari_usseg.plugin.layers.prompts import polygon_of, shapes_by_frame
from napari_usseg.plugin.layers.style import RESULT
from napari_usseg.plugin.layers.view import PLACEMENT, SCAN, View, last_plane
from napari_usseg.plugin.reader import open_images


def write_labels(path: str, data: Any, attributes: dict[str, Any]) -> list[str]:
    """Write a Labels layer as NIfTI, MetaImage, NRRD, TIFF or PNG."""
    labels = data[0] if attributes.get("multiscale") else data
    view = _stand_in(attributes, labels.shape)
    scan = _scan_under(attributes, labels.shape, view)
    write_mask(path, labels, scan, spacing=view.spacing, frame_time=view.frame_time)
    return [path]


def write_shapes(path: str, data: list[Array], attributes: dict[str, Any]) -> list[str]:
    """Write a Shapes layer as CSV or ImageJ ROIs, in pixels of their image.

    Polygons that share a value of the `label` feature are the pieces and holes of one region.
    Without that feature, the shapes of each frame count from 1.
    """
    kinds = attributes.get("shape_type", "polygon")
    shapes = Shapes(data, shape_type=kinds, **_placement(attributes))
    view = _image_under(shapes, attributes)
    features = attributes.get("features", {})
    labels = np.asarray(features["label"]) if "label" in features else None
    outlines = {
        frame: _outlines(found, labels) for frame, found in shapes_by_frame(shapes, view).items()
    }
    scan = view.layer.metadata.get(SCAN) or attributes.get("metadata", {}).get(SCAN)
    write_contours(path, outlines, scan, spacing=view.spacing)
    return [path]


def _outlines(shapes: dict[int, tuple[str, Array]], labels: Array | None) -> dict[int, Outline]:
    """One frame's outlines by label. Shapes that cannot be one structure are numbered afresh."""
    each = {index: _outline_of(*shape) for index, shape in shapes.items()}
    numbered = dict(enumerate(each.values(), 1))
    if labels is None:
        return numbered
    outlines = {}
    for label in np.unique(labels[list(each)]):
        parts = [outline for index, outline in each.items() if labels[index] == label]
        if len(parts) > 1 and not all(part.closed for part in parts):
            return numbered
        try:
            whole = Outline.region(*(part.contour for part in parts)) if parts[1:] else parts[0]
        except InputError:  # they cross
            return numbered
        outlines[int(label)] = whole
    return outlines


def _outline_of(kind: str, vertices: Array) -> Outline:
    """One shape as Import reads it, except that a closed one keeps its vertices as drawn."""
    if is_closed(kind, vertices):
        return as_outline(polygon_of(kind, vertices))
    return outline_of([(kind, vertices)])


def _placement(attributes: dict[str, Any]) -> dict[str, Any]:
    return {name: attributes[name] for name in PLACEMENT if name in attributes}


def _stand_in(attributes: dict[str, Any], shape: tuple[int, ...]) -> View:
    """A blank layer with the saved layer's placement. napari gives a writer no layer object."""
    blank = np.broadcast_to(np.uint8(0), (*shape[:-2], 1, 1))
    return last_plane(Labels(blank, **_placement(attributes)))


def _scan_under(attributes: dict[str, Any], shape: tuple[int, ...], view: View) -> Scan | None:
    """The layer's own scan, or else that of the topmost image which it covers exactly."""
    covered = [i for i in open_images(shape) if np.allclose(i.scale, view.layer.scale)]
    scans = [
        held.get(SCAN) for held in (attributes.get("metadata", {}), *(i.metadata for i in covered))
    ]
    return next((scan for scan in scans if isinstance(scan, Scan) and scan.shape == shape), None)


def _image_under(shapes: Shapes, attributes: dict[str, Any]) -> View:
    """The image that the shapes were drawn on; for the plugin's own, or with none, their grid."""
    if shapes.nshapes == 0:
        raise InputError("The layer holds no shapes to save.")
    images: list[Image] = [image for image in open_images() if image.ndim == shapes.ndim]
    alike = [image for image in images if np.allclose(image.scale, shapes.scale)]
    if (candidates := alike or images) and RESULT not in attributes.get("metadata", {}):
        return last_plane(candidates[0])
    reach = np.vstack(shapes.data).max(axis=0).astype(int) + 2
    return _stand_in(attributes, tuple(reach))
