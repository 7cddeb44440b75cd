"""Train a prior from labels and, if given, their images."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from napari_usseg.base.errors import InputError
from napari_usseg.base.ranges import check_number
from napari_usseg.base.steps import Steps, finish, portion
from napari_usseg.base.types import Array, ImageLike, MaskLike, SpacingLike
from napari_usseg.geometry.contours import anticlockwise
from napari_usseg.prior import outlines as ol
from napari_usseg.prior.bundled import general_prior
from napari_usseg.prior.encoding import Learned
from napari_usseg.prior.examples import Augmentation, Examples
from napari_usseg.prior.field import Field
from napari_usseg.prior.labels import check_lengths, read_labels
from napari_usseg.prior.model import Prior
from napari_usseg.prior.prompt_regression import PromptRegressor
from napari_usseg.prior.report import Report
from napari_usseg.prior.shape.model import DEFAULT_ORDER, ShapeModel
from napari_usseg.prior.structures import Structures
from napari_usseg.prior.validation import cross_validate

_EFFORT_RANGE = 0.001, 20.0
_READING = 0.1  # of the progress bar


def train_prior(
    masks: Sequence[MaskLike],
    images: Sequence[ImageLike] | None = None,
    spacing: SpacingLike | Sequence[SpacingLike] = None,
    **options: Any,
) -> Prior:
    """Learn the shapes of one or more structures and, from `images`, how their borders look.

    Parameters
    ----------
    masks : sequence of 2D arrays
        Non-zero inside the structure, or label images with `structures`; any sizes. Empty,
        fragmented and duplicate masks are left out and named in `prior.report`. Holes and pieces
        that most masks have are learned.
    images : sequence of 2D or RGB arrays, optional
        One for each mask, of the same size.
    spacing : (row_mm, col_mm), or a sequence with one for each mask, optional
    structures : mapping of name to label value, optional
        The structures to learn jointly. Prompts mark the first. One that is missing from a mask
        is unlabelled there, not absent.
    start : Prior or "scratch", optional
        The prior whose networks training starts from, by default `general_prior()`. It may have
        other structures; those of the same name or label value are matched. The new prior inherits
        its `terms`. With "scratch", training starts from random weights.
    names : sequence of str, optional
        What the report calls each mask. Names are not stored in the prior.
    groups : sequence, optional
        The patient or source of each mask, which cross-validation never splits. By default each
        distinct image is a source.
    sequences : sequence, optional
        The cine of each mask. The prior then learns to use one frame in outlining another.
    views : sequence of str or None, optional
        The view that each image shows. The prior then learns to tell them apart.
    augmentation : Augmentation, optional
        Further images to learn from: changed copies, and images without the structures.
    folds : int, default 0
        With 2 or more, `prior.report.dice` holds cross-validated Dice. Folds see fewer labels and
        train for less long, so the figures err on the low side.
    order, components : int, optional
        The order N of the Legendre moments, and how many principal components to keep.
    effort : float, default 1
        Scales the time spent learning appearance.
    seed : int, default 0
    on_trained : callable, optional
        Called with the prior as soon as it is ready, before cross-validation starts.
    """
    return finish(train_steps(masks, images, spacing, **options))


def train_steps(
    masks: Sequence[MaskLike],
    images: Sequence[ImageLike] | None = None,
    spacing: SpacingLike | Sequence[SpacingLike] = None,
    *,
    structures: Mapping[str, int] | None = None,
    start: Prior | Literal["scratch"] | None = None,
    names: Sequence[str] | None = None,
    groups: Sequence[Hashable] | None = None,
    sequences: Sequence[Hashable] | None = None,
    views: Sequence[str | None] | None = None,
    augmentation: Augmentation | None = None,
    folds: int = 0,
    order: int = DEFAULT_ORDER,
    components: int | None = None,
    effort: float = 1.0,
    seed: int = 0,
    on_trained: Callable[[Prior], object] | None = None,
) -> Steps[Prior]:
    """`train_prior` as a generator of steps, for progress and cancelling."""
    check_number(effort, *_EFFORT_RANGE, "effort")
    check_number(seed, 0, np.inf, "seed")
    if not isinstance(folds, int | np.integer) or folds < 0 or folds == 1:
        raise InputError(f"Cross-validation needs 2 folds or more (or 0 for none), not {folds!r}.")
    check_lengths(
        masks, images=images, names=names, groups=groups, sequences=sequences, views=views
    )
    learned_before = _starting_point(start, with_images=images is not None)
    rng = np.random.default_rng(seed)
    reading = read_labels(masks, images, spacing, names, groups, structures)
    labels = yield from portion(reading, 0, _READING / 2)
    examples = Examples.of(labels, sequences, views, order, components)
    examples = replace(examples, start=learned_before)
    if images is not None:
        reading_images = examples.with_images(augmentation or Augmentation(), rng)
        examples = yield from portion(reading_images, _READING / 2, _READING)
    count = len(labels.usable)
    # Long trainings gain little from their last two thirds; short ones need all of their time.
    fold_effort = float(np.clip(20 / count, 0.3, 1))
    trained = _READING + (1 - _READING) / (1 + fold_effort * folds)
    prior = yield from portion(examples.fit(np.arange(count), effort, rng), _READING, trained)
    sources = len({label.group for label in labels.usable})
    report = Report(count, sources, tuple(labels.skipped), tuple(labels.repaired))
    if on_trained is not None:
        on_trained(replace(prior, report=report))
    validating = cross_validate(examples, folds, effort * fold_effort, report, rng)
    report = yield from portion(validating, trained, 1, "Cross-validating")
    return replace(prior, report=report)


def _starting_point(start: object, with_images: bool) -> Learned | None:
    """What the networks start from, or None for random weights."""
    if start is None:
        return general_prior().learned if with_images else None
    if isinstance(start, str) and start == "scratch":
        return None
    if not isinstance(start, Prior):
        raise InputError(f'The start must be a prior or "scratch", not {type(start).__name__}.')
    if not start.has_appearance:
        raise InputError(
            "The start was trained without images, so it has no networks to go on from."
        )
    if not with_images:
        raise InputError("Training from another prior needs the images too, not only the masks.")
    return start.learned


def prior_from_outlines(contours_mm: Sequence[Array]) -> Prior:
    """A shape prior from polygons in millimetres, with the probe above them at (0, 0)."""
    outlines, has_base_plane = ol.correspond([anticlockwise(contour) for contour in contours_mm])
    depth = 1.5 * float(outlines.real.max(axis=1).mean())
    fields = [Field(np.ones(2), 1, 0, depth, 1.0)] * len(outlines)
    regressor = PromptRegressor.fit(outlines, fields, np.random.default_rng(0))
    structures = Structures.single(has_base_plane, regressor.template)
    return Prior(Learned(structures, (ShapeModel.fit(contours_mm),), (regressor,)))
