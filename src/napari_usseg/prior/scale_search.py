"""Outline a structure of unknown shape and size, with the networks of the general model."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from napari_usseg.base.types import Array
from napari_usseg.geometry.topology import contains
from napari_usseg.image.frame import Frame
from napari_usseg.prior import outlines as ol
from napari_usseg.prior.field import Field
from napari_usseg.prior.network.any_scale import CIRCLE, LARGEST, MARGIN, SCALE_RATIO
from napari_usseg.prior.network.appearance import Appearance, Fit
from napari_usseg.prior.network.features import Answer
from napari_usseg.prior.network.pyramids import ImagePyramids
from napari_usseg.prior.network.sampling import REACH
from napari_usseg.prior.prompts import OrientedPrompt, fitted_to_prompt
from napari_usseg.prior.support import Support

# Set by hand, on organs and patients that were left out of training.
_STARTS_PER_PYRAMID, _MOST_PYRAMIDS = 2, 5
_SMALLEST = 9.0  # pixels: the size that the finest pyramid serves
_SEARCH_DETAIL, _POLISH_DETAIL = 0.45, 0.65
_KEPT = (10, 8, 6)  # how many outlines make each move of the search
_ROUGH_MOVES = 2  # from a box or a drawn outline, before the polishing one
_POLISH_MOVES = 1
_SAME_OUTLINE, _SIMILAR, _UNRELATED = 0.1, 0.3, 0.6  # mean distances, in object sizes
_FINALISTS = 4
_DISCORD, _MOST_DISCORD = 0.05, 6.0  # object sizes; log odds
_CLEAR = 2.0  # the log odds of "found" from which the best outline is refitted without its click
_ELLIPSE_ERROR = 0.2  # the expected error, in object sizes, at which a box's ellipse counts half
_LEAST_MERIT = -5.0  # beside the best outline's, for an alternative

# Rank the outlines round a click. From a softmax fit on the same.
_FOUND_WEIGHT = 0.75
_USUAL_SIZE, _SIZE_WEIGHT, _OFF_CENTRE_WEIGHT = 0.28, 0.8, 4.0
_MISSED_PENALTY = 4.0  # set by hand, for an outline that leaves the click outside
_MOST_SIZE_PENALTY = 2.4  # set by hand, so that a clear structure of any size is still found


class Candidate(NamedTuple):
    """An outline that a prompt may mean."""

    fit: Fit
    support: Support


def find_candidates(
    appearance: Appearance, frame: Frame, prompt: OrientedPrompt
) -> list[Candidate]:
    """The outlines that a prompt may mean, likeliest first. Only a click has several."""
    if prompt.kind == "point":
        return _round_click(appearance, frame, prompt)
    start = outline = fitted_to_prompt(prompt.kind, CIRCLE[None], prompt.points[None])
    pyramids = _pyramids(frame, prompt.field, start)
    for _ in range(_ROUGH_MOVES):
        outline = appearance.move(pyramids, outline[None], prompt)[0].sets[0, 0]
    (fit,) = appearance.polish(pyramids, outline[None], prompt, 1, unfamiliarity=False)
    if prompt.kind == "box":  # the less sure the networks are, the more the ellipse counts
        trust = 1 / (1 + (fit.error.mean() / _ELLIPSE_ERROR) ** 2) / (1 + _discord(fit))
        fit = replace(fit, outlines=start + trust * (fit.outlines - start))
    return [Candidate(fit, _support(appearance, pyramids, fit.outlines[0], prompt))]


def support_for(
    appearance: Appearance, frame: Frame, outline: Array, prompt: OrientedPrompt
) -> Support:
    """The support for an upright outline that another method found from `prompt`."""
    pyramids = _pyramids(frame, prompt.field, outline[None], detail=_SEARCH_DETAIL)
    return _support(appearance, pyramids, outline, prompt)._replace(foreign=1.0)


def _round_click(appearance: Appearance, frame: Frame, click: OrientedPrompt) -> list[Candidate]:
    """The outline of least expected error, and then the likeliest other ones."""
    answer = _search(appearance, frame, click)
    outlines, found = _ends(answer)
    missed = [not contains(ol.as_points(each), ol.as_points(click.points))[0] for each in outlines]
    penalties = _penalties(outlines, click) + _MISSED_PENALTY * np.array(missed)
    merits = _FOUND_WEIGHT * found - penalties
    odds, apart = np.exp(merits - merits.max()), _distances(outlines)
    risks = np.minimum(apart, _UNRELATED) @ odds / odds.sum()
    best, *others = _distinct(int(risks.argmin()), apart, merits)
    weights = odds * np.exp(-((apart[best] / _SIMILAR) ** 2))
    fit = _polished(appearance, frame, weights @ outlines / weights.sum(), click)
    fits = {best: fit} | {i: Fit.pooled(answer, slice(i, i + 1)) for i in others}
    return [
        Candidate(fit, Support(_found(fit), _log_error(fit), penalty=penalties[i], risk=risks[i]))
        for i, fit in fits.items()
    ]


def _polished(appearance: Appearance, frame: Frame, outline: Array, click: OrientedPrompt) -> Fit:
    """The fit at full detail of an outline that is close."""
    pyramids = _pyramids(frame, click.field, outline[None])
    sets = outline[None, None]
    (fit,) = appearance.polish(pyramids, sets, click, _POLISH_MOVES, views=2, unfamiliarity=False)
    if _found(fit) < _CLEAR:
        return fit
    # A click favours round shapes, which costs fine lobes.
    drawn, sets = replace(click, kind="contour", points=fit.outlines[0]), fit.outlines[None]
    (refit,) = appearance.polish(pyramids, sets, drawn, 1, views=2, unfamiliarity=False)
    return replace(fit, outlines=refit.outlines)


def _support(
    appearance: Appearance, pyramids: ImagePyramids, outline: Array, prompt: OrientedPrompt
) -> Support:
    # The networks trust a box even on a blank image, so they are asked as if for a click.
    click = OrientedPrompt(prompt.field, "point", outline.mean(keepdims=True))
    (fit,) = appearance.polish(
        pyramids, outline[None, None], click, 1, views=2, unfamiliarity=False
    )
    distance = float(np.abs(ol.across(outline, fit.outlines[0])).mean())
    bounded = prompt.kind not in ("point", "none")
    penalty = _penalties(outline[None], prompt)[0] if prompt.kind == "point" else 0.0
    return Support(_found(fit), _log_error(fit), distance, bounded, penalty)


def _discord(fit: Fit) -> float:
    """Near 0, unless the networks and views disagree as widely as they do on pure speckle."""
    return float(min((fit.disagreement.mean() / _DISCORD) ** 4, _MOST_DISCORD))


def _found(fit: Fit) -> float:
    return fit.found - _discord(fit)


def _log_error(fit: Fit) -> float:
    return float(np.log(fit.error.mean()))


def _search(appearance: Appearance, frame: Frame, prompt: OrientedPrompt) -> Answer:
    """Where circles of every size round a click settle. The least promising drop out."""
    click, largest = prompt.points[0], LARGEST * prompt.field.depth / SCALE_RATIO**0.5
    count = np.log(largest / _SMALLEST) / np.log(SCALE_RATIO) + 1.5
    sizes = largest / SCALE_RATIO ** np.arange(int(np.clip(count, 1, _MOST_PYRAMIDS)))
    circles = click + sizes[:, None] * CIRCLE
    pyramids = _pyramids(frame, prompt.field, circles, MARGIN, _SEARCH_DETAIL)
    steps = (np.arange(_STARTS_PER_PYRAMID) + 0.5) / _STARTS_PER_PYRAMID - 0.5
    outlines = click + np.outer(sizes, SCALE_RATIO**steps).reshape(-1, 1) * CIRCLE
    merits = np.zeros(len(outlines))
    for kept in _KEPT:
        sets = outlines[np.sort(np.argsort(-merits)[:kept]), None]
        images = np.abs(np.log(ol.size_of(sets) / sizes + 1e-9)).argmin(axis=1)
        answer, _ = appearance.move(pyramids, sets, prompt, images)
        outlines, found = _ends(answer)
        merits = _FOUND_WEIGHT * found - _penalties(outlines, prompt)
    return answer


def _ends(answer: Answer) -> tuple[Array, Array]:
    """The outline at which each start ended, and the log odds that it is the structure's."""
    return answer.sets.mean(axis=0)[:, 0], answer.found.mean(axis=(0, 2, 3))


def _penalties(outlines: Array, click: OrientedPrompt) -> Array:
    """In log odds: counts against sizes that are rare in a scan, and a click far off centre."""
    sizes = ol.size_of(outlines) + 1e-9
    rarity = _SIZE_WEIGHT * np.log(sizes / click.field.depth / _USUAL_SIZE) ** 2
    off_centre = np.abs(outlines.mean(axis=1) - click.points[0]) / sizes
    return np.minimum(rarity, _MOST_SIZE_PENALTY) + _OFF_CENTRE_WEIGHT * np.minimum(off_centre, 2)


def _distances(outlines: Array) -> Array:
    """The mean distance between the points of each two outlines, in their mean size."""
    sizes = ol.size_of(outlines) + 1e-9
    return np.abs(outlines[:, None] - outlines).mean(axis=2) * 2 / (sizes[:, None] + sizes)


def _distinct(best: int, apart: Array, merits: Array) -> list[int]:
    """The index of the `best` outline, and then those of the likeliest few that differ."""
    chosen = [best]
    for index in np.argsort(-merits):
        if (
            merits[index] - merits.max() > _LEAST_MERIT
            and apart[chosen, index].min() > _SAME_OUTLINE
        ):
            chosen.append(int(index))
    return chosen[:_FINALISTS]


def _pyramids(
    frame: Frame,
    field: Field,
    outlines: Array,
    margin: float = REACH,
    detail: float = _POLISH_DETAIL,
) -> ImagePyramids:
    return ImagePyramids.joined(
        [ImagePyramids.around(frame, field, each, margin, detail, True) for each in outlines]
    )
