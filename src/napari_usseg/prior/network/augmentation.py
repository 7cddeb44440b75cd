"""Training samples: a distorted view of a label, a prompt and a poor start."""

from dataclasses import dataclass

import numpy as np

from napari_usseg.base.types import Array
from napari_usseg.prior import outlines as ol
from napari_usseg.prior.network.features import Prompts
from napari_usseg.prior.network.loss import Targets
from napari_usseg.prior.network.pyramids import ImagePyramids
from napari_usseg.prior.network.sampling import Views
from napari_usseg.prior.prompts import PROMPT_KINDS, fitted_to_prompt, imitate_prompts

# All of these were set by hand, on patients held out from the ventricles' training split.
_PROMPT_SHARES = {"none": 0.27, "point": 0.22, "box": 0.2, "landmarks": 0.25, "contour": 0.06}
_DECOY_SHARE = 0.06
_NEGATIVE_SHARE = 0.25  # of the decoys
_PAIRED_SHARE = 0.5
_UNPROMPTED_PAIRS = 0.75
_OTHER_STRUCTURE_SHARE = 0.15  # of the prompts
_ORIGINAL_SHARE = 0.55  # of the samples, where an image has augmented copies
# Standard deviations of the distortions, as logarithms, radians or object sizes.
_STRETCH, _ROLL, _TONE, _GAIN, _BLUR = 0.09, 0.08, 0.55, 0.25, 0.3
_START_SCALE, _START_SHIFT, _START_TILT = 0.22, 0.22, 0.15
_FREE_ROLL = 3  # points
_DRAWING_ERROR = 0.035
_WRONG_MIRROR = 0.15  # object sizes by which a start's mirror image may be the better one
_WRONG_SIDE, _WRONG_SIDE_SHARE = 0.5, 0.4  # beyond that many sizes, this share stays as decoys


@dataclass(frozen=True)
class LabelledPyramids:
    """What the networks are trained on. Axis 0 of the arrays is the label.

    Attributes
    ----------
    pyramids : ImagePyramids
        One for each label, then as many again for each augmented copy, then the `negatives`.
    negatives : int
        How many pyramids show no structure, round an outline of unit size at the origin.
    sets : (labels, borders, POINTS) complex array
    labelled : (labels, borders) bool array
        False where the set holds only a guess.
    has_base_plane : (borders,) bool array
    structures : int
        How many of the first borders a prompt may mark.
    sequences : (labels,) int array
        Equal for frames of one cine.
    views : (labels, views) array
        1 for the view that the image shows and 0 for the others, or NaN where unknown.
    """

    pyramids: ImagePyramids
    negatives: int
    sets: Array
    labelled: Array
    has_base_plane: Array
    structures: int
    sequences: Array
    views: Array

    @property
    def paired(self) -> bool:
        """Whether some labels have a partner: another frame of their cine."""
        return len(np.unique(self.sequences)) < len(self.sequences)

    @property
    def class_count(self) -> int:
        """The classes are the views, and then whether the image is mirrored."""
        return self.views.shape[1] + (self.views.shape[1] > 0)


@dataclass(frozen=True)
class AugmentedSamples:
    """Axis 0 of every array is the sample. Outline sets are as the sample's view shows them.

    A decoy shows something other than the structure, so that the network learns to say so. Where
    `paired` is set, samples 2k and 2k + 1 are partners: two frames of a cine, distorted alike.
    """

    views: Views
    truths: Array
    labelled: Array
    starts: Array
    prompts: Prompts
    decoys: Array
    paired: Array
    classes: Array

    def targets(self, items: Array, sets: Array, moved: Array) -> Targets:
        """What a network should have answered for these samples, whose `sets` it has `moved`."""
        truth = self.truths[items], self.labelled[items], ~self.decoys[items]
        return Targets.of(sets, moved, *truth, self.classes[items])


def make_samples(
    data: LabelledPyramids, count: int, rng: np.random.Generator, distortion: float = 1.0
) -> AugmentedSamples:
    """An even `count` of random samples. `distortion` scales their stretch and tilt."""
    total, upright = len(data.sets), bool(data.has_base_plane.any())
    labels = rng.integers(total, size=count)
    paired = _pair_up(labels, data.sequences, rng) if data.paired else np.zeros(count, bool)
    like = np.arange(count) - np.arange(count) % 2 * paired
    truths, warps, mirror = distorted(data.sets[labels], upright, like, rng, distortion)
    decoys = rng.random(count) < _DECOY_SHARE
    truths[decoys] = _elsewhere(truths[decoys], upright, rng)
    first_negative = len(data.pyramids.maps) - data.negatives
    images = labels.copy()
    if (copies := first_negative // total) > 1:
        copy = rng.integers(1, copies, size=count) * (rng.random(count) > _ORIGINAL_SHARE)
        images += total * copy[like]
    negative = decoys & (rng.random(count) < _NEGATIVE_SHARE)
    images[negative] = first_negative + rng.integers(data.negatives, size=negative.sum())
    truths[negative] = ol.normalised_sets(truths[negative])
    starts, wrong_side = _poor_starts(truths, data.sets, upright, rng)
    labelled = data.labelled[labels]
    decoys |= wrong_side & labelled.all(axis=1)
    prompts = _add_prompts(starts, truths, labelled[:, : data.structures], paired, rng)
    views = random_views(images, warps, truths.shape[1], like, rng)
    classes = np.hstack([data.views[labels], mirror[:, None]])[:, : data.class_count]
    return AugmentedSamples(views, truths, labelled, starts, prompts, decoys, paired, classes)


def random_views(
    images: Array, warps: Array, borders: int, like: Array, rng: np.random.Generator
) -> Views:
    """Views with random tones, gains and blurs, each as the one at its index in `like`."""
    count = len(images)
    tones, blurs = np.exp(rng.normal(0, _TONE, count)), np.exp(rng.normal(0, _BLUR, count))
    gains = np.exp(_GAIN * waves(count * borders, rng).real).reshape(count, borders, -1)
    return Views(images, warps, tones[like], gains[like], blurs[like])


def waves(count: int, rng: np.random.Generator) -> Array:
    """Smooth random complex values round an outline; each part has unit variance."""
    orders = np.arange(-4, 5)
    strengths = 1 / np.maximum(np.abs(orders), 1)
    amplitudes = ol.as_complex(rng.normal(size=(count, len(orders), 2))) * strengths
    basis = np.exp(2j * np.pi * np.outer(orders, np.arange(ol.POINTS)) / ol.POINTS)
    return amplitudes @ basis / np.linalg.norm(strengths)


def _pair_up(labels: Array, sequences: Array, rng: np.random.Generator) -> Array:
    """Replace some odd `labels` by another frame of the even one before; say which are pairs."""
    order = np.argsort(sequences, kind="stable")
    ranked, own = sequences[order], sequences[labels[::2]]
    first = ranked.searchsorted(own)
    length = ranked.searchsorted(own, side="right") - first
    step = 1 + rng.integers(np.maximum(length - 1, 1))
    others = order[first + (np.argsort(order)[labels[::2]] - first + step) % length]
    chosen = (length > 1) & (rng.random(len(own)) < _PAIRED_SHARE)
    labels[1::2][chosen] = others[chosen]
    return np.repeat(chosen, 2)


def distorted(
    sets: Array, upright: Array | bool, like: Array, rng: np.random.Generator, strength: float = 1.0
) -> tuple[Array, Array, Array]:
    """Sets mirrored at random and mapped by z -> a z + b conj(z); the inverse warps; the mirroring.

    Each set is distorted as the one at its index in `like`.
    """
    mirror = (rng.random((len(sets), 1)) < 0.5)[like]
    # Without a base, a structure may lie at any tilt; its points are renumbered from the top.
    roll = np.where(upright, 0, _FREE_ROLL).reshape(-1, 1)
    steps = np.rint(rng.normal(0, roll, mirror.shape)).astype(int)[like]
    a = np.exp(1j * rng.normal(steps * 2 * np.pi / ol.POINTS, strength * _ROLL))[like]
    b = a * ol.as_complex(rng.normal(0, strength * _STRETCH, (*mirror.shape, 2)))[like]
    sets = np.where(mirror[..., None], ol.mirrored(sets), sets)
    sets = np.take_along_axis(sets, ((np.arange(ol.POINTS) - steps) % ol.POINTS)[:, None], axis=2)
    warps = np.hstack([a.conj(), -b]) / (1 - np.abs(b) ** 2)
    warps = np.where(mirror, warps[:, ::-1].conj(), warps)
    return a[..., None] * sets + b[..., None] * sets.conj(), warps, mirror[:, 0]


def _poor_starts(
    truths: Array, sets: Array, upright: bool, rng: np.random.Generator
) -> tuple[Array, Array]:
    """The shapes of other labels at roughly the right place and size; and which of them have
    their neighbours on the wrong side."""
    each = (len(truths), 1, 1)
    shapes = ol.normalised_sets(sets)[rng.integers(len(sets), size=(len(truths), 2))].mean(1)
    shapes = np.where(rng.random(each) < 0.5, ol.mirrored(shapes), shapes)
    wrong_side = np.zeros(len(truths), bool)
    if sets.shape[1] > 1:  # no move brings a neighbour round from the other side
        wanted = ol.normalised_sets(truths).mean(axis=2)
        centres = shapes.mean(axis=2)
        gain = (np.abs(centres - wanted) - np.abs(centres.conj() - wanted)).mean(axis=1)
        wrong_side = (gain > _WRONG_SIDE) & (rng.random(len(gain)) < _WRONG_SIDE_SHARE)
        turned = (gain > _WRONG_MIRROR) & ~wrong_side
        shapes[turned] = ol.mirrored(shapes[turned])
    pose = np.exp(
        rng.normal(0, _START_SCALE, each) + 1j * rng.normal(0, _START_TILT * upright, each)
    )
    shift = ol.as_complex(rng.normal(0, _START_SHIFT, (*each, 2)))
    first = truths[:, :1]
    starts = first.mean(2, keepdims=True) + ol.size_of(first)[..., None] * (shift + pose * shapes)
    return starts, wrong_side


def _add_prompts(
    starts: Array, truths: Array, labelled: Array, paired: Array, rng: np.random.Generator
) -> Prompts:
    """A random prompt for each sample, to which its start is fitted in place."""
    count, structures = labelled.shape
    names = rng.choice(list(_PROMPT_SHARES), count, p=list(_PROMPT_SHARES.values()))
    borders = np.zeros(count, int)
    if structures > 1:
        others = rng.random(count) < _OTHER_STRUCTURE_SHARE
        borders[others] = rng.integers(1, structures, size=np.count_nonzero(others))
        borders = np.where(labelled[np.arange(count), borders], borders, labelled.argmax(axis=1))
    if paired.any():
        names[paired & (rng.random(count) < _UNPROMPTED_PAIRS)] = "none"
    prompts = Prompts(np.full(count, -1), np.zeros((count, ol.POINTS), complex), borders)
    for index, (kind, length) in enumerate(PROMPT_KINDS.items()):
        for border in range(structures):
            items = np.flatnonzero((names == kind) & (borders == border))
            points = imitated(kind, truths[items, border], rng)
            prompts.kinds[items], prompts.points[items, :length] = index, points
            fitted = fitted_to_prompt(kind, starts[items, border], points)
            starts[items] = ol.with_border(starts[items], border, fitted)
    return prompts


def imitated(kind: str, truths: Array, rng: np.random.Generator) -> Array:
    """Prompts from hands of varying care. Clicks and drawn outlines vary most."""
    scale = np.exp(rng.normal(0, 0.5 if kind in ("point", "contour") else 0.2, len(truths)))
    if kind != "contour":
        return imitate_prompts(kind, truths, rng, scale)
    return truths + (_DRAWING_ERROR * ol.size_of(truths) * scale)[:, None] * waves(len(truths), rng)


def _elsewhere(sets: Array, upright: bool, rng: np.random.Generator) -> Array:
    """Outline sets moved off their structure or, if it has a base, turned on it."""
    each = (len(sets), 1, 1)
    centres, sizes = sets[:, :1].mean(axis=2, keepdims=True), ol.size_of(sets[:, :1])[..., None]
    turned = upright & (rng.random(each) < 0.5)
    turn = np.exp(1j * turned * rng.uniform(np.pi / 2, 3 * np.pi / 2, each))
    distance = np.where(turned, rng.uniform(0, 0.5, each), rng.uniform(0.9, 1.4, each))
    shift = distance * np.exp(2j * np.pi * rng.random(each)) * sizes
    return centres + shift + (sets - centres) * turn * rng.uniform(0.6, 1.1, each)
