"""Find an outline with the networks that learned how its border looks."""

from dataclasses import dataclass, replace

import numpy as np

from napari_usseg.base.types import Array
from napari_usseg.prior import network
from napari_usseg.prior import outlines as ol
from napari_usseg.prior.canvas import Canvases
from napari_usseg.prior.features import describe, interpret
from napari_usseg.prior.field import Field
from napari_usseg.prior.novelty import Novelty
from napari_usseg.prior.prompts import PROMPT_KINDS, mirrored_prompt
from napari_usseg.prior.sampling import REACH, Views
from napari_usseg.speckle.frame import Frame

_SEARCH_MOVES = 2
_SEARCH_DETAIL = 0.5
_SIZE_DOUBT = 0.5  # how far, as a logarithm, the true size may be from the expected one
_SAME_OUTLINE = 0.15  # mean distance between points, in object sizes
# Each of these alone halves the confidence.
_FAILING_SPREAD, _BARELY_FOUND, _BARELY_FAMILIAR = 0.06, 2.7, 1.35
# Polishing looks from slightly different outlines, whose errors partly cancel.
_JITTER = 0.03 * np.array([1, -1, 1j, -1j])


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
        See `Novelty`. Only a polished fit has it measured.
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
        close = 1 / (1 + (self.spread.mean() / _FAILING_SPREAD) ** 6)
        found = 0.5 + 0.5 * np.tanh(self.found - _BARELY_FOUND)
        familiar = 0.5 + 0.5 * np.tanh(5 * (_BARELY_FAMILIAR - self.novelty))
        return float(close * found * familiar)

    @property
    def merit(self) -> float:
        """Compares fits of one image: higher is better."""
        return float(_merit(self.error, self.found))


@dataclass(frozen=True)
class Appearance:
    """Networks that were trained apart. A prompt is its kind and its upright points."""

    networks: tuple[list[Array], ...]
    novelty: Novelty

    def search(self, frame: Frame, field: Field, starts: Array, kind: str, prompt: Array) -> Fit:
        """The most promising rough outline from upright `starts`, the likeliest size first."""
        canvas = Canvases.around(frame, field, starts, REACH, _SEARCH_DETAIL)
        expected_size = ol.size_of(starts[0])
        for _ in range(_SEARCH_MOVES + (kind == "none")):
            outlines, errors, found, _ = self._move(canvas, starts, kind, prompt)
            starts = outlines.mean(axis=0)
        oddness = (np.log(ol.size_of(starts) / expected_size + 1e-9) / _SIZE_DOUBT) ** 2 / 2
        best = starts[(_merit(errors.mean(axis=0), found.mean(axis=0)) - oddness).argmax()]
        same = np.abs(starts - best).mean(axis=1) <= _SAME_OUTLINE * ol.size_of(best)
        return Fit.pooled(outlines[:, same], errors[:, same], found[:, same])

    def polish(
        self, frame: Frame, field: Field, outline: Array, kind: str, prompt: Array, moves: int
    ) -> Fit:
        """Improve an outline that is already close."""
        canvas = Canvases.around(frame, field, outline, REACH)
        for _ in range(moves):
            starts = outline + _JITTER[:, None] * ol.size_of(outline)
            outlines, errors, found, features = self._move(canvas, starts, kind, prompt)
            fit = Fit.pooled(outlines, errors, found)
            outline = fit.outline
        return replace(fit, novelty=self.novelty.of(features))

    def _move(
        self, canvas: Canvases, outlines: Array, kind: str, prompt: Array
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


def _merit(errors: Array, found: Array | float) -> Array:
    return -np.logaddexp(0, -found) - 2 * np.log(errors.mean(axis=-1))
