"""A prior: what was learned from labels, and where it expects an outline."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from napari_usseg.base.errors import InputError
from napari_usseg.base.threads import serial_blas
from napari_usseg.base.types import Array, PathLike
from napari_usseg.geometry.contours import (
    anticlockwise,
    first_crossing,
    nearest_on,
    points_at,
    resample,
    signed_area,
    untangle,
    whole_image,
)
from napari_usseg.geometry.prompt import Prompt
from napari_usseg.geometry.topology import contains
from napari_usseg.image.frame import Frame
from napari_usseg.prior import outlines as ol
from napari_usseg.prior.archive import fingerprint_of, write_arrays
from napari_usseg.prior.encoding import Learned
from napari_usseg.prior.field import Field, probe_turn, quarter_turn
from napari_usseg.prior.locating import SHORT_SEARCH_PRIORS, Locator, mirrored_expectation
from napari_usseg.prior.network.appearance import Fit
from napari_usseg.prior.network.pyramids import ImagePyramids
from napari_usseg.prior.network.sampling import REACH
from napari_usseg.prior.placement import Placement
from napari_usseg.prior.prompt_regression import PromptRegressor
from napari_usseg.prior.prompts import OrientedPrompt
from napari_usseg.prior.report import Report
from napari_usseg.prior.scale_search import find_candidates, support_for
from napari_usseg.prior.shape.model import ShapeModel
from napari_usseg.prior.support import confidence_of

_DRAWN_SPREAD = 0.04  # object sizes between a hand-drawn outline and the border


@dataclass(frozen=True, eq=False)
class Prior:
    """What was learned from labels. It holds no pixels, file names or identifiers.

    Prompts, edits and tracking apply to its first structure. `prior["atrium"]`, or `prior[3]` by
    label value, is the same prior with another structure in that role.

    Attributes
    ----------
    learned : Learned
        Everything that its file holds.
    report : Report or None
        What training skipped, repaired and measured. It is not saved.
    chosen : int
        The index of the structure that prompts mark.
    """

    learned: Learned
    report: Report | None = None
    chosen: int = 0

    def __getitem__(self, structure: str | int) -> "Prior":
        chosen = self.learned.structures.index(structure)
        return self if chosen == self.chosen else replace(self, chosen=chosen)  # keeps its cache

    @property
    def structures(self) -> dict[str, int]:
        """The label value of each structure, by name."""
        return dict(self.learned.structures.values)

    @property
    def value(self) -> int:
        """The label value of the chosen structure."""
        return list(self.learned.structures.values.values())[self.chosen]

    @property
    def label_type(self) -> np.dtype:
        """The smallest type that holds every label value."""
        return np.min_scalar_type(max(self.structures.values()))

    @property
    def wraps_first(self) -> bool:
        """Whether the chosen structure lies round the first one, as a wall round its cavity."""
        template = self.learned.structures.template
        centre = ol.as_points(template[:1].mean(axis=1))
        return self.chosen > 0 and bool(contains(ol.as_points(template[self.chosen]), centre)[0])

    @property
    def terms(self) -> str:
        """The licence and credit that its training data imposes, with those of its start."""
        return self.learned.terms

    @property
    def shape(self) -> ShapeModel:
        """The Legendre moments of the chosen structure's training shapes."""
        return self.learned.shapes[self.chosen]

    @property
    def regressor(self) -> PromptRegressor:
        """The outline of the chosen structure that each kind of prompt implies."""
        return self.learned.regressors[self.chosen]

    @property
    def has_base_plane(self) -> bool:
        """Whether the chosen structure ends in a straight base, as a ventricle does."""
        return self.learned.structures.borders[self.chosen].has_base_plane

    @property
    def has_appearance(self) -> bool:
        """Whether it can find the structure from the image."""
        return self.learned.appearance is not None

    @property
    def is_general(self) -> bool:
        """Whether it outlines any compact structure, as `general_prior` does."""
        return self.learned.is_general

    @property
    def needs_prompt(self) -> bool:
        """Whether it must be told where the structure is."""
        return self.is_general or not self.has_appearance

    @property
    def label_count(self) -> int:
        """How many labels of the chosen structure it was trained on."""
        return len(self.shape.references)

    @cached_property
    def fingerprint(self) -> str:
        """A short name that is the same exactly when the learned numbers are."""
        return self.learned.fingerprint or fingerprint_of(self.to_arrays())

    def __repr__(self) -> str:
        learned = "shape and appearance" if self.has_appearance else "shape"
        if len(self.structures) > 1:
            learned += f" of {', '.join(self.structures)}"
        return f"<Prior {self.fingerprint}: {learned} from {self.label_count} labels>"

    def to_arrays(self) -> dict[str, Array]:
        """Every learned number, by its name in the file."""
        return self.learned.to_arrays()

    def save(self, path: PathLike) -> None:
        """Write the prior to one file, by convention `*.usprior`."""
        write_arrays(path, self.to_arrays())

    def blind(self, frame: Frame, prompt: Prompt, mirrored: bool = False) -> Placement:
        """The outline that the prompt implies, with the image's grey levels ignored.

        With `mirrored`, the display is taken to be the mirror image of those in training.
        """
        oriented, regressor = self.orient(frame, prompt)[0], self.regressor
        spread = np.full(ol.POINTS, _DRAWN_SPREAD)
        if prompt.kind != "contour":
            spread = regressor.spread(prompt.kind)
        if mirrored:
            expected, spread = mirrored_expectation(regressor, oriented), spread[ol.MIRROR_ORDER]
        else:
            expected = regressor.predict(oriented)
        outlines = self.learned.structures.around(self.chosen, expected, mirrored)
        return self._placement(oriented.field, outlines, spread)

    def place(self, frame: Frame, prompt: Prompt) -> Placement:
        """The best outline that the prior can give by itself."""
        if not self.has_appearance:
            if prompt.kind == "none":
                raise InputError("This prior was trained without images, so it needs a prompt.")
            return self.blind(frame, prompt)
        if self.is_general:
            return self._place_any(frame, prompt)
        with serial_blas:
            oriented, fit = self.locator.locate(frame, self.orient(frame, prompt))
        placed = self._placement_of(oriented.field, fit)
        return placed or replace(self.blind(frame, prompt), confidence=0.0)

    def confidence_in(self, frame: Frame, prompt: Prompt, contour: Array) -> float:
        """How far the general model trusts a contour that another method found from `prompt`."""
        oriented = self.orient(frame, prompt)[0]
        outline = self._oriented(oriented.field, Prompt("contour", contour)).points
        with serial_blas:
            return confidence_of(support_for(self.locator.appearance, frame, outline, oriented))

    def refine(self, frame: Frame, placement: Placement) -> Placement:
        """One move towards the border from a placement that is close, as in tracking."""
        appearance = self.learned.appearance
        if appearance is None:
            return placement
        points = placement.contour[::2]
        field = self._field_of(frame, points)
        outlines = field.upright(points)[None]
        if placement.outlines is not None and len(placement.outlines) > 1:
            others = field.upright(ol.as_points(placement.outlines))
            outlines = ol.with_border(others, self.chosen, outlines[0])
        with serial_blas:
            pyramids = ImagePyramids.around(frame, field, outlines, REACH)
            (fit,) = appearance.polish(pyramids, outlines[None], None, 1)
        return self._placement_of(field, fit) or replace(placement, confidence=0.0)

    def labels(self, frame: Frame, placement: Placement, contour: Array) -> Array:
        """The label image of all structures, with `contour` as the chosen one's border.

        Where that departs from the `placement`, as after a hand edit, the neighbours follow it.
        """
        assert placement.outlines is not None
        outlines = placement.outlines
        if len(outlines) > 1 and not np.array_equal(contour, placement.contour):
            field = self._field_of(frame, placement.contour[::2])
            outlines = self.with_contour(field, field.upright(ol.as_points(outlines)), contour)
            outlines = ol.as_complex(field.pixels(self.learned.structures.joined(outlines)))
        labels = np.zeros(frame.shape, self.label_type)
        self.learned.structures.paint(outlines, labels, {self.chosen: contour})
        return labels

    def contour_of(self, field: Field, outlines: Array) -> Array:
        """The chosen border of an upright outline set, as a smooth contour in pixels."""
        smooth = ol.smooth_contour(outlines[self.chosen], self.has_base_plane)
        return field.pixels(ol.as_complex(smooth))

    def around(self, field: Field, contour: Array) -> Array:
        """The upright outline set that is expected round a contour of the chosen structure."""
        outline = self._oriented(field, Prompt("contour", contour)).points
        return self.learned.structures.around(self.chosen, outline)

    def with_contour(
        self, field: Field, outlines: Array, contour: Array, hinges: Array | None = None
    ) -> Array:
        """An upright outline set with the chosen border on `contour`, and its neighbours moved.

        `hinges` are the ends of its base, where the user has placed them.
        """
        upright = anticlockwise(ol.as_points(field.upright(contour)))
        if hinges is not None:
            edited = ol.from_hinges(upright, ol.as_points(field.upright(hinges)))
            return ol.with_edited_border(outlines, self.chosen, edited)
        own = outlines[self.chosen]
        guess = ol.as_points(ol.matched(upright, own, self.has_base_plane))
        # Points that the edit left in place keep their place along the border.
        distance, at = nearest_on(upright, ol.as_points(own))
        if (kept := distance < 0.01 * ol.size_of(own)).mean() > 0.3:
            guess = np.where(kept[:, None], points_at(upright, at), guess)
        return ol.with_edited_border(outlines, self.chosen, ol.as_complex(guess))

    @property
    def locator(self) -> Locator:
        """What finds the structures in an image. It needs learned appearance."""
        learned = self.learned
        if learned.appearance is None:
            raise InputError("This prior was trained without images, so it cannot find anything.")
        short = self.chosen == 0 and bool(learned.views) and self.fingerprint in SHORT_SEARCH_PRIORS
        return Locator(
            learned.appearance, learned.structures, self.regressor, self.label_count, short
        )

    def orient(self, frame: Frame, prompt: Prompt) -> list[OrientedPrompt]:
        """The prompt for each way up that the display may be, likeliest first."""
        calibrated = frame.spacing is not None and self.regressor.depth_mm > 0
        # Labels without images were laid out in their whole frames; only millimetres carry over.
        extent = frame.sector if self.has_appearance or calibrated else whole_image(frame.shape)
        turn: complex | None
        if self.has_base_plane and prompt.kind == "landmarks":
            apex, *hinges = ol.as_complex(prompt.points * frame.aspect)
            turn = self._turn_of(apex - np.mean(hinges))
        elif not self.has_appearance and self.regressor.template[ol.APEX].real > 0:
            turn = 1  # an atrium, or ventricles shown apex down: labels alone cannot tell
        else:
            turn = probe_turn(frame)
        turns = [turn] if turn is not None else [1, -1] if self.has_base_plane else [1]
        return [self._oriented(Field.of(frame, extent, turn), prompt) for turn in turns]

    def orient_along(self, frame: Frame, contour: Array) -> OrientedPrompt:
        """No prompt, but with the display turned as a contour of the chosen structure shows."""
        drawn = self.orient(frame, Prompt("contour", contour))[0]
        field = self._field_of(frame, drawn.field.pixels(drawn.points))
        return OrientedPrompt(field, "none", drawn.points[:0], self.chosen)

    def _place_any(self, frame: Frame, prompt: Prompt) -> Placement:
        """The likeliest outline of a structure of any shape and size, with its alternatives."""
        if prompt.kind == "none":
            raise InputError(
                "The general model outlines what you mark: give a point, box or contour."
            )
        oriented = self.orient(frame, prompt)[0]
        with serial_blas:
            candidates = find_candidates(self.locator.appearance, frame, oriented)
        placements = []
        for fit, support in candidates:
            placed = self._placement(oriented.field, fit.outlines, fit.spread[0])
            if first_crossing(placed.contour):  # as where the ends of a thin outline pinch
                simple = resample(anticlockwise(untangle(placed.contour)), len(placed.contour))
                placed = replace(placed, contour=simple)
            if signed_area(placed.contour) > 0:
                placements.append(replace(placed, confidence=confidence_of(support)))
        if not placements:
            return replace(self.blind(frame, prompt), confidence=0.0)
        return replace(placements[0], alternatives=tuple(placements[1:]))

    def _field_of(self, frame: Frame, points: Array) -> Field:
        """The field in which the chosen border's corresponding `points` stand upright."""
        outline = ol.as_complex(points * frame.aspect)
        return Field.of(frame, turn=self._turn_of(outline[ol.APEX] - outline.mean()))

    def _turn_of(self, to_apex: complex) -> complex:
        """The quarter turns that make an outline's apex point as it did in training."""
        return quarter_turn(to_apex / -self.regressor.template[ol.APEX])

    def _oriented(self, field: Field, prompt: Prompt) -> OrientedPrompt:
        points = field.upright(prompt.points)
        if prompt.kind == "contour":
            points = ol.matched(ol.as_points(points), self.regressor.template, self.has_base_plane)
        elif prompt.kind == "box":
            points = np.array(ol.corners_of(points))
        return OrientedPrompt(field, prompt.kind, points, self.chosen)

    def _placement(self, field: Field, outlines: Array, spread: Array) -> Placement:
        outlines = self.learned.structures.joined(outlines)
        spread = np.repeat(spread * ol.size_of(outlines[self.chosen]), 2)
        in_pixels = ol.as_complex(field.pixels(outlines))
        return Placement(self.contour_of(field, outlines), spread, outlines=in_pixels)

    def _placement_of(self, field: Field, fit: Fit) -> Placement | None:
        """The fit as a placement, or None where its contour crosses itself."""
        placement = self._placement(field, fit.outlines, fit.spread[self.chosen])
        if not signed_area(placement.contour) > 0 or first_crossing(placement.contour):
            return None
        return replace(placement, confidence=self.locator.appearance.confidence(fit, self.chosen))
