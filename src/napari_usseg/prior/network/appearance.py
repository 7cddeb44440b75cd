"""Find outlines with the networks that learned how their borders look."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from napari_usseg.base.types import Array
from napari_usseg.prior import outlines as ol
from napari_usseg.prior.network import layers
from napari_usseg.prior.network.features import Answer, Prompts, describe, input_count, interpret
from napari_usseg.prior.network.out_of_distribution import OutOfDistribution
from napari_usseg.prior.network.pyramids import ImagePyramids
from napari_usseg.prior.network.sampling import Views
from napari_usseg.prior.prompts import PROMPT_KINDS, OrientedPrompt, mirrored_prompt

_SEARCH_MOVES, _FINALISTS = 2, 3
_SAME_OUTLINE = 0.15  # mean distance between points, in object sizes
# Polishing looks from slightly different outlines, whose errors partly cancel.
_JITTER = 0.02 * np.array([1, -1, 1j, -1j])

# Rank rival outlines. From a softmax fit on ventricles held out from the training split.
_MERIT_PER_FOUND, _MERIT_PER_LOG_ERROR, _MERIT_PER_LOG_VOTE = 2.0, -1.5, 1.2


class Calibration(NamedTuple):
    """The values that each halve the confidence alone.

    The defaults were fitted on ventricles held out from the training split.
    """

    loss: float = 0.072
    """The expected loss of overlap."""
    found: float = 3.3
    """The log odds that the image shows the structure."""
    unfamiliarity: float = 1.27
    """The distance of `OutOfDistribution`."""


@dataclass(frozen=True)
class Fit:
    """An upright outline set, and how far to trust it.

    Attributes
    ----------
    outlines : (borders, POINTS) complex array
    error : (borders, POINTS) array
        The distance to the border that the networks expect, in object sizes.
    disagreement : (borders, POINTS) array
        The standard deviation across the border between networks and views, in object sizes.
    found : float
        The log odds that the image shows the structures there.
    classes : (classes,) array
        The log odds of each view, and then of a mirrored display.
    unfamiliarity : float
        See `OutOfDistribution`. Only a polished fit has it measured.
    """

    outlines: Array
    error: Array
    disagreement: Array
    found: float
    classes: Array
    unfamiliarity: float = 1.0

    @classmethod
    def pooled(cls, answer: Answer, views: Array | slice) -> "Fit":
        """The consensus of all networks on some `views` of an answer."""
        sets, errors, found, classes = (part[:, views] for part in answer)
        outlines = _pooled(sets)
        disagreement = np.sqrt(_pooled(ol.across(outlines, sets) ** 2))
        odds = float(found.sum()) / found.size
        return cls(outlines, _pooled(errors), disagreement, odds, _pooled(classes))

    @property
    def spread(self) -> Array:
        """Each point's expected distance from the border on new images, in object sizes."""
        return 0.75 * (self.error + self.disagreement)

    @property
    def merit(self) -> float:
        """Compares fits of one image: higher is better."""
        return float(_merit(self.error, self.disagreement, self.found))

    def expected_loss(self, border: int) -> float:
        """About how much of one border's Dice overlap is lost."""
        outline = self.outlines[border]
        perimeter = np.abs(outline - outline[ol.NEXT]).sum() / ol.size_of(outline)
        # Overlap is lost along the perimeter. The powers fit held-out training images.
        errors = self.error[border].mean() ** 0.6 * self.disagreement[border].mean() ** 0.4
        return float(perimeter / 2 * errors)


@dataclass(frozen=True)
class Appearance:
    """Networks that were trained apart, and what judges their outlines."""

    networks: tuple[list[Array], ...]
    distribution: OutOfDistribution
    calibration: Calibration = field(default_factory=Calibration)

    @property
    def is_paired(self) -> bool:
        """Whether the networks can use one frame of a cine in outlining another."""
        channels, mixing = self.networks[0][:2]
        return channels.shape[1] == input_count(len(mixing), paired=True)

    @property
    def first_network(self) -> "Appearance":
        """With one network only, for moves that later ones will correct."""
        return replace(self, networks=self.networks[:1])

    def presence(self, fit: Fit) -> float:
        """Roughly the chance that a fit lies on the structures, however closely."""
        found = 0.5 + 0.5 * np.tanh(2 * (fit.found - self.calibration.found))
        familiar = 0.5 + 0.5 * np.tanh(10 * (self.calibration.unfamiliarity - fit.unfamiliarity))
        return float(found * familiar)

    def confidence(self, fit: Fit, border: int) -> float:
        """Roughly the chance that a border is its structure's, with a Dice above 0.85."""
        return self.presence(fit) / (1 + (fit.expected_loss(border) / self.calibration.loss) ** 7)

    def search(self, pyramids: ImagePyramids, starts: Array, prompt: OrientedPrompt) -> Fit:
        """The most promising rough fit from upright outline sets, the expected one first."""
        ends, border = starts, prompt.border
        moves = _SEARCH_MOVES + (prompt.kind == "none")
        if starts.shape[1] > 1:  # several borders cost more, so one network sorts the starts first
            for _ in range(moves - 1):
                answer, _ = self.first_network.move(pyramids, ends, prompt)
                ends = answer.sets[0]
            merits = _merit(answer.errors[0], answer.errors[0], answer.found[0].mean(axis=(1, 2)))
            merits -= _implausibility(ends[:, border], starts[0, border])
            ends, moves = ends[np.sort(np.argsort(-merits)[:_FINALISTS])], 1
        for _ in range(moves):
            answer, _ = self.move(pyramids, ends, prompt)
            ends = answer.sets.mean(axis=0)
        main, apart = ends[:, border], np.abs(ends[:, None] - ends).mean(axis=(2, 3))
        same = apart <= _SAME_OUTLINE * ol.size_of(main)[:, None]
        disagreement = ol.across(ends, answer.sets).std(axis=0)
        merits = _merit(answer.errors.mean(axis=0), disagreement, answer.found.mean(axis=(0, 2, 3)))
        merits += _MERIT_PER_LOG_VOTE * np.log(same.sum(axis=1))
        merits -= _implausibility(main, starts[0, border])
        return Fit.pooled(answer, same[merits.argmax()])

    def polish(
        self,
        pyramids: ImagePyramids,
        sets: Array,
        prompt: OrientedPrompt | None,
        moves: int,
        *,
        views: int = len(_JITTER),
        paired: bool = False,
        unfamiliarity: bool = True,
    ) -> list[Fit]:
        """Improve one outline set on each of the `pyramids`; they are already close.

        Each move averages up to four `views`. With `paired`, sets 2k and 2k + 1 are partners.
        Without `unfamiliarity`, that of the fits is not measured.
        """
        items = np.arange(len(sets) * views)
        images, view = np.divmod(items, views)
        partners = (images ^ 1) * views + view if paired else None
        jitter = _JITTER[view, None, None]
        for _ in range(moves):
            starts = sets[images] + jitter * ol.size_of(sets[:, :1, None])[images]
            answer, seen = self.move(pyramids, starts, prompt, images, partners)
            by_view = answer.sets.reshape(-1, len(sets), views, *sets.shape[1:]).swapaxes(1, 2)
            sets = _pooled(by_view)
        fits = [Fit.pooled(answer, slice(first, first + views)) for first in items[::views]]
        if not unfamiliarity:
            return fits
        distances = self.distribution.distances(seen).reshape(len(sets), views).mean(axis=1)
        return [replace(f, unfamiliarity=float(d)) for f, d in zip(fits, distances, strict=True)]

    def move(
        self,
        pyramids: ImagePyramids,
        sets: Array,
        prompt: OrientedPrompt | None,
        images: Array | int = 0,
        partners: Array | None = None,
    ) -> tuple[Answer, Array]:
        """Each network's answer for each outline set, and what it saw. Odd sets are mirrored."""
        count, borders, _ = sets.shape
        odd = np.arange(count) % 2 == 1
        seen = sets.astype(complex, order="C")
        seen[1::2] = ol.mirrored(sets[1::2])
        if prompt is not None and prompt.kind in PROMPT_KINDS:
            points = np.empty((count, len(prompt.points)), complex)
            points[::2], points[1::2] = prompt.points, mirrored_prompt(prompt.kind, prompt.points)
            kind = list(PROMPT_KINDS).index(prompt.kind)
            prompts = Prompts(np.full(count, kind), points, np.full(count, prompt.border))
        else:
            prompts = Prompts.none(count)
        if not self.is_paired:
            partners = None
        elif partners is None:
            partners = np.full(count, -1)
        features = describe(pyramids, Views.plain(odd, borders, images), seen, prompts, partners)
        outputs = np.array([layers.forward(weights, features) for weights in self.networks])
        moved, errors, found, classes = interpret(seen, outputs)
        classes[:, 1::2, -1:] *= -1
        moved[:, 1::2] = ol.mirrored(moved[:, 1::2])
        errors[:, 1::2] = errors[:, 1::2].take(ol.MIRROR_ORDER, -1)
        return Answer(moved, errors, found, classes), features


def _pooled(values: Array) -> Array:
    """The mean over networks and views. `mean` takes three times as long on arrays this small."""
    return values.sum(axis=(0, 1)) / (values.shape[0] * values.shape[1])


def _merit(errors: Array, disagreement: Array, found: Array | float) -> Array:
    product = errors.mean(axis=(-2, -1)) * (disagreement.mean(axis=(-2, -1)) + 1e-4)
    return _MERIT_PER_FOUND * found + _MERIT_PER_LOG_ERROR * np.log(product)


def _implausibility(outlines: Array, expected: Array) -> Array:
    """Counts against outlines that are far from the expected place or size. Set by hand."""
    shift = np.abs(outlines.mean(axis=1) - expected.mean()) / ol.size_of(expected)
    growth = np.log(ol.size_of(outlines) / ol.size_of(expected) + 1e-9)
    return np.minimum(shift**2, 1) + 0.5 * growth + 20 * np.maximum(np.abs(growth) - 0.5, 0) ** 2
