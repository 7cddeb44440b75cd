"""Save Labels and Shapes layers in forms that overlay their source in other tools."""

from typing import Any

import numpy as np
from napari.layers import Image, Labels, Shapes

from napari_usseg.base.errors import InputError
from napari_usseg.base.types import Array
from napari_usseg.io.contours import write_contours
from napari_usseg.io.masks import write_mask
from napari_usseg.io.scan import Scan
from napari_usseg.plugin.layers.prompts import polygon_of, shapes_by_frame
from napari_usseg.plugin.layers.style import RESULT
from napari_usseg.plugin.layers.view import PLACEMENT, SCAN, View, last_plane
from napari_usseg.plugin.reader import open_images


def write_labels(path: str, data: Any, attributes: dict[str, Any]) -> list[str]:
    """Write a Labels layer as NIfTI, MetaImage, NRRD, TIFF or PNG."""
    labels = np.asarray(data[0] if attributes.get("multiscale") else data)
    view = _stand_in(attributes, labels.shape)
    scan = _scan_under(attributes, labels.shape, view)
    write_mask(path, labels, scan, spacing=view.spacing, frame_time=view.frame_time)
    return [path]


def write_shapes(path: str, data: list[Array], attributes: dict[str, Any]) -> list[str]:
    """Write a Shapes layer's closed shapes as CSV or ImageJ ROIs, in pixels of their image.

    Labels come from a `label` feature; without one, the shapes of each frame count from 1.
    """
    kinds = attributes.get("shape_type", "polygon")
    shapes = Shapes(data, shape_type=kinds, **_placement(attributes))
    view = _image_under(shapes, attributes)
    features = attributes.get("features", {})
    outlines: dict[int, dict[int, Array]] = {}
    for frame, found in shapes_by_frame(shapes, view).items():
        closed = {index: shape for index, shape in found.items() if shape[0] != "line"}
        labels = [int(features["label"][i]) for i in closed] if "label" in features else []
        if len(set(labels)) < len(closed):
            labels = list(range(1, len(closed) + 1))
        outlines[frame] = {
            label: polygon_of(*shape) for label, shape in zip(labels, closed.values(), strict=True)
        }
    scan = view.layer.metadata.get(SCAN) or attributes.get("metadata", {}).get(SCAN)
    write_contours(path, outlines, scan, spacing=view.spacing)
    return [path]


def _placement(attributes: dict[str, Any]) -> dict[str, Any]:
    return {name: attributes[name] for name in PLACEMENT if name in attributes}


def _stand_in(attributes: dict[str, Any], shape: tuple[int, ...]) -> View:
    """A blank layer placed like the one being saved, of which napari hands over only the values."""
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
