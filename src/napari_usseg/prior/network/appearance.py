"""Find an outline with the networks that learned how its border looks."""

from dataclasses import dataclass, replace

import numpy as np

from napari_usseg.base.types import Array
from napari_usseg.image.frame import Frame
from napari_usseg.prior import outlines as ol
from napari_usseg.prior.field import Field
from napari_usseg.prior.network import layers as network
from napari_usseg.prior.network.features import describe, interpret
from napari_usseg.prior.network.out_of_distribution import OutOfDistribution
from napari_usseg.prior.network.pyramids import ImagePyramids
from napari_usseg.prior.network.sampling import REACH, Views
from napari_usseg.prior.prompts import PROMPT_KINDS, mirrored_prompt

_SEARCH_MOVES = 2
_SEARCH_DETAIL = 0.5
_SAME_OUTLINE = 0.15  # mean distance between points, in object sizes
# Each of these alone halves the confidence.
_FAILING_LOSS, _BARELY_FOUND, _BARELY_FAMILIAR = 0.072, 3.3, 1.27
# Polishing looks from slightly different outlines, whose errors partly cancel.
_JITTER = 0.02 * np.array([1, -1, 1j, -1j])


@dataclass(frozen=True)
class Fit:
    """An upright outline, and how far to trust it.

    Attributes
    ----------
    error : (POINTS,) array
        The distance to the border that the networks expect, in object sizes.
    disagreement : (POINTS,) array
        The standard deviation across the border between networks and views, in object sizes.
    found : float
        The log odds that the image shows the structure there.
    novelty : float
        See `OutOfDistribution`. Only a polished fit has it measured.
    """

    outline: Array
    error: Array
    disagreement: Array
    found: float
    novelty: float = 1.0

    @classmethod
    def pooled(cls, outlines: Array, errors: Array, found: Array) -> "Fit":
        """The consensus of answers on axes (network, view)."""
        outline = outlines.mean(axis=(0, 1))
        disagreement = ol.across(outline, outlines).std(axis=(0, 1))
        return cls(outline, errors.mean(axis=(0, 1)), disagreement, float(found.mean()))

    @property
    def spread(self) -> Array:
        """Each point's expected distance from the border on new images, in object sizes."""
        return 0.75 * (self.error + self.disagreement)

    @property
    def confidence(self) -> float:
        """Roughly the chance that this is the structure, with a Dice above 0.85."""
        perimeter = np.abs(self.outline - self.outline[ol.NEXT]).sum() / ol.size_of(self.outline)
        # Overlap is lost along the perimeter. The powers fit held-out training images.
        loss = perimeter / 2 * self.error.mean() ** 0.6 * self.disagreement.mean() ** 0.4
        close = 1 / (1 + (loss / _FAILING_LOSS) ** 7)
        found = 0.5 + 0.5 * np.tanh(2 * (self.found - _BARELY_FOUND))
        familiar = 0.5 + 0.5 * np.tanh(10 * (_BARELY_FAMILIAR - self.novelty))
        return float(close * found * familiar)

    @property
    def merit(self) -> float:
        """Compares fits of one image: higher is better."""
        return float(_merit(self.error, self.disagreement, self.found))


@dataclass(frozen=True)
class Appearance:
    """Networks that were trained apart. A prompt is its kind and its upright points."""

    networks: tuple[list[Array], ...]
    novelty: OutOfDistribution

    def search(self, frame: Frame, field: Field, starts: Array, kind: str, prompt: Array) -> Fit:
        """The most promising rough outline from upright `starts`, the expected outline first."""
        canvas = ImagePyramids.around(frame, field, starts, REACH, _SEARCH_DETAIL)
        outlines = starts[None]
        for _ in range(_SEARCH_MOVES + (kind == "none")):
            outlines, errors, found, _ = self._move(canvas, outlines.mean(axis=0), kind, prompt)
        ends = outlines.mean(axis=0)
        same = (
            np.abs(ends[:, None] - ends).mean(axis=2) <= _SAME_OUTLINE * ol.size_of(ends)[:, None]
        )
        disagreement = ol.across(ends, outlines).std(axis=0)
        merits = _merit(errors.mean(axis=0), disagreement, found.mean(axis=0))
        merits += 1.2 * np.log(same.sum(axis=1)) - _oddness(ends, starts[0])
        best = same[merits.argmax()]
        return Fit.pooled(outlines[:, best], errors[:, best], found[:, best])

    def polish(
        self, frame: Frame, field: Field, outline: Array, kind: str, prompt: Array, moves: int
    ) -> Fit:
        """Improve an outline that is already close."""
        canvas = ImagePyramids.around(frame, field, outline, REACH)
        for _ in range(moves):
            starts = outline + _JITTER[:, None] * ol.size_of(outline)
            outlines, errors, found, features = self._move(canvas, starts, kind, prompt)
            fit = Fit.pooled(outlines, errors, found)
            outline = fit.outline
        return replace(fit, novelty=self.novelty.of(features))

    def _move(
        self, canvas: ImagePyramids, outlines: Array, kind: str, prompt: Array
    ) -> tuple[Array, Array, Array, Array]:
        """Each network's answer for each outline, and what it saw. Odd views are mirrored."""
        mirror = np.arange(len(outlines))[:, None] % 2 == 1
        seen = np.where(mirror, ol.mirrored(outlines), outlines)
        prompts = np.where(mirror, mirrored_prompt(kind, prompt), prompt)
        kinds = np.full(len(seen), list(PROMPT_KINDS).index(kind) if kind in PROMPT_KINDS else -1)
        features = describe(canvas, Views.plain(mirror[:, 0]), seen, kinds, prompts)
        outputs = np.array([network.forward(weights, features) for weights in self.networks])
        moved, errors, found = interpret(seen, outputs)
        return (
            np.where(mirror, ol.mirrored(moved), moved),
            np.where(mirror, errors[..., ol.MIRROR_ORDER], errors),
            found.mean(axis=-1),
            features,
        )


def _merit(errors: Array, disagreement: Array, found: Array | float) -> Array:
    """Ranks rival outlines. The weights come from a softmax fit on held-out training images."""
    return 2 * found - 1.5 * np.log(errors.mean(axis=-1) * (disagreement.mean(axis=-1) + 1e-4))


def _oddness(outlines: Array, expected: Array) -> Array:
    """Counts against outlines that are far from the expected place or size."""
    shift = np.abs(outlines.mean(axis=1) - expected.mean()) / ol.size_of(expected)
    growth = np.log(ol.size_of(outlines) / ol.size_of(expected) + 1e-9)
    return np.minimum(shift**2, 1) + 0.5 * growth + 20 * np.maximum(np.abs(growth) - 0.5, 0) ** 2
