"""Changed copies of a labelled scan, so that the general model does not learn it by heart."""

import numpy as np
from scipy import ndimage

from napari_usseg.geometry.contours import whole_image
from napari_usseg.geometry.masks import trace
from napari_usseg.image.frame import Frame
from napari_usseg.speckle.scanner_styles import STYLES
from napari_usseg.speckle.scenes import smooth_noise
from napari_usseg.speckle.scenes.layout import Layout
from napari_usseg.speckle.scenes.tissue import scanned_tissue

COPY_STYLES = ("uneven gain", "clutter", "speckle reduction", "sharpening", "black blood")
WARPS = {1.2: 0.11, 0.45: 0.035}  # the strongest warp of each wavelength, in object sizes
HIDDEN = {"patches": 0.3, "flow": 0.15, "bar": 0.2, "end": 0.35}  # the share of each kind


def changed(image, mask, scanned, backgrounds, rng):
    """The frame and contour of a smaller, warped and restyled copy. `scanned` masks the sector."""
    size = np.sqrt(mask.sum())
    step = max(size / rng.uniform(50, 110), 1.2)
    shape = tuple(int(n / step) for n in image.shape)
    at = step * np.indices(shape, np.float32)
    for length, strongest in WARPS.items():
        strength = rng.uniform(0, strongest) * size
        at += [strength * smooth_noise(shape, length * size / step, rng) for _ in range(2)]
    grey = ndimage.map_coordinates(ndimage.uniform_filter(image, round(step)), at, order=1) / 255
    mask, scanned = (ndimage.map_coordinates(each, at, order=0) for each in (mask, scanned))
    contour = trace(mask)
    grey = _restyled(
        grey.astype(np.float32), scanned, Layout(contour, shape, None, rng), backgrounds
    )
    return Frame(np.rint(255 * grey).astype(np.uint8), None, scanned, whole_image(shape)), contour


def _restyled(grey, scanned, layout, backgrounds):
    """With other tissue showing through, uneven gain, more speckle, or inverted greys."""
    rng = layout.rng
    if rng.random() < 0.5:
        strength = rng.uniform(0.1, 0.6) * grey[scanned].std()
        grey = grey + strength * scanned_tissue(layout, backgrounds) * scanned
    if rng.random() < 0.5:
        grey = grey * np.exp(rng.uniform(0, 0.25) * layout.noise(rng.uniform(0.5, 1.5)))
    if rng.random() < 0.3:
        grain = rng.uniform(1, 2) * np.array([1, rng.uniform(1, 4)])
        grey = grey * (1 + rng.uniform(0.05, 0.3) * smooth_noise(grey.shape, grain, rng))
    grey = grey.clip(0, 1)
    for name in COPY_STYLES:
        share, change = STYLES[name]
        if rng.random() < 0.5 * share:
            grey = change(grey, scanned, rng).clip(0, 1)
    return grey.max() - grey if rng.random() < 0.06 else grey


def partly_hidden(frame, contour, rng):
    """The frame with no evidence in some places: colour flow, a bar, or past the scan's end."""
    layout = Layout(contour, frame.shape, None, rng)
    direction = np.exp(2j * np.pi * rng.random() if rng.random() < 0.5 else 1j * rng.normal(0, 0.3))
    along = ((layout.pixels - complex(*contour.mean(axis=0))) / direction).real / layout.size
    hidden = {
        "patches": lambda: layout.noise(rng.uniform(0.1, 0.5)) > rng.uniform(0.7, 1.6),
        "flow": lambda: layout.distance + 0.04 * layout.noise(0.3) < -rng.uniform(0, 0.25),
        "bar": lambda: np.abs(along - rng.normal(0, 0.3)) < rng.uniform(0.01, 0.12),
        "end": lambda: along > np.quantile(along[layout.mask], rng.uniform(0.7, 1)),
    }[rng.choice(list(HIDDEN), p=list(HIDDEN.values()))]()
    return Frame(
        frame.pixels, None, ~hidden if frame.valid is None else frame.valid & ~hidden, frame.sector
    )
