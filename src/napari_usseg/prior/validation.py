"""How well a prior places outlines on sources that it has not seen."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from napari_usseg.base.steps import Step, Steps, portion
from napari_usseg.base.types import Array
from napari_usseg.geometry.masks import dice, rasterise
from napari_usseg.geometry.prompt import Prompt
from napari_usseg.prior.examples import Examples
from napari_usseg.prior.labels import TracedLabel
from napari_usseg.prior.model import Prior
from napari_usseg.prior.prompt_regression import KINDS
from napari_usseg.prior.prompts import imitate_prompts
from napari_usseg.prior.report import Report

_MOST_TESTED = 240  # labels; more would cost time and barely move the mean


def cross_validate(
    examples: Examples, folds: int, effort: float, report: Report, rng: np.random.Generator
) -> Steps[Report]:
    """The report with mean Dice by kind of prompt, with the prior and blind.

    One source gives no figures.
    """
    labels = examples.labels
    ranks = {source: rank for rank, source in enumerate(dict.fromkeys(x.group for x in labels))}
    folds = min(folds, len(ranks))
    if folds < 2:
        return report
    fold_of = np.array([ranks[label.group] % folds for label in labels])
    scores: dict[tuple[str, bool, str], list[float]] = defaultdict(list)
    for fold in range(folds):
        end = (fold + 1) / folds
        fitting = examples.fit(np.flatnonzero(fold_of != fold), effort, rng)
        prior = yield from portion(fitting, fold / folds, end)
        held_out = np.flatnonzero((fold_of == fold) & examples.labelled[:, 0])
        for index in rng.permutation(held_out)[: 1 + _MOST_TESTED // folds]:
            label = labels[index]
            truths = _masks(prior, label)
            for prompt in _prompts(prior, label, examples.sets[index, 0], rng):
                for blind, place in ((False, prior.place), (True, prior.blind)):
                    placement = place(label.frame, prompt)
                    found = prior.labels(label.frame, placement, placement.contour)
                    for name, truth in truths.items():
                        score = dice(found == prior.structures[name], truth)
                        scores[name, blind, prompt.kind].append(score)
            yield Step("Testing", end)

    def means(name: str, blind: bool) -> dict[str, float]:
        keys = [(name, blind, kind) for kind in KINDS]
        return {key[2]: float(np.mean(scores[key])) for key in keys if key in scores}

    first, *others = examples.structures.values
    by_structure = {name: (means(name, False), means(name, True)) for name in others}
    return replace(
        report, dice=means(first, False), blind_dice=means(first, True), others=by_structure
    )


def _masks(prior: Prior, label: TracedLabel) -> dict[str, Array]:
    """The mask of each structure that the label holds."""
    borders, masks = prior.learned.structures.borders, {}
    taken = np.zeros(label.frame.shape, bool)
    for index, name in sorted(enumerate(prior.structures), key=lambda item: borders[item[0]].depth):
        pairs = zip(label.contours, borders, strict=True)
        if paths := [c for c, border in pairs if border.structure == index and c is not None]:
            masks[name] = rasterise(paths, taken.shape) & ~taken
            taken |= masks[name]
    return masks


def _prompts(
    prior: Prior, label: TracedLabel, outline: Array, rng: np.random.Generator
) -> Iterator[Prompt]:
    """Each kind of prompt that suits the prior, as a hand might give it."""
    suits = {"none": prior.has_appearance, "landmarks": prior.has_base_plane}
    for kind in KINDS:
        if suits.get(kind, True):
            yield Prompt(kind, label.field.pixels(imitate_prompts(kind, outline[None], rng)[0]))
