"""Train a prior from labels and, if given, their images."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from napari_usseg.base.errors import InputError
from napari_usseg.base.ranges import check_number
from napari_usseg.base.steps import Step, Steps, finish, portion
from napari_usseg.base.types import Array
from napari_usseg.geometry.contours import anticlockwise
from napari_usseg.prior import outlines as ol
from napari_usseg.prior.field import Field
from napari_usseg.prior.labels import Label, read_labels
from napari_usseg.prior.model import Prior
from napari_usseg.prior.network.pyramids import TRAINING_MARGIN, ImagePyramids
from napari_usseg.prior.network.training import learn_appearance
from napari_usseg.prior.prompt_regression import PromptRegressor
from napari_usseg.prior.report import Report
from napari_usseg.prior.shape.model import DEFAULT_ORDER, ShapeModel
from napari_usseg.prior.validation import cross_validate

_EFFORT_RANGE = 0.001, 10.0
_READING = 0.1  # of the progress bar


def train_prior(
    masks: Sequence[Any], images: Sequence[Any] | None = None, spacing: Any = None, **options: Any
) -> Prior:
    """Learn the shape of one compact structure and, from `images`, how its border looks.

    Parameters
    ----------
    masks : sequence of 2D arrays
        Non-zero inside the structure; any sizes. Empty, fragmented and duplicate masks are left
        out and named in `prior.report`.
    images : sequence of 2D or RGB arrays, optional
        One for each mask, of the same size.
    spacing : (row_mm, col_mm), or a sequence with one for each mask, optional
    names : sequence of str, optional
        What the report calls each mask. Names are not stored in the prior.
    groups : sequence, optional
        The patient or source of each mask, which cross-validation never splits. By default each
        distinct image is a source.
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
    on_trained: Callable[[Prior], object] | None = None,
) -> Steps[Prior]:
    """`train_prior` as a generator of steps, for progress and cancelling."""
    check_number(effort, *_EFFORT_RANGE, "effort")
    check_number(seed, 0, np.inf, "seed")
    if not isinstance(folds, int | np.integer) or folds < 0 or folds == 1:
        raise InputError(f"Cross-validation needs 2 folds or more (or 0 for none), not {folds!r}.")
    rng = np.random.default_rng(seed)
    read = yield from portion(read_labels(masks, images, spacing, names, groups), 0, _READING / 2)
    labels = read.usable
    preparing = _Material.of(labels, images is not None, order, components, rng)
    material = yield from portion(preparing, _READING / 2, _READING)

    # Long trainings gain little from their last two thirds; short ones need all of their time.
    fold_effort = float(np.clip(20 / len(labels), 0.3, 1))
    trained = _READING + (1 - _READING) / (1 + fold_effort * folds)
    prior = yield from portion(material.fit(np.arange(len(labels)), effort, rng), _READING, trained)
    sources = len({label.group for label in labels})
    report = Report(len(labels), sources, tuple(read.skipped), tuple(read.repaired))
    if on_trained is not None:
        on_trained(replace(prior, report=report))
    validating = cross_validate(
        lambda chosen: material.fit(chosen, effort * fold_effort, rng),
        labels,
        material.outlines,
        folds,
        rng,
    )
    dice, blind_dice = yield from portion(validating, trained, 1, "Cross-validating")
    return replace(prior, report=replace(report, dice=dice, blind_dice=blind_dice))


def prior_from_outlines(contours_mm: Sequence[Array]) -> Prior:
    """A shape prior from polygons in millimetres, with the probe above them at (0, 0)."""
    outlines, has_base_plane = ol.correspond([anticlockwise(contour) for contour in contours_mm])
    depth = 1.5 * float(outlines.real.max(axis=1).mean())
    fields = [Field(np.ones(2), 1, 0, depth, 1.0)] * len(outlines)
    layout = PromptRegressor.fit(outlines, fields, np.random.default_rng(0))
    return Prior(ShapeModel.fit(contours_mm), layout, has_base_plane)


@dataclass(frozen=True)
class _Material:
    """The labels in the form that learning needs, prepared once for all folds."""

    outlines: Array
    has_base_plane: bool
    shape: ShapeModel
    fields: list[Field]
    canvases: list[ImagePyramids]

    @classmethod
    def of(
        cls,
        labels: list[Label],
        with_images: bool,
        order: int,
        components: int | None,
        rng: np.random.Generator,
    ) -> "Steps[_Material]":
        fields = [label.field for label in labels]
        traced = [ol.as_points(label.field.upright(label.contour)) for label in labels]
        outlines, has_base_plane = ol.correspond(traced)
        smooth = [ol.smooth_contour(outline, has_base_plane) for outline in outlines]
        shape = ShapeModel.fit(smooth, [label.group for label in labels], order, components)
        canvases = []
        for index, label in enumerate(labels if with_images else []):
            yield Step("Reading images", index / len(labels))
            detail = 2 ** rng.uniform(-0.5, 0.5)  # or sharpness would give away the true size
            canvases.append(
                ImagePyramids.around(
                    label.frame, label.field, outlines[index], TRAINING_MARGIN, detail
                )
            )
        return cls(outlines, has_base_plane, shape, fields, canvases)

    def fit(self, chosen: Array, effort: float, rng: np.random.Generator) -> Steps[Prior]:
        """A prior that places outlines as the `chosen` labels teach."""
        outlines, appearance = self.outlines[chosen], None
        layout = PromptRegressor.fit(outlines, [self.fields[i] for i in chosen], rng)
        if self.canvases:
            canvases = [self.canvases[i] for i in chosen]
            appearance = yield from learn_appearance(
                canvases, outlines, self.has_base_plane, effort, rng
            )
        return Prior(self.shape, layout, self.has_base_plane, appearance)
