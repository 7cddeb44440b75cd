"""Labels and images in the form that learning needs, prepared once for all folds."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from napari_usseg.base.steps import Step, Steps
from napari_usseg.base.types import Array, ImageLike
from napari_usseg.geometry.contours import whole_image
from napari_usseg.image.frame import Frame
from napari_usseg.prior import outlines as ol
from napari_usseg.prior.correspondence import correspond
from napari_usseg.prior.encoding import Learned
from napari_usseg.prior.field import Field
from napari_usseg.prior.labels import TracedLabel, TracedLabels
from napari_usseg.prior.model import Prior
from napari_usseg.prior.network.augmentation import LabelledPyramids
from napari_usseg.prior.network.pyramids import TRAINING_MARGIN, ImagePyramids
from napari_usseg.prior.network.training import Pretrained, learn_appearance
from napari_usseg.prior.prompt_regression import PromptRegressor
from napari_usseg.prior.shape.model import ShapeModel
from napari_usseg.prior.structures import Structures

_NOISE_IMAGES = 8
_NEGATIVE_SIDE = 4.0  # object sizes


@dataclass(frozen=True)
class Augmentation:
    """Further images to learn from.

    Attributes
    ----------
    change : callable, optional
        `change(index, rng)` returns image `index` as another scanner might show it, with the
        structures in the same pixels. Frames of one sequence get equal generators.
    copies : int
        How many changed copies of each image to make.
    negatives : sequence of images
        Images that show none of the structures.
    """

    change: Callable[[int, np.random.Generator], ImageLike] | None = None
    copies: int = 0
    negatives: Sequence[ImageLike] = ()


@dataclass(frozen=True)
class Examples:
    """See `LabelledPyramids` for the arrays. `pyramids` holds each label's original and copies.

    `start` is the prior whose networks training starts from, if any.
    """

    labels: list[TracedLabel]
    structures: Structures
    shapes: tuple[ShapeModel, ...]
    sets: Array
    labelled: Array
    sequences: Array
    view_names: tuple[str, ...]
    views: Array
    pyramids: Sequence[Sequence[ImagePyramids]] = ()
    negatives: Sequence[ImagePyramids] = ()
    start: Learned | None = None

    @classmethod
    def of(
        cls,
        labels: TracedLabels,
        sequences: Sequence[Hashable] | None,
        views: Sequence[str | None] | None,
        order: int,
        components: int | None,
    ) -> "Examples":
        """The examples without their images. `sequences` and `views` are as in `train_prior`."""
        usable = labels.usable
        sets, labelled, structures = correspond(labels)
        shapes = []
        for index, border in enumerate(structures.borders[: len(structures.values)]):
            rows = np.flatnonzero(labelled[:, index])
            smooth = [ol.smooth_contour(sets[row, index], border.has_base_plane) for row in rows]
            shapes.append(
                ShapeModel.fit(smooth, [usable[i].group for i in rows], order, components)
            )
        keys = [label.index if sequences is None else sequences[label.index] for label in usable]
        numbers = {key: number for number, key in enumerate(keys)}
        seen = [None if views is None else views[label.index] for label in usable]
        names = tuple(sorted({str(view) for view in seen if view is not None}))
        table = [[np.nan if view is None else str(view) == name for name in names] for view in seen]
        cines = np.array([numbers[key] for key in keys])
        return cls(
            usable, structures, tuple(shapes), sets, labelled, cines, names, np.array(table, float)
        )

    def with_images(
        self, augmentation: Augmentation, rng: np.random.Generator
    ) -> "Steps[Examples]":
        """The examples with the pyramids of their images."""
        pyramids: list[list[ImagePyramids]] = []
        seed = int(rng.integers(2**32)) if augmentation.copies else 0
        for label, outlines, sequence in zip(self.labels, self.sets, self.sequences, strict=True):
            yield Step("Reading images", len(pyramids) / len(self.labels))
            frames = [label.frame]
            for copy in range(augmentation.copies if augmentation.change else 0):
                assert augmentation.change is not None
                image = augmentation.change(
                    label.index, np.random.default_rng([seed, sequence, copy])
                )
                frames.append(Frame(image, label.frame.scale))
            details = 2 ** rng.uniform(-0.5, 0.5, len(frames))  # or sharpness would tell the size
            pyramids.append(
                [
                    ImagePyramids.around(frame, label.field, outlines, TRAINING_MARGIN, detail)
                    for frame, detail in zip(frames, details, strict=True)
                ]
            )
        negatives = [self._negative(Frame(image)) for image in augmentation.negatives]
        return replace(self, pyramids=pyramids, negatives=negatives)

    def fit(self, chosen: Array, effort: float, rng: np.random.Generator) -> Steps[Prior]:
        """A prior that places outlines as the labels with the `chosen` indices do."""
        regressors = []
        for index in range(len(self.shapes)):
            # A fold that holds no label of a structure has only the guesses to go by.
            rows = (
                chosen[self.labelled[chosen, index]]
                if self.labelled[chosen, index].any()
                else chosen
            )
            fields = [self.labels[row].field for row in rows]
            outlines = self.sets[rows, index]
            regressors.append(PromptRegressor.fit(outlines, fields, rng, bool(self.pyramids)))
        learned = Learned(self.structures, self.shapes, tuple(regressors))
        if not self.pyramids:
            return Prior(learned)
        negatives = [*self.negatives, *(self._negative(_noise(rng)) for _ in range(_NOISE_IMAGES))]
        by_copy = zip(*(self.pyramids[row] for row in chosen), strict=True)
        data = LabelledPyramids(
            ImagePyramids.joined([each for copy in by_copy for each in copy] + negatives),
            len(negatives),
            self.sets[chosen],
            self.labelled[chosen],
            np.array([border.has_base_plane for border in self.structures.borders]),
            len(self.shapes),
            self.sequences[chosen],
            self.views[chosen],
        )
        appearance = yield from learn_appearance(data, effort, rng, self._pretrained())
        terms = "" if self.start is None else self.start.terms
        return Prior(replace(learned, appearance=appearance, views=self.view_names, terms=terms))

    def _pretrained(self) -> Pretrained | None:
        if self.start is None or self.start.appearance is None:
            return None
        sources = self.structures.counterparts(self.start.structures)
        same_views = self.start.views == self.view_names
        return Pretrained(
            self.start.appearance.networks, sources, same_views, self.start.is_general
        )

    def _negative(self, frame: Frame) -> ImagePyramids:
        """The pyramid of an image without the structures, as if they were of unit size in it."""
        unit = _NEGATIVE_SIDE / min(frame.shape)
        middle = complex(*frame.shape) * unit / 2
        field = Field(np.full(2, unit), 1, middle, _NEGATIVE_SIDE, None)
        outlines = ol.normalised(np.exp(2j * np.pi * np.arange(ol.POINTS) / ol.POINTS))
        if len(self.structures.borders) > 1:
            outlines = self.structures.template
        return ImagePyramids.around(frame, field, outlines, TRAINING_MARGIN)


def _noise(rng: np.random.Generator) -> Frame:
    """Noise of a random grain."""
    shape = (int(rng.integers(60, 400)),) * 2
    return Frame(rng.random(shape) ** rng.uniform(0.5, 3), sector=whole_image(shape))
