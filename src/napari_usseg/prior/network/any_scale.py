"""Training samples for a network that outlines a structure of unknown shape and size.

A click says nothing of size, so its starts have every size. The network learns to move those that
are within reach of the structure, and to say of each move whether it ended on the structure.
"""

from dataclasses import dataclass, replace

import numpy as np

from napari_usseg.base.types import Array
from napari_usseg.image.frame import Frame
from napari_usseg.prior import outlines as ol
from napari_usseg.prior.field import Field
from napari_usseg.prior.network.augmentation import (
    AugmentedSamples,
    LabelledPyramids,
    distorted,
    imitated,
    random_views,
)
from napari_usseg.prior.network.features import Prompts
from napari_usseg.prior.network.loss import Targets
from napari_usseg.prior.network.pyramids import ImagePyramids
from napari_usseg.prior.prompts import PROMPT_KINDS, fitted_to_prompt

CIRCLE = ol.normalised(-np.exp(2j * np.pi * (np.arange(ol.POINTS) - ol.APEX) / ol.POINTS))
"""The outline of unit size from which searches start."""
SCALE_RATIO = 2.6
"""Between the sizes that neighbouring pyramids of one image serve."""
MARGIN = 1.8
"""Round the outline of a pyramid's own size, in that size."""
LARGEST = 0.75
"""The largest start, as a share of the field's depth."""

# Set by hand, leaving one organ out of training at a time.
_PROMPT_SHARES = {"none": 0.06, "point": 0.56, "box": 0.3, "landmarks": 0.02, "contour": 0.06}
_HINGED_SHARES = {"none": 0.2, "point": 0.25, "box": 0.1, "landmarks": 0.45}
_SCALES = np.arange(-2, 2)  # of the pyramids of a label, in powers of `SCALE_RATIO`
_SMALLEST_START = 5.0  # pixels
_ANY_SIZE_SHARE = 0.55  # of the clicks
_OFF_CENTRE_SHARE = 0.15  # of the clicks
_START_SCALE, _START_SHIFT = 0.25, 0.1  # standard deviations: a logarithm, and object sizes
_CIRCLE_SHARE = 0.7
_REACH_SCALE, _REACH_SHIFT = 0.62, 0.6  # as above: a start beyond either need not get there
_HALF_FOUND = 0.1  # mean distance in object sizes, at which the Dice overlap is about 0.8


@dataclass(frozen=True)
class AnyScaleSamples(AugmentedSamples):
    """Samples whose starts may be far too large or too small."""

    def targets(self, items: Array, sets: Array, moved: Array) -> Targets:
        """Moves are taught within reach; "found" is how near the border the move ended."""
        truths = self.truths[items]
        size, true_size = ol.size_of(sets), ol.size_of(truths)
        shift = np.abs((sets - truths).mean(axis=-1)) / np.maximum(size, true_size)
        within = (np.abs(np.log(size / true_size + 1e-9)) < _REACH_SCALE) & (shift < _REACH_SHIFT)
        within |= self.prompts.kinds[items, None] > 0
        targets = Targets.of(sets, moved, truths, within, within[:, 0], self.classes[items])
        miss = targets.distance.mean(axis=-1) * 2 / (1 + ol.size_of(moved) / true_size)
        return replace(targets, found=1 / (1 + (miss[..., None] / _HALF_FOUND) ** 4))


def scaled_pyramids(
    frame: Frame, field: Field, outline: Array, rng: np.random.Generator
) -> list[ImagePyramids]:
    """Pyramids for starts that are smaller than an upright outline, as large, and larger."""
    centre, details = outline.mean(), 2 ** rng.uniform(-1.3, np.where(_SCALES, -0.5, 0.2))
    return [
        ImagePyramids.around(
            frame, field, centre + (outline - centre) * scale, MARGIN, detail, True
        )
        for scale, detail in zip(SCALE_RATIO**_SCALES, details, strict=True)
    ]


def any_scale_samples(
    data: LabelledPyramids,
    shares: Array,
    depths: Array,
    hinged: Array,
    count: int,
    rng: np.random.Generator,
) -> AnyScaleSamples:
    """Random samples from labels that are drawn with the chances `shares`.

    `data` holds the `scaled_pyramids` of all labels, smallest scale first, and `depths` the depth
    of each label's field. Labels that are `hinged` run from hinge to hinge, as those of a user's
    structure with a base do. They prepare the networks for such labels, and are never searched for.
    """
    total, own = len(data.sets), np.arange(count)
    labels = rng.choice(total, count, p=shares)
    truths, warps, _ = distorted(data.sets[labels], hinged[labels], own, rng)
    truth = truths[:, 0]
    centres, sizes = truth.mean(axis=1, keepdims=True), ol.size_of(truth)
    names = rng.choice(list(_PROMPT_SHARES), count, p=list(_PROMPT_SHARES.values()))
    has_base = hinged[labels]
    names[has_base] = rng.choice(
        list(_HINGED_SHARES), has_base.sum(), p=list(_HINGED_SHARES.values())
    )

    least, most = (_SCALES[[0, -1]] + (-0.5, 0.5)) * np.log(SCALE_RATIO)
    any_size = rng.uniform(
        np.log(_SMALLEST_START / sizes).clip(least, -0.2),
        np.log(LARGEST * depths[labels] / sizes).clip(0.2, most),
    )
    searching = (names == "point") & (rng.random(count) < _ANY_SIZE_SHARE) & ~has_base
    growth = np.where(searching, any_size, rng.normal(0, _START_SCALE, count))
    scale = np.rint(growth / np.log(SCALE_RATIO)).clip(*_SCALES[[0, -1]]).astype(int) * searching
    others = ol.normalised(data.sets[rng.integers(total, size=count), 0])
    others = np.where((names == "none")[:, None], ol.normalised(truth), others)
    blend = (
        rng.random((count, 1)) * ((rng.random(count) > _CIRCLE_SHARE) | (names == "none"))[:, None]
    )
    shapes = ol.normalised(CIRCLE + blend * (others - CIRCLE))
    alike = rng.choice(np.flatnonzero(hinged), (2, has_base.sum()))
    shapes[has_base] = ol.normalised(ol.normalised(data.sets[alike, 0]).mean(axis=0))
    shift = ol.as_complex(rng.normal(0, _START_SHIFT, (count, 1, 2)))
    starts = centres + sizes[:, None] * (shift + np.exp(growth)[:, None] * shapes)

    prompts = Prompts(np.full(count, -1), np.zeros_like(truth), np.zeros(count, int))
    for index, (kind, length) in enumerate(PROMPT_KINDS.items()):
        items = np.flatnonzero(names == kind)
        points = imitated(kind, truth[items], rng)
        if kind == "point":
            rim = truth[items, rng.integers(ol.POINTS, size=len(items)), None]
            anywhere = centres[items] + rng.uniform(0, 0.8, rim.shape) * (rim - centres[items])
            points = np.where(rng.random(rim.shape) < _OFF_CENTRE_SHARE, anywhere, points)
        prompts.kinds[items], prompts.points[items, :length] = index, points
        starts[items] = fitted_to_prompt(kind, starts[items], points)

    views = random_views(labels + total * (scale - _SCALES[0]), warps, 1, own, rng)
    return AnyScaleSamples(
        views,
        truths,
        np.ones((count, 1), bool),
        starts[:, None],
        prompts,
        scale != 0,
        np.zeros(count, bool),
        np.zeros((count, 0)),
    )
