"""A prior: what was learned from labels, and where it expects an outline."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from napari_usseg.base.errors import InputError
from napari_usseg.base.files import PathLike
from napari_usseg.base.types import Array
from napari_usseg.geometry.prompt import Prompt
from napari_usseg.prior import appearance as ap
from napari_usseg.prior import outlines as ol
from napari_usseg.prior.appearance import Appearance, Fit
from napari_usseg.prior.archive import write_arrays
from napari_usseg.prior.features import obeying
from napari_usseg.prior.field import Field, probe_turn, quarter_turn, whole
from napari_usseg.prior.layout import KINDS, Layout
from napari_usseg.prior.placement import Placement
from napari_usseg.prior.report import Report
from napari_usseg.prior.shape import ShapeModel
from napari_usseg.speckle.frame import Frame

_DRAWN_SPREAD = 0.04  # object sizes between a hand-drawn outline and the border


@dataclass(frozen=True, eq=False)
class Prior:
    """What was learned from labels. It holds no pixels, file names or identifiers.

    Attributes
    ----------
    shape : ShapeModel
        The Legendre moments of the training shapes.
    layout : Layout
        The outline that each kind of prompt implies.
    based : bool
        Whether the structure ends in a straight base, as a ventricle does.
    appearance : Appearance or None
        How the border looks, where training had the images.
    report : Report or None
        What training skipped, repaired and measured. It is not saved.
    """

    shape: ShapeModel
    layout: Layout
    based: bool
    appearance: Appearance | None = None
    report: Report | None = None

    @property
    def has_appearance(self) -> bool:
        """Whether it can find the structure from the image, even without a prompt."""
        return self.appearance is not None

    @property
    def label_count(self) -> int:
        """How many labels it was trained on."""
        return len(self.shape.references)

    @cached_property
    def fingerprint(self) -> str:
        """A short name that is the same exactly when the learned numbers are."""
        digest = hashlib.sha256()
        for array in self.to_arrays().values():
            digest.update(np.ascontiguousarray(array).tobytes())
        return digest.hexdigest()[:16]

    def __repr__(self) -> str:
        learned = "shape and appearance" if self.has_appearance else "shape"
        return f"<Prior {self.fingerprint}: {learned} from {self.label_count} labels>"

    def to_arrays(self) -> dict[str, Array]:
        """Every learned number, by its name in the file."""
        arrays = {"based": np.array(self.based)}
        arrays |= {f"shape.{name}": array for name, array in self.shape.to_arrays().items()}
        arrays |= {f"layout.{name}": np.asarray(value) for name, value in vars(self.layout).items()}
        if self.appearance is not None:
            networks = self.appearance.networks
            arrays["networks"] = np.array([np.concatenate(net, axis=None) for net in networks])
        return arrays

    def save(self, path: PathLike) -> None:
        """Write the prior to one file, by convention `*.usprior`."""
        write_arrays(path, self.to_arrays())

    def blind(self, frame: Frame, prompt: Prompt) -> Placement:
        """The outline that the prompt implies, with the image's grey levels ignored."""
        field = self._fields(frame, prompt)[0]
        outline = self._expected(field, prompt.kind, self._upright(field, prompt))
        if prompt.kind == "contour":
            return self._placement(field, outline, np.full(ol.POINTS, _DRAWN_SPREAD))
        return self._placement(field, outline, self.layout.spread[KINDS.index(prompt.kind)])

    def place(self, frame: Frame, prompt: Prompt) -> Placement:
        """The best outline that the prior can give by itself."""
        if self.appearance is None:
            if prompt.kind == "none":
                raise InputError("This prior was trained without images, so it needs a prompt.")
            return self.blind(frame, prompt)
        found = []
        for field in self._fields(frame, prompt):
            points = self._upright(field, prompt)
            starts = _starts(self._expected(field, prompt.kind, points), prompt.kind, points)
            found.append((self.appearance.search(frame, field, starts, prompt.kind, points), field, points))
        rough, field, points = max(found, key=lambda each: each[0].merit)
        fit = self.appearance.polish(frame, field, rough.outline, prompt.kind, points, ap.POLISH_MOVES)
        self.__dict__["last"] = rough, fit
        return self._learned_placement(field, fit)

    def refine(self, frame: Frame, placement: Placement) -> Placement:
        """One move towards the border from a placement that is close, as in tracking."""
        if self.appearance is None:
            return placement
        outline = ol.as_complex(placement.contour[::2] * frame.aspect)
        up = outline[ol.APEX] - outline.mean()
        field = Field.of(frame, turn=quarter_turn(up) if self.based else None)
        outline = field.upright(placement.contour[::2])
        fit = self.appearance.polish(frame, field, outline, "none", outline[:0], 1)
        return self._learned_placement(field, fit)

    def _fields(self, frame: Frame, prompt: Prompt) -> list[Field]:
        """The ways up that the display may be, likeliest first."""
        calibrated = frame.spacing is not None and self.layout.depth_mm > 0
        # Labels without images were laid out in their whole frames; only millimetres carry over.
        extent = frame.sector if self.has_appearance or calibrated else whole(frame.shape)
        turn = probe_turn(frame)
        if self.based and prompt.kind == "landmarks":
            apex, *hinges = ol.as_complex(prompt.points * frame.aspect)
            turn = quarter_turn((apex - np.mean(hinges)) / -self.layout.template[ol.APEX])
        turns = [turn] if turn is not None else [1, -1] if self.based else [1]
        return [Field.of(frame, extent, turn) for turn in turns]

    def _upright(self, field: Field, prompt: Prompt) -> Array:
        points = field.upright(prompt.points)
        if prompt.kind == "contour":
            return ol.matched(ol.as_points(points), self.layout.template, self.based)
        return np.array(ol.corners_of(points)) if prompt.kind == "box" else points

    def _expected(self, field: Field, kind: str, points: Array) -> Array:
        return points if kind == "contour" else self.layout.predict(kind, points, field)

    def _placement(self, field: Field, outline: Array, spread: Array) -> Placement:
        contour = field.pixels(ol.as_complex(ol.smooth_contour(outline, self.based)))
        return Placement(contour, np.repeat(spread, 2) * ol.size_of(outline))

    def _learned_placement(self, field: Field, fit: Fit) -> Placement:
        error = fit.error + fit.disagreement
        overlap = 1 - 2.1 * error.mean()
        confidence = (0.5 + 0.5 * np.tanh(fit.found / 2)) * (0.5 + 0.5 * np.tanh((overlap - 0.88) / 0.05))
        return replace(self._placement(field, fit.outline, error), confidence=float(confidence))


def _starts(expected: Array, kind: str, points: Array) -> Array:
    """Outlines to search from: the expected one and its mirror image, at the likely sizes."""
    centre = expected.mean()
    pair = np.array([expected, ol.mirrored(expected - centre) + centre]) - centre
    if kind in ("none", "point"):
        scales = np.array([1, 0.72, 1.35])[:, None, None]
        starts = centre + (scales * pair).reshape(-1, ol.POINTS)
        return starts
    return obeying(kind, centre + pair, points[None])
