"""Train a prior from labels and, if given, their images."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from napari_usseg.base.errors import InputError
from napari_usseg.base.steps import Step, Steps, finish, portion
from napari_usseg.base.types import Array
from napari_usseg.geometry.contours import anticlockwise
from napari_usseg.geometry.masks import dice, rasterise
from napari_usseg.geometry.prompt import make_prompt
from napari_usseg.prior import outlines as ol
from napari_usseg.prior.canvas import TRAINING_MARGIN, Canvases
from napari_usseg.prior.field import Field
from napari_usseg.prior.labels import Label, read_labels
from napari_usseg.prior.layout import KINDS, Layout, imitate_prompts
from napari_usseg.prior.learning import learn_appearance
from napari_usseg.prior.model import Prior
from napari_usseg.prior.report import Report
from napari_usseg.prior.shape import DEFAULT_ORDER, ShapeModel

_FOLD_EFFORT = 0.3
_MOST_TESTED = 240


def train_steps(
    masks: Sequence[Any],
    images: Sequence[Any] | None = None,
    spacing: Any = None,
    *,
    names: Sequence[str] | None = None,
    groups: Sequence[Hashable] | None = None,
    folds: int = 0,
    order: int = DEFAULT_ORDER,
    components: int | None = None,
    effort: float = 1.0,
    seed: int = 0,
) -> Steps[Prior]:
    """`train_prior` as a generator of steps, for progress and cancelling."""
    if not 0 < effort <= 100:
        raise InputError(f"The effort must be above 0 and at most 100, not {effort!r}.")
    if not isinstance(folds, int | np.integer) or folds < 0 or folds == 1:
        raise InputError(f"Cross-validation needs 2 folds or more (or 0 for none), not {folds!r}.")
    rng = np.random.default_rng(seed)
    read = yield from portion(read_labels(masks, images, spacing, names, groups), 0, 0.05)
    labels = read.usable
    sources = list(dict.fromkeys(label.group for label in labels))
    folds = min(folds, len(sources)) if len(sources) > 1 else 0
    traced = [ol.as_points(label.field.upright(label.contour)) for label in labels]
    outlines, based = ol.correspond(traced)
    fields = [label.field for label in labels]
    shape = ShapeModel.fit(
        [ol.smooth_contour(outline, based) for outline in outlines],
        [label.group for label in labels],
        order,
        components,
    )
    canvases = []
    for label, outline in zip(labels if images is not None else [], outlines, strict=False):
        canvases.append(
            Canvases.around(
                label.frame, label.field, outline, TRAINING_MARGIN, 2 ** rng.uniform(-0.5, 0.5)
            )
        )
        yield Step("Reading images", 0.05 + 0.05 * len(canvases) / len(labels))

    def fit(chosen: Array, effort: float) -> Steps[Prior]:
        layout = Layout.fit(outlines[chosen], [fields[i] for i in chosen], rng)
        if images is None:
            return Prior(shape, layout, based)
        seen = [canvases[i] for i in chosen]
        appearance = yield from learn_appearance(seen, outlines[chosen], based, effort, rng)
        return Prior(shape, layout, based, appearance)

    ends = 0.1 + 0.9 * np.cumsum([1] + [_FOLD_EFFORT] * folds) / (1 + _FOLD_EFFORT * folds)
    prior = yield from portion(fit(np.arange(len(labels)), effort), 0.1, ends[0])

    fold_of = {source: rank % max(folds, 1) for rank, source in enumerate(sources)}
    held_out = np.array([fold_of[label.group] for label in labels])
    scores = []
    for fold in range(folds):
        steps = fit(np.flatnonzero(held_out != fold), effort * _FOLD_EFFORT)
        rival = yield from portion(steps, ends[fold], ends[fold + 1], "Cross-validating")
        for index in rng.permutation(np.flatnonzero(held_out == fold))[: -(-_MOST_TESTED // folds)]:
            scores.append(_score(rival, labels[index], outlines[index], rng))
            yield Step("Cross-validating", ends[fold + 1])
    means = {
        kind: np.mean([score[kind] for score in scores], axis=0) for kind in (scores or [{}])[0]
    }
    report = Report(
        len(labels),
        len(sources),
        tuple(read.skipped),
        tuple(read.repaired),
        {kind: float(pair[0]) for kind, pair in means.items()},
        {kind: float(pair[1]) for kind, pair in means.items()},
    )
    return replace(prior, report=report)


def train_prior(
    masks: Sequence[Any], images: Sequence[Any] | None = None, spacing: Any = None, **options: Any
) -> Prior:
    return finish(train_steps(masks, images, spacing, **options))


def prior_from_outlines(contours_mm: Sequence[Array]) -> Prior:
    """A shape prior from polygons in millimetres, with the probe above them at (0, 0)."""
    outlines, based = ol.correspond([anticlockwise(contour) for contour in contours_mm])
    depth = 1.5 * float(outlines.real.max(axis=1).mean())
    fields = [Field(np.ones(2), 1, 0, depth, 1.0)] * len(outlines)
    layout = Layout.fit(outlines, fields, np.random.default_rng(0))
    return Prior(ShapeModel.fit(contours_mm), layout, based)


def _score(
    prior: Prior, label: Label, outline: Array, rng: np.random.Generator
) -> dict[str, list[float]]:
    """Dice with the prior and blind, from each kind of prompt as a hand might give it."""
    frame = label.frame
    truth = rasterise(label.contour, frame.shape)
    scores = {}
    for kind in KINDS:
        if (kind == "none" and not prior.has_appearance) or (
            kind == "landmarks" and not prior.based
        ):
            continue
        points = label.field.pixels(imitate_prompts(kind, outline[None], rng)[0])
        points = np.clip(points, 0, np.subtract(frame.shape, 1))
        prompt = make_prompt(
            frame.shape, frame.aspect, **({} if kind == "none" else {kind: points})
        )
        placements = (prior.place(frame, prompt), prior.blind(frame, prompt))
        scores[kind] = [dice(rasterise(each.contour, frame.shape), truth) for each in placements]
    return scores
