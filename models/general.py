"""Rebuild the bundled general model from three open data sets and simulated scans.

python models/general.py DATA [--out FILE] [--without ORGAN] [--effort SHARE]

DATA holds `<organ>/cases.csv` and `<organ>/train/{images,labels}/<name>.png` for `breast`,
`carotid` and `head`. Settings were chosen with `--without`, on the organ that was left out.
"""

import argparse
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import imageio.v3 as iio
import numpy as np
import pandas as pd
from scipy import ndimage

from napari_usseg.base.steps import finish
from napari_usseg.geometry.contours import anticlockwise
from napari_usseg.geometry.masks import rasterise, trace
from napari_usseg.image.frame import Frame
from napari_usseg.prior import outlines as ol
from napari_usseg.prior.bundled import FOLDER
from napari_usseg.prior.encoding import Learned
from napari_usseg.prior.field import Field
from napari_usseg.prior.model import Prior
from napari_usseg.prior.network.any_scale import CIRCLE, any_scale_samples, scaled_pyramids
from napari_usseg.prior.network.augmentation import LabelledPyramids
from napari_usseg.prior.network.pyramids import ImagePyramids
from napari_usseg.prior.network.training import Pretrained, Recipe, Schedule, train
from napari_usseg.prior.prompt_regression import PromptRegressor
from napari_usseg.prior.shape.model import ShapeModel
from napari_usseg.prior.structures import Structures
from napari_usseg.speckle.scanner_styles import STYLES
from napari_usseg.speckle.scenes import random_scan, smooth_noise

TERMS = (
    "CC BY 4.0. Trained on BrEaST (Pawłowska et al., 2024), Common Carotid Artery Ultrasound "
    "Images (Momot, 2022), HC18 (van den Heuvel et al., 2018) and simulated scans."
)
SHARES = {"breast": 0.3, "carotid": 0.07, "head": 0.11, "simulated": 0.52}
COPIES = {"breast": 8, "carotid": 8, "head": 8}
HINGED = 0.5
SIMULATED = 6000
RECIPE = Recipe(48, (1, 2, 4, 8), rate=0.003, decay=0.12)
ROUNDS = 3000
SHAPES = 200  # from which the shape model and the prompt regressor are fitted
COPY_STYLES = ("uneven gain", "clutter", "speckle reduction", "sharpening", "black blood")


@dataclass(frozen=True)
class Example:
    source: str
    outline: np.ndarray
    field: Field
    pyramids: list[ImagePyramids]

    @classmethod
    def of(cls, source, frame, contour, rng):
        field = Field.of(frame, turn=1)
        outline = ol.matched(ol.as_points(field.upright(anticlockwise(contour))), CIRCLE, False)
        hinged, has_base = ol.correspond([ol.as_points(field.upright(anticlockwise(contour)))])
        upright = has_base and abs(np.angle(hinged[0].mean() - hinged[0, ol.APEX])) < 0.4
        if source == "simulated" and upright and rng.random() < HINGED:
            source, outline = "hinged", hinged[0]
        return cls(source, outline, field, scaled_pyramids(frame, field, outline, rng))


def changed(image, mask, scanned, rng):
    """A smaller, warped and restyled copy of a labelled scan. Some have their greys inverted."""
    size = np.sqrt(mask.sum())
    step = max(size / rng.uniform(50, 130), 1.2)
    shape = tuple(int(n / step) for n in image.shape)
    strength = rng.uniform(0, 0.07) * size
    at = step * np.indices(shape, np.float32)
    at += [strength * smooth_noise(shape, 0.7 * size / step, rng) for _ in range(2)]
    grey = ndimage.map_coordinates(ndimage.uniform_filter(image, round(step)), at, order=1) / 255
    mask, scanned = (ndimage.map_coordinates(each, at, order=0) for each in (mask, scanned))
    for name in COPY_STYLES:
        share, change = STYLES[name]
        if rng.random() < 0.6 * share:
            grey = change(grey, scanned, rng).clip(0, 1)
    if rng.random() < 0.08:
        grey = grey.max() - grey
    whole = np.array([(0, 0), (shape[0], 0), shape, (0, shape[1])]) - 0.5
    return Frame(np.rint(255 * grey).astype(np.uint8), None, scanned, whole), trace(mask)


def real_examples(data, organ, rng):
    folder = Path(data) / organ
    for name in pd.read_csv(folder / "cases.csv").query("split == 'train'").name:
        image = iio.imread(folder / "train" / "images" / f"{name}.png")
        mask = iio.imread(folder / "train" / "labels" / f"{name}.png") == 1
        frame = Frame(image)
        frame.include(mask)
        scanned = rasterise(frame.sector, frame.shape)
        for _ in range(COPIES[organ] // 3):
            yield Example.of(organ, frame, trace(mask), rng)
        for _ in range(COPIES[organ]):
            yield Example.of(organ, *changed(image, mask, scanned, rng), rng)


def simulated_examples(count, rng):
    for _ in range(count):
        scan = random_scan(rng)
        yield Example.of("simulated", Frame(scan.image, sector=scan.sector), scan.contour, rng)


def fit(examples, rounds, rng, networks=2, start=None):
    """The general prior, from prepared examples."""
    sources = pd.Series([example.source for example in examples])
    shares = (sources.map(SHARES) / sources.map(sources.value_counts())).to_numpy()
    shares = shares / shares.sum()
    count, outlines = len(examples), np.array([example.outline for example in examples])
    by_scale = zip(*(example.pyramids for example in examples), strict=True)
    data = LabelledPyramids(
        ImagePyramids.joined([each for scale in by_scale for each in scale]),
        negatives=0,
        sets=outlines[:, None],
        labelled=np.ones((count, 1), bool),
        has_base_plane=np.zeros(1, bool),
        structures=1,
        sequences=np.arange(count),
        views=np.zeros((count, 0)),
    )
    depths = np.array([example.field.depth for example in examples])
    draw = partial(any_scale_samples, data, shares, depths, (sources == "hinged").to_numpy())
    appearance = finish(train(data, Schedule(RECIPE, rounds, draw, start and Pretrained(start.learned.appearance.networks, (0,), True), networks), rng))
    some = rng.choice(count, SHAPES, replace=False, p=shares)
    regressor = PromptRegressor.fit(outlines[some], [examples[i].field for i in some], rng)
    shape = ShapeModel.fit(list(ol.smooth_contour(outlines[some], False)))
    structures = Structures.single(False, regressor.template)
    return Prior(
        Learned(structures, (shape,), (regressor,), appearance, terms=TERMS, is_general=True)
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, default=FOLDER / "general.usprior")
    parser.add_argument("--without", choices=list(COPIES), help="leave this organ out")
    parser.add_argument("--effort", type=float, default=1.0, help="scales the training time")
    arguments = parser.parse_args()
    examples = list(simulated_examples(SIMULATED, np.random.default_rng(0)))
    for seed, organ in enumerate(COPIES, 1):
        if organ != arguments.without:
            examples += real_examples(arguments.data, organ, np.random.default_rng(seed))
    fit(examples, round(arguments.effort * ROUNDS), np.random.default_rng(0)).save(arguments.out)


if __name__ == "__main__":
    main()
