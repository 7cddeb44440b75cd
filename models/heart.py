"""Rebuild the bundled heart model from the CAMUS training patients.

python models/heart.py DATA [--out FILE]

DATA holds `ventricle/cases.csv` and `ventricle/train/{images,labels,heart}/<name>.png`. `labels`
has the cavity of every image, and `heart` all three structures of the four-chamber images.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import imageio.v3 as iio
import numpy as np
import pandas as pd
from scipy import ndimage

import napari_usseg as us
from napari_usseg.geometry.base_line import base_corners
from napari_usseg.geometry.contours import centroid, points_at, size_of
from napari_usseg.geometry.masks import trace
from napari_usseg.prior.bundled import FOLDER
from napari_usseg.prior.examples import Augmentation
from napari_usseg.prior.network.appearance import Calibration
from napari_usseg.speckle import phantoms
from napari_usseg.speckle.scanner_styles import restyled

STRUCTURES = {"cavity": 1, "myocardium": 2, "atrium": 3}
TERMS = (
    "CC BY-NC-SA 4.0: non-commercial research only. Trained on CAMUS; cite Leclerc et al., "
    "IEEE TMI 38(9):2198-2210, 2019, doi:10.1109/TMI.2019.2900516."
)
# On 40 held-out training patients, an expected loss of 1.3 times the training images' median (here
# 0.031) flagged three quarters of the poor outlines. The limit of "found" lies between the
# training hearts and the breast, carotid and head training images. That tells organs apart, so the
# last limit is lenient, for other scanners' sake.
CALIBRATION = Calibration(loss=0.04, found=3.7, unfamiliarity=1.95)
EFFORT, COPIES = 3.0, 6
MOMENT_ORDER = 16  # keeps the file small; only the variational engine uses the moments
PHANTOMS = 8  # of each kind, with seeds that no test or benchmark uses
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


def add_phantoms(labelled):
    """Add simulated hearts, so that the model also outlines the package's sample cines."""
    for seed in range(1000, 1000 + PHANTOMS):
        heart = phantoms.beating_heart(2, 192 + 64 * (seed % 4), 0.8, seed, strain=-12 - seed % 12)
        ventricle = phantoms.beating_ventricle(frames=5, size=128 + 64 * (seed % 4), seed=seed)
        for view, cine, labels, frames in (
            ("4CH", heart, heart.labels, (0, 1)),
            (None, ventricle, ventricle.mask.astype(np.uint8), (0, 2)),
        ):
            name = f"phantom {seed} {view}"
            for frame in frames:
                row = labels[frame], cine.image[frame], cine.spacing, name, name, name, view
                for column, value in zip(labelled.values(), row, strict=True):
                    column.append(value)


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


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, default=FOLDER / "heart.usprior")
    arguments = parser.parse_args()
    labelled = load(arguments.data, "train")
    add_phantoms(labelled)
    prior = us.train_prior(
        **labelled,
        structures=STRUCTURES,
        start="scratch",
        augmentation=augmentation(labelled),
        order=MOMENT_ORDER,
        effort=EFFORT,
    )
    appearance = replace(prior.learned.appearance, calibration=CALIBRATION)
    us.Prior(replace(prior.learned, appearance=appearance, terms=TERMS)).save(arguments.out)
    print(prior.report.summary())


if __name__ == "__main__":
    main()
