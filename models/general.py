"""Rebuild the bundled general model from three open data sets and simulated scans.

python models/general.py DATA [--out FILE] [--without ORGAN] [--effort SHARE]

DATA holds `<organ>/cases.csv` and `<organ>/train/{images,labels}/<name>.png` for `breast`,
`carotid` and `head`. The network first learns from simulated labels alone. It then goes on
with real labels among them.
"""

import argparse
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import imageio.v3 as iio
import numpy as np
import pandas as pd
from copies import changed, partly_hidden
from general_confidence import confidence_weights, observations, scans_to_judge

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
from napari_usseg.speckle.scenes import random_scan

TERMS = (
    "CC BY 4.0. Trained on BrEaST (Pawłowska et al., 2024), Common Carotid Artery Ultrasound "
    "Images (Momot, 2022), HC18 (van den Heuvel et al., 2018) and simulated scans."
)
ORGANS = ("breast", "head", "carotid")
SIMULATED = 24000
ORIGINALS, COPIES = 6, 18  # of each real image; the originals differ in their pyramids' detail
HIDDEN_SCENES, HIDDEN_COPIES = 4000, 4  # with parts that are no evidence
HINGED, UPRIGHT = 0.5, 0.4  # the share of outlines with a base below, and its tilt in radians
SHAPES = 200  # from which the shape model and the prompt regressor are fitted


@dataclass(frozen=True)
class Stage:
    """One training, with the share of its samples that each source gives."""

    recipe: Recipe
    rounds: int
    shares: dict[str, float]


REACHES = 1, 2, 4, 8
PRETRAINING = Stage(Recipe(64, REACHES, 0.002, 0.035), 26000, {"simulated": 0.92, "hinged": 0.08})
TUNING = Stage(
    Recipe(64, REACHES, 0.001, 0.05),
    6000,
    {"simulated": 0.42, "hinged": 0.04, "hidden scene": 0.15, "hidden copy": 0.04}
    | {"breast": 0.24, "head": 0.07, "carotid": 0.04},
)


@dataclass(frozen=True)
class Example:
    source: str
    outline: np.ndarray
    field: Field
    pyramids: list[ImagePyramids]

    @classmethod
    def of(cls, source, frame, contour, rng):
        field = Field.of(frame, turn=1)
        points = ol.as_points(field.upright(anticlockwise(contour)))
        outline = ol.matched(points, CIRCLE, False)
        if source == "simulated":
            (hinged,), has_base = ol.correspond([points])
            tilt = abs(np.angle(hinged.mean() - hinged[ol.APEX]))
            if has_base and tilt < UPRIGHT and rng.random() < HINGED:
                source, outline = "hinged", hinged
        return cls(source, outline, field, scaled_pyramids(frame, field, outline, rng))


def labelled_scans(data, organ):
    """The (image, mask) pairs of an organ's training split."""
    names = pd.read_csv(data / organ / "cases.csv").query("split == 'train'").name
    images, labels = (data / organ / "train" / kind for kind in ("images", "labels"))
    return [(iio.imread(images / f"{n}.png"), iio.imread(labels / f"{n}.png") == 1) for n in names]


def framed(image, mask):
    """A labelled scan's frame, and the mask of its sector."""
    frame = Frame(image)
    frame.include(mask)
    return frame, rasterise(frame.sector, frame.shape)


def real_examples(organ, scans, backgrounds, rng):
    for image, mask in scans:
        frame, scanned = framed(image, mask)
        for _ in range(ORIGINALS):
            yield Example.of(organ, frame, trace(mask), rng)
        for _ in range(COPIES):
            yield Example.of(organ, *changed(image, mask, scanned, backgrounds, rng), rng)


def simulated_examples(count, backgrounds, rng):
    for _ in range(count):
        scan = random_scan(rng, backgrounds=backgrounds)
        yield Example.of("simulated", Frame(scan.image, sector=scan.sector), scan.contour, rng)


def hidden_examples(count, scans, backgrounds, rng):
    for _ in range(count):
        scan = random_scan(rng, backgrounds=backgrounds)
        frame = partly_hidden(Frame(scan.image, sector=scan.sector), scan.contour, rng)
        yield Example.of("hidden scene", frame, scan.contour, rng)
    for image, mask in scans:
        _, scanned = framed(image, mask)
        for _ in range(HIDDEN_COPIES):
            frame, contour = changed(image, mask, scanned, backgrounds, rng)
            yield Example.of("hidden copy", partly_hidden(frame, contour, rng), contour, rng)


def fit(examples, stage, effort, rng, start=None):
    """A general prior, whose network starts from that of the prior `start` if there is one."""
    sources = pd.Series([example.source for example in examples])
    shares = (sources.map(stage.shares) / sources.map(sources.value_counts())).to_numpy()
    shares, hinged = shares / shares.sum(), (sources == "hinged").to_numpy()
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
    draw = partial(any_scale_samples, data, shares, depths, hinged)
    trained = start and Pretrained(start.learned.appearance.networks, (0,), True)
    schedule = Schedule(stage.recipe, round(effort * stage.rounds), draw, trained, networks=1)
    appearance = finish(train(data, schedule, rng))
    some = rng.choice(count, SHAPES, replace=False, p=shares * ~hinged / shares[~hinged].sum())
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
    parser.add_argument("--without", choices=ORGANS, help="leave this organ out")
    parser.add_argument("--effort", type=float, default=1.0, help="scales the scenes and rounds")
    arguments = parser.parse_args()
    effort, seeded = arguments.effort, np.random.default_rng
    scans = {o: labelled_scans(arguments.data, o) for o in ORGANS if o != arguments.without}
    labelled = [pair for pairs in scans.values() for pair in pairs]
    backgrounds = [image for image, _ in labelled]
    examples = list(simulated_examples(round(effort * SIMULATED), backgrounds, seeded(0)))
    pretrained = fit(examples, PRETRAINING, effort, seeded(0))
    # Having seen no real label, this network meets the real scans as it will meet other organs.
    judged = scans_to_judge(labelled, seeded(9))
    table = np.array(list(observations(pretrained, judged, seeded(9))))
    print("Weights for prior/support.py:", *confidence_weights(table))
    for seed, (organ, pairs) in enumerate(scans.items(), 1):
        examples += real_examples(organ, pairs, backgrounds, seeded(seed))
    examples += hidden_examples(round(effort * HIDDEN_SCENES), labelled, backgrounds, seeded(8))
    fit(examples, TUNING, effort, seeded(0), pretrained).save(arguments.out)


if __name__ == "__main__":
    main()
