"""From a prompt to learned outlines: search, polish, and weigh against the expected shape."""

from dataclasses import dataclass, replace

import numpy as np

from napari_usseg.base.types import Array
from napari_usseg.geometry.contours import apart
from napari_usseg.image.frame import Frame
from napari_usseg.prior import outlines as ol
from napari_usseg.prior.network.appearance import Appearance, Fit
from napari_usseg.prior.network.pyramids import ImagePyramids
from napari_usseg.prior.network.sampling import REACH
from napari_usseg.prior.prompt_regression import KINDS, PromptRegressor
from napari_usseg.prior.prompts import OrientedPrompt, fitted_to_prompt, mirrored_prompt
from napari_usseg.prior.structures import Structures

# Set by hand, on patients held out from the ventricles' training split.
_SEARCH_DETAIL = 0.5
_POLISH_MOVES = 2
_TURN_PENALTY = 3.0  # in merit: an atrium can pass for a ventricle upside down
_START_SCALES = np.array([1, 0.72, 1.35])
_SPARE_STARTS = [1, 2, 5]  # with several borders, one mirror image of each scale is enough
_START_GAP, _MOST_RINGS = 0.45, 3  # object sizes between the rings of starts without a prompt
_MIRROR_PENALTY = (
    4.0  # in log likelihood: displays are usually the way round that they were trained
)

# The bundled heart model, by its fingerprint, reaches most hearts from the expected outline alone.
# The limits were set on CAMUS training frames in other scanners' styles: within them, no result
# differed from that of the search from all starts. Other priors were not measured.
SHORT_SEARCH_PRIORS = frozenset({"5c72caf564229ad1"})
_SHORT_SEARCH_MOVES = 2
_LEAST_FOUND, _MOST_LOSS = 4.2, 0.045

_INDICES = np.arange(ol.POINTS)
_ERROR_CORRELATION = np.exp(-apart(_INDICES, _INDICES, ol.POINTS) / 4)


@dataclass(frozen=True)
class Locator:
    """Finds a prior's structures from a prompt for the one that `regressor` describes.

    With `short_search`, the expected outline is tried first, and the other starts only if it fails.
    """

    appearance: Appearance
    structures: Structures
    regressor: PromptRegressor
    label_count: int
    short_search: bool = False

    def locate(self, frame: Frame, prompts: list[OrientedPrompt]) -> tuple[OrientedPrompt, Fit]:
        """The best fit, and the way up in which it was found."""
        rough = [self.search(frame, prompt) for prompt in prompts]
        best = self.likeliest(np.array([[fit.merit for fit in rough]]))
        prompt, start = prompts[best], rough[best].outlines
        pyramids = ImagePyramids.around(frame, prompt.field, start, REACH)
        # Several borders settle one another, and a search without a prompt has had a move more.
        settled = len(start) > 1 and prompt.kind == "none"
        moves = _POLISH_MOVES - (settled or (self.short_search and _is_clear(rough[best])))
        (fit,) = self.appearance.polish(pyramids, start[None], prompt, moves)
        if prompt.kind in ("box", "landmarks"):
            fit = self._weighed_against_shape(fit, prompt)
        return prompt, fit

    @staticmethod
    def likeliest(merits: Array) -> int:
        """Which way up the display is, from the (frames, ways) merits of the fits in each."""
        return int((merits.mean(axis=0) - _TURN_PENALTY * np.arange(merits.shape[1])).argmax())

    def search(self, frame: Frame, prompt: OrientedPrompt) -> Fit:
        """A rough fit, from starts that cover what the prompt leaves open."""
        if self.short_search and _is_clear(fit := self._from_expected(frame, prompt)):
            return fit
        starts = self._starts(prompt)
        pyramids = ImagePyramids.around(frame, prompt.field, starts, REACH, _SEARCH_DETAIL)
        return self.appearance.search(pyramids, starts, prompt)

    def _from_expected(self, frame: Frame, prompt: OrientedPrompt) -> Fit:
        """A rough fit from the outline that the prompt implies."""
        sets = self.structures.around(prompt.border, self.regressor.predict(prompt))[None]
        pyramids = ImagePyramids.around(frame, prompt.field, sets, REACH, _SEARCH_DETAIL)
        for _ in range(_SHORT_SEARCH_MOVES):
            sets = self.appearance.first_network.move(pyramids, sets, prompt)[0].sets[0]
        both_ways = np.repeat(sets, 2, axis=0)  # the second is seen in a mirror
        return Fit.pooled(self.appearance.move(pyramids, both_ways, prompt)[0], slice(None))

    def _starts(self, prompt: OrientedPrompt) -> Array:
        """Outline sets to search from. Every second one is a mirror image."""
        expected = self.regressor.predict(prompt)
        centre, size = expected.mean(), ol.size_of(expected)
        pair = np.array([expected - centre, ol.mirrored(expected - centre)])
        if prompt.kind in ("none", "point"):
            starts = centre + (_START_SCALES[:, None, None] * pair).reshape(-1, ol.POINTS)
        else:
            starts = fitted_to_prompt(prompt.kind, centre + pair, prompt.points[None])
        if prompt.kind == "none":
            # Cover the places where the structure was in training.
            rings = min(int(3 * self.regressor.spread("none").mean() / _START_GAP) + 1, _MOST_RINGS)
            for ring in range(1, rings + 1):
                angles = np.arange(4 * ring)[:, None] * (np.pi / 2 / ring)
                shifts = ring * _START_GAP * size * np.exp(1j * angles)
                starts = np.vstack([starts, centre + np.tile(pair, (2 * ring, 1)) + shifts])
        around = self.structures.around
        sets = np.array([around(prompt.border, each, i % 2 == 1) for i, each in enumerate(starts)])
        if prompt.kind == "none" and sets.shape[1] > 1:
            return np.delete(sets, _SPARE_STARTS, axis=0)
        return sets

    def _weighed_against_shape(self, fit: Fit, prompt: OrientedPrompt) -> Fit:
        """The Gaussian posterior of the networks' outline and the prompt's, along the normals.

        Well-seen stretches then correct the doubtful ones, in the ways that the labels varied.
        """
        outline = fit.outlines[prompt.border]
        # Networks underrate their errors when they saw few labels, or none like this image.
        inflation = 1.4 * (20 / max(self.label_count, 10)) ** 0.25 * max(fit.unfamiliarity, 1) ** 3
        error = inflation * fit.error[prompt.border]
        noise = np.outer(error, error) * _ERROR_CORRELATION
        shape = self.regressor.covariance[KINDS.index(prompt.kind)] + 1e-5 * np.eye(ol.POINTS)
        in_mirror = shape[np.ix_(ol.MIRROR_ORDER, ol.MIRROR_ORDER)]
        candidates = []
        for expected, covariance, penalty in (
            (self.regressor.predict(prompt), shape, 0.0),
            (mirrored_expectation(self.regressor, prompt), in_mirror, _MIRROR_PENALTY),
        ):
            gap = ol.across(outline, expected)
            weights = np.linalg.solve(noise + covariance, gap)
            candidates.append((gap @ weights / 2 + penalty, noise @ weights))
        shift = min(candidates, key=lambda pair: pair[0])[1] * ol.size_of(outline)
        weighed = outline + shift * ol.normals_of(outline)
        return replace(fit, outlines=ol.with_edited_border(fit.outlines, prompt.border, weighed))


def _is_clear(fit: Fit) -> bool:
    return fit.found > _LEAST_FOUND and fit.expected_loss(0) < _MOST_LOSS


def mirrored_expectation(regressor: PromptRegressor, prompt: OrientedPrompt) -> Array:
    """The outline that a prompt implies if the display is the mirror image of those in training."""
    points = mirrored_prompt(prompt.kind, prompt.points)
    return ol.mirrored(regressor.predict(replace(prompt, points=points)))
