"""Find an outline with the networks that learned how its border looks."""

from dataclasses import dataclass

import numpy as np

from napari_usseg.base.types import Array
from napari_usseg.prior import network
from napari_usseg.prior import outlines as ol
from napari_usseg.prior.canvas import Canvases
from napari_usseg.prior.features import PROMPT_KINDS, Views, describe, interpret
from napari_usseg.prior.field import Field
from napari_usseg.speckle.frame import Frame

SEARCH_MOVES = 3
POLISH_MOVES = 2
# The last moves start from slightly different outlines, whose errors partly cancel.
JITTER = np.array([0.02, -0.02, 0.02j, -0.02j])


@dataclass(frozen=True)
class Fit:
    """An upright outline; each point's expected error and the disagreement between views of it,
    both in object sizes; and the log odds that the image shows the structure there."""

    outline: Array
    error: Array
    disagreement: Array
    found: float

    @property
    def merit(self) -> float:
        return float(_merit(self.error, self.found))


@dataclass(frozen=True)
class Appearance:
    """Networks trained apart, whose moves are averaged."""

    networks: tuple[list[Array], ...]

    def search(self, frame: Frame, field: Field, starts: Array, kind: str, prompt: Array) -> Fit:
        """The best outline that the upright `starts`, an even number of them, lead to."""
        canvas = Canvases.around(frame, field, starts, margin=0.7, detail=0.5)
        outlines = starts
        for _ in range(SEARCH_MOVES):
            outlines, errors, found = self._move(canvas, outlines, kind, prompt)
        best = outlines[_merit(errors, found).argmax()]
        distance = np.abs(outlines - best).mean(axis=1) / ol.size_of(best)
        outline = outlines[distance < 0.15].mean(axis=0) if distance.min() < 0.15 else best
        return Fit(outline, errors.mean(0) * 0 + errors[distance.argmin()], ((outlines - best) * ol.normals_of(best).conj()).real.std(0) / ol.size_of(best), float(found[distance.argmin()]))

    def polish(
        self, frame: Frame, field: Field, outline: Array, kind: str, prompt: Array, moves: int
    ) -> Fit:
        """Improve an outline that is already close."""
        canvas = Canvases.around(frame, field, outline, margin=0.7)
        for _ in range(moves):
            starts = outline + JITTER[:, None] * ol.size_of(outline)
            outlines, errors, found = self._move(canvas, starts, kind, prompt)
            outline = outlines.mean(axis=0)
        across = ((outlines - outline) * ol.normals_of(outline).conj()).real / ol.size_of(outline)
        return Fit(outline, errors.mean(axis=0), across.std(axis=0), float(found.mean()))

    def _move(
        self, canvas: Canvases, outlines: Array, kind: str, prompt: Array
    ) -> tuple[Array, Array, Array]:
        """One move of each outline. Every other one is seen in a mirror."""
        mirror = np.arange(len(outlines)) % 2 == 1
        seen = np.where(mirror[:, None], ol.mirrored(outlines), outlines)
        prompts = np.where(mirror[:, None], _mirrored_prompt(kind, prompt), prompt)
        index = list(PROMPT_KINDS).index(kind) if kind in PROMPT_KINDS else -1
        features = describe(canvas, Views.plain(mirror), seen, np.full(len(seen), index), prompts)
        output = sum(network.forward(weights, features) for weights in self.networks)
        moved, errors, found = interpret(seen, output / len(self.networks))
        moved[mirror], errors[mirror] = ol.mirrored(moved[mirror]), errors[mirror][:, ol.MIRROR_ORDER]
        return moved, errors, found.mean(axis=1)


def _merit(errors: Array, found: Array | float) -> Array:
    """Higher for outlines that are likelier to be the structure and expected to be closer to it."""
    return -np.logaddexp(0, -found) - 2 * np.log(errors.mean(axis=-1))


def _mirrored_prompt(kind: str, points: Array) -> Array:
    if kind == "box":
        return points.real - 1j * points.imag[::-1]
    if kind == "landmarks":
        return points.conj()[[0, 2, 1]]
    return ol.mirrored(points) if kind == "contour" else points.conj()
