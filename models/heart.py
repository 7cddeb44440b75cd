"""Rebuild the bundled heart model from the CAMUS training patients.

python models/heart.py DATA [--out FILE]

DATA holds `ventricle/cases.csv` and `ventricle/train/{images,labels,heart}/<name>.png`. `labels`
has the cavity of every image, and `heart` all three structures of the four-chamber images.
"""

from pathlib import Path

import imageio.v3 as iio
import numpy as np
import pandas as pd
from scipy import ndimage

from napari_usseg.geometry.base_line import base_corners
from napari_usseg.geometry.contours import centroid, points_at, size_of
from napari_usseg.geometry.masks import trace
from napari_usseg.prior.examples import Augmentation
from napari_usseg.speckle.scanner_styles import restyled

STRUCTURES = {"cavity": 1, "myocardium": 2, "atrium": 3}
COPIES = 8
OPEN_VALVE_SHARE = 0.35
NEGATIVES = 240


def load(data, split):
    """The arguments of `us.train_prior` for one split."""
    folder = Path(data) / "ventricle" / split
    cases = pd.read_csv(folder.parent / "cases.csv").query("split == @split")

    def labels(name):
        whole = folder / "heart" / f"{name}.png"
        return iio.imread(whole if whole.exists() else folder / "labels" / whole.name)

    return {
        "masks": [labels(name) for name in cases.name],
        "images": [iio.imread(folder / "images" / f"{name}.png") for name in cases.name],
        "spacing": list(cases.mm_per_pixel),
        "names": list(cases.name),
        "groups": list(cases.group),
        "sequences": [name.rpartition("_")[0] for name in cases.name],
        "views": [name.split("_")[1] for name in cases.name],
    }


def with_open_valve(image, cavity, rng):
    """The image with blood in place of the shut mitral valve, and leaflets within the cavity.

    The labelled frames are all at end-diastole or end-systole, where the valve is shut.
    """
    contour = trace(cavity)
    hinges, size = points_at(contour, base_corners(contour)), size_of(contour)
    width = np.hypot(*(hinges[1] - hinges[0]))
    along = (hinges[1] - hinges[0]) / width
    inward = along[::-1] * (1, -1)
    inward *= np.sign(inward @ (centroid(contour) - hinges[0]))
    offsets = np.moveaxis(np.indices(image.shape), 0, -1) - hinges.mean(axis=0)
    x, y = offsets @ along / width, offsets @ inward / width
    valve = np.exp(-((x / 0.42) ** 6) - ((y - 0.1) / 0.32) ** 4)
    mean = ndimage.uniform_filter(image.astype(float), round(0.08 * size))
    texture = np.roll(image / (mean + 5), np.rint(-0.45 * size * inward).astype(int), (0, 1))
    blood = np.quantile(mean[cavity], rng.uniform(0.1, 0.5))
    opened = image + valve * (np.minimum(blood * texture, 1.2 * image + 5) - image)
    bright = np.quantile(image[valve > 0.3], rng.uniform(0.8, 0.98))
    for side, length in zip((-1, 1), rng.uniform(0.25, 0.75, 2), strict=True):
        angle = rng.uniform(0.8, 1.6)
        dx, dy = 0.47 - side * x, y
        out, off = dx * np.cos(angle) + dy * np.sin(angle), dy * np.cos(angle) - dx * np.sin(angle)
        leaflet = np.exp(-((2 * out / length - 1) ** 6) - (off / rng.uniform(0.03, 0.06)) ** 2)
        opened = np.maximum(opened, bright * leaflet * texture)
    return opened.clip(0, 255).astype(np.uint8)


def other_anatomy(rng):
    """A simulated scan of something that is no apical view: smooth tissue with pools and rims."""
    size = 192
    rows, cols = np.indices((size, size)) - size / 2
    tissue = ndimage.gaussian_filter(rng.normal(size=(size, size)), rng.uniform(2, 14, 2))
    echo = np.exp(rng.uniform(0.2, 0.9) * tissue / tissue.std())
    for index in range(rng.integers(0, 4)):
        centre, angle = rng.normal(0, 12 if index == 0 else 50, 2), np.pi / 2 + rng.normal(0, 0.6)
        z = (rows - centre[0] + 1j * (cols - centre[1])) * np.exp(-1j * angle)
        short = rng.uniform(14, 45)
        radius = np.hypot(z.real / (short * np.exp(rng.exponential(0.5))), z.imag / short)
        echo *= np.where(radius < 1, rng.uniform(0.05, 0.8), 1)
        echo += rng.uniform(0, 3) * np.exp(-(((radius - 1.15) / rng.uniform(0.05, 0.3)) ** 2))
    grain = rng.normal(size=(2, size, size))
    speckle = np.hypot(*ndimage.gaussian_filter(grain, (0, 0.6, rng.uniform(0.6, 2))))
    level = np.log(echo * speckle / speckle.mean() + rng.uniform(0.1, 1))
    return restyled((255 * (level - level.min()) / np.ptp(level)).astype(np.uint8), rng)


def augmentation(labelled, copies=COPIES):
    def change(index, rng):
        image, own = labelled["images"][index], np.random.default_rng([index, rng.integers(2**32)])
        if own.random() < OPEN_VALVE_SHARE:
            image = with_open_valve(image, labelled["masks"][index] == 1, own)
        return restyled(image, rng)

    rng = np.random.default_rng(0)
    return Augmentation(change, copies, [other_anatomy(rng) for _ in range(NEGATIVES)])
