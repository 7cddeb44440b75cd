"""From a prompt to a learned outline: search, polish, weigh against the shape, and judge."""

from dataclasses import dataclass, replace

import numpy as np

from napari_usseg.base.types import Array
from napari_usseg.geometry.contours import apart
from napari_usseg.image.frame import Frame
from napari_usseg.prior import outlines as ol
from napari_usseg.prior.field import Field
from napari_usseg.prior.network.appearance import Appearance, Fit
from napari_usseg.prior.prompt_regression import KINDS, PromptRegressor
from napari_usseg.prior.prompts import mirrored_prompt, obeying

_POLISH_MOVES = 2
_TURN_PENALTY = 3.0  # in merit: an atrium can pass for a ventricle upside down
_START_SCALES = np.array([1, 0.72, 1.35])
_START_GAP, _MOST_RINGS = 0.45, 3  # object sizes between the rings of starts without a prompt

_INDICES = np.arange(ol.POINTS)
_ERROR_CORRELATION = np.exp(-apart(_INDICES, _INDICES, ol.POINTS) / 4)
# In log likelihood: displays are usually the way round that they were trained.
_MIRROR_PENALTY = 4.0


@dataclass(frozen=True)
class OrientedPrompt:
    """A prompt in upright coordinates, for one way up that the display may be."""

    field: Field
    kind: str
    points: Array

    def expected(self, layout: PromptRegressor) -> Array:
        """The outline that the prompt implies."""
        if self.kind == "contour":
            return self.points
        return layout.predict(self.kind, self.points, self.field)


def locate(
    appearance: Appearance,
    layout: PromptRegressor,
    label_count: int,
    frame: Frame,
    asks: list[OrientedPrompt],
) -> tuple[OrientedPrompt, Fit]:
    """The best fit, and the way up in which it was found."""
    rough = [search(appearance, layout, frame, ask) for ask in asks]
    best = int(np.argmax([fit.merit - _TURN_PENALTY * rank for rank, fit in enumerate(rough)]))
    ask, start = asks[best], rough[best]
    fit = appearance.polish(frame, ask.field, start.outline, ask.kind, ask.points, _POLISH_MOVES)
    if ask.kind in ("box", "landmarks"):
        fit = _weighed_against_shape(fit, layout, label_count, ask)
    return ask, fit


def search(
    appearance: Appearance, layout: PromptRegressor, frame: Frame, ask: OrientedPrompt
) -> Fit:
    """A rough fit, from starts that cover what the prompt leaves open."""
    expected = ask.expected(layout)
    centre, size = expected.mean(), ol.size_of(expected)
    pair = np.array([expected - centre, ol.mirrored(expected - centre)])
    if ask.kind in ("none", "point"):
        starts = centre + (_START_SCALES[:, None, None] * pair).reshape(-1, ol.POINTS)
    else:
        starts = obeying(ask.kind, centre + pair, ask.points[None])
    if ask.kind == "none":
        # Cover the places where the structure was in training.
        rings = min(int(3 * layout.spread("none").mean() / _START_GAP) + 1, _MOST_RINGS)
        for ring in range(1, rings + 1):
            angles = np.arange(4 * ring)[:, None] * (np.pi / 2 / ring)
            shifts = ring * _START_GAP * size * np.exp(1j * angles)
            starts = np.vstack([starts, centre + np.tile(pair, (2 * ring, 1)) + shifts])
    return appearance.search(frame, ask.field, starts, ask.kind, ask.points)


def _weighed_against_shape(
    fit: Fit, layout: PromptRegressor, label_count: int, ask: OrientedPrompt
) -> Fit:
    """The Gaussian posterior of the networks' outline and the prompt's, along the normals.

    Well-seen stretches then carry the doubtful ones, in the ways that the labels varied.
    """
    # Networks underrate their errors when they saw few labels, or none like this image.
    error = 1.4 * (20 / max(label_count, 10)) ** 0.25 * max(fit.novelty, 1) ** 3 * fit.error
    noise = np.outer(error, error) * _ERROR_CORRELATION
    shape = layout.covariance[KINDS.index(ask.kind)] + 1e-5 * np.eye(ol.POINTS)
    in_mirror = replace(ask, points=mirrored_prompt(ask.kind, ask.points))
    candidates = []
    for expected, covariance, penalty in (
        (ask.expected(layout), shape, 0.0),
        (
            ol.mirrored(in_mirror.expected(layout)),
            shape[np.ix_(ol.MIRROR_ORDER, ol.MIRROR_ORDER)],
            _MIRROR_PENALTY,
        ),
    ):
        gap = ol.across(fit.outline, expected)
        weights = np.linalg.solve(noise + covariance, gap)
        candidates.append((gap @ weights / 2 + penalty, noise @ weights))
    shift = min(candidates, key=lambda pair: pair[0])[1] * ol.size_of(fit.outline)
    return replace(fit, outline=fit.outline + shift * ol.normals_of(fit.outline))
