"""How well a prior places outlines on sources that it has not seen."""

from collections import defaultdict
from collections.abc import Callable, Iterator

import numpy as np

from napari_usseg.base.steps import Step, Steps, portion
from napari_usseg.base.types import Array
from napari_usseg.geometry.masks import dice, rasterise
from napari_usseg.geometry.prompt import Prompt
from napari_usseg.prior.labels import Label
from napari_usseg.prior.model import Prior
from napari_usseg.prior.prompt_regression import KINDS
from napari_usseg.prior.prompts import imitate_prompts

_MOST_TESTED = 240  # labels; more would cost time and barely move the mean


def cross_validate(
    fit: Callable[[Array], Steps[Prior]],
    labels: list[Label],
    outlines: Array,
    folds: int,
    rng: np.random.Generator,
) -> Steps[tuple[dict[str, float], dict[str, float]]]:
    """Mean Dice by kind of prompt, with the prior and blind. One source gives no figures.

    `fit` trains on the labels whose indices it is given.
    """
    ranks = {source: rank for rank, source in enumerate(dict.fromkeys(x.group for x in labels))}
    folds = min(folds, len(ranks))
    if folds < 2:
        return {}, {}
    fold_of = np.array([ranks[label.group] % folds for label in labels])
    placed: dict[str, list[float]] = defaultdict(list)
    blind: dict[str, list[float]] = defaultdict(list)
    for fold in range(folds):
        end = (fold + 1) / folds
        prior = yield from portion(fit(np.flatnonzero(fold_of != fold)), fold / folds, end)
        for index in rng.permutation(np.flatnonzero(fold_of == fold))[: 1 + _MOST_TESTED // folds]:
            frame = labels[index].frame
            truth = rasterise(labels[index].contour, frame.shape)
            for prompt in _prompts(prior, labels[index], outlines[index], rng):
                for scores, place in ((placed, prior.place), (blind, prior.blind)):
                    found = rasterise(place(frame, prompt).contour, frame.shape)
                    scores[prompt.kind].append(dice(found, truth))
            yield Step("Testing", end)
    return _means(placed), _means(blind)


def _prompts(
    prior: Prior, label: Label, outline: Array, rng: np.random.Generator
) -> Iterator[Prompt]:
    """Each kind of prompt that suits the prior, as a hand might give it."""
    suits = {"none": prior.has_appearance, "landmarks": prior.has_base_plane}
    for kind in KINDS:
        if suits.get(kind, True):
            yield Prompt(kind, label.field.pixels(imitate_prompts(kind, outline[None], rng)[0]))


def _means(scores: dict[str, list[float]]) -> dict[str, float]:
    return {kind: float(np.mean(values)) for kind, values in scores.items()}
