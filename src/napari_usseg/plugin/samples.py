"""Sample data for the File menu."""

import numpy as np

from napari_usseg.io.reading import read
from napari_usseg.io.scan import Scan
from napari_usseg.plugin.reader import LayerData, image_layer_data
from napari_usseg.speckle import phantoms


def speckle_phantom() -> list[LayerData]:
    """A dark three-lobed region in Rayleigh speckle, and its true label."""
    image, mask = phantoms.three_lobes()
    return _with_truth(Scan(image), mask, "phantom")


def beating_ventricle() -> list[LayerData]:
    """One simulated beat of a left ventricle, and its true labels."""
    phantom = phantoms.beating_ventricle()
    scan = Scan(phantom.image, spacing=phantom.spacing, frame_time=phantom.frame_time)
    return _with_truth(scan, phantom.mask, "ventricle")


def pulsing_vessel() -> list[LayerData]:
    """Three simulated beats of an artery along its axis, and its true labels."""
    phantom = phantoms.pulsing_vessel(frames=60, beats=3)
    scan = Scan(phantom.image, spacing=phantom.spacing, frame_time=phantom.frame_time)
    return _with_truth(scan, phantom.mask, "vessel")


def echo_cine() -> list[LayerData]:
    """The real apical echocardiogram that ships with pydicom."""
    from pydicom import examples

    pixels, options, kind = image_layer_data(read(examples.get_path("ybr_color")), "echo")
    return [(pixels, options | {"gamma": 0.7}, kind)]  # the recording is dark


def _with_truth(scan: Scan, mask: np.ndarray, name: str) -> list[LayerData]:
    image = image_layer_data(scan, name)
    shared = {key: image[1][key] for key in ("scale", "units", "axis_labels")}
    return [
        image,
        (mask.astype(np.uint8), {"name": f"{name} truth", "visible": False, **shared}, "labels"),
    ]
