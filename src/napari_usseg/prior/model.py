"""A prior: what was learned from labels, and where it expects an outline."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from napari_usseg.base.errors import InputError
from napari_usseg.base.files import PathLike
from napari_usseg.base.threads import serial_blas
from napari_usseg.base.types import Array
from napari_usseg.geometry.contours import first_crossing, signed_area, whole_image
from napari_usseg.geometry.prompt import Prompt
from napari_usseg.image.frame import Frame
from napari_usseg.prior import outlines as ol
from napari_usseg.prior.archive import write_arrays
from napari_usseg.prior.field import Field, probe_turn, quarter_turn
from napari_usseg.prior.locating import OrientedPrompt, locate
from napari_usseg.prior.network.appearance import Appearance, Fit
from napari_usseg.prior.placement import Placement
from napari_usseg.prior.prompt_regression import PromptRegressor
from napari_usseg.prior.report import Report
from napari_usseg.prior.shape.model import ShapeModel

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
    layout: PromptRegressor
    has_base_plane: bool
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
        arrays = {
            "based": np.array(self.has_base_plane),
            "has_appearance": np.array(self.has_appearance),
        }
        arrays |= {f"shape.{name}": array for name, array in self.shape.to_arrays().items()}
        arrays |= {f"layout.{name}": np.asarray(value) for name, value in vars(self.layout).items()}
        if self.appearance is not None:
            networks = self.appearance.networks
            arrays["networks"] = np.array([np.concatenate(net, axis=None) for net in networks])
            arrays |= {f"novelty.{name}": x for name, x in vars(self.appearance.novelty).items()}
        return arrays

    def save(self, path: PathLike) -> None:
        """Write the prior to one file, by convention `*.usprior`."""
        write_arrays(path, self.to_arrays())

    def blind(self, frame: Frame, prompt: Prompt) -> Placement:
        """The outline that the prompt implies, with the image's grey levels ignored."""
        ask = self.asks(frame, prompt)[0]
        spread = _DRAWN_SPREAD if ask.kind == "contour" else self.layout.spread(ask.kind)
        return self._placement(ask.field, ask.expected(self.layout), spread)

    def place(self, frame: Frame, prompt: Prompt) -> Placement:
        """The best outline that the prior can give by itself."""
        if self.appearance is None:
            if prompt.kind == "none":
                raise InputError("This prior was trained without images, so it needs a prompt.")
            return self.blind(frame, prompt)
        asks = self.asks(frame, prompt)
        with serial_blas:
            ask, fit = locate(self.appearance, self.layout, self.label_count, frame, asks)
        return self._learned(ask.field, fit) or replace(self.blind(frame, prompt), confidence=0.0)

    def refine(self, frame: Frame, placement: Placement) -> Placement:
        """One move towards the border from a placement that is close, as in tracking."""
        if self.appearance is None:
            return placement
        points = placement.contour[::2]
        outline = ol.as_complex(points * frame.aspect)
        field = Field.of(frame, turn=self._turn_of(outline[ol.APEX] - outline.mean()))
        outline = field.upright(points)
        with serial_blas:
            fit = self.appearance.polish(frame, field, outline, "none", outline[:0], 1)
        return self._learned(field, fit) or replace(placement, confidence=0.0)

    def asks(self, frame: Frame, prompt: Prompt) -> list[OrientedPrompt]:
        """The prompt for each way up that the display may be, likeliest first."""
        calibrated = frame.spacing is not None and self.layout.depth_mm > 0
        # Labels without images were laid out in their whole frames; only millimetres carry over.
        extent = frame.sector if self.has_appearance or calibrated else whole_image(frame.shape)
        turn: complex | None
        if self.has_base_plane and prompt.kind == "landmarks":
            apex, *hinges = ol.as_complex(prompt.points * frame.aspect)
            turn = self._turn_of(apex - np.mean(hinges))
        elif not self.has_appearance and self.layout.template[ol.APEX].real > 0:
            turn = 1  # an atrium, or ventricles shown apex down: labels alone cannot tell
        else:
            turn = probe_turn(frame)
        turns = [turn] if turn is not None else [1, -1] if self.has_base_plane else [1]
        return [self._ask(Field.of(frame, extent, turn), prompt) for turn in turns]

    def _turn_of(self, to_apex: complex) -> complex:
        """The quarter turns that make an outline's apex point as it did in training."""
        return quarter_turn(to_apex / -self.layout.template[ol.APEX])

    def _ask(self, field: Field, prompt: Prompt) -> OrientedPrompt:
        points = field.upright(prompt.points)
        if prompt.kind == "contour":
            points = ol.matched(ol.as_points(points), self.layout.template, self.has_base_plane)
        elif prompt.kind == "box":
            points = np.array(ol.corners_of(points))
        return OrientedPrompt(field, prompt.kind, points)

    def _placement(self, field: Field, outline: Array, spread: Array | float) -> Placement:
        contour = field.pixels(ol.as_complex(ol.smooth_contour(outline, self.has_base_plane)))
        return Placement(contour, np.repeat(np.full(ol.POINTS, spread * ol.size_of(outline)), 2))

    def _learned(self, field: Field, fit: Fit) -> Placement | None:
        """The fit as a placement, or None where the networks lost their way and tangled it."""
        placement = self._placement(field, fit.outline, fit.spread)
        if not signed_area(placement.contour) > 0 or first_crossing(placement.contour):
            return None
        return replace(placement, confidence=fit.confidence)
