"""Prompts in upright coordinates: imitated from labels, fitted by outlines, and mirrored."""

from dataclasses import dataclass

import numpy as np

from napari_usseg.base.types import Array
from napari_usseg.prior import outlines as ol
from napari_usseg.prior.field import Field

PROMPT_KINDS = {"point": 1, "box": 2, "landmarks": 3, "contour": ol.POINTS}
"""How many points each kind has."""

# How far a hand strays (standard deviations): in object sizes, and for a box in its own sides.
_HAND_ERROR = {"point": 0.085, "landmarks": 0.033, "box": 0.06}


@dataclass(frozen=True)
class OrientedPrompt:
    """A prompt for one border, in upright coordinates, for one way up that the display may be."""

    field: Field
    kind: str
    points: Array
    border: int = 0


def imitate_prompts(
    kind: str, outlines: Array, rng: np.random.Generator, error_scale: Array | float = 1.0
) -> Array:
    """The points of the prompts that a hand might give for `outlines`."""
    if kind == "none":
        return outlines[:, :0]
    if kind == "box":
        exact = np.stack(ol.corners_of(outlines), axis=1)
        unit = exact[:, 1:] - exact[:, :1]
    else:
        exact = outlines.mean(1, keepdims=True) if kind == "point" else outlines[:, ol.LANDMARKS]
        unit = ol.size_of(outlines)[:, None] * (1 + 1j)
    error = ol.as_complex(rng.normal(0, _HAND_ERROR[kind], (*exact.shape, 2)))
    return exact + ol.stretch(error * np.reshape(error_scale, (-1, 1)), unit)


def fitted_to_prompt(kind: str, outlines: Array, prompts: Array) -> Array:
    """Each outline changed as little as possible to agree with its prompt's points."""
    if kind == "point":
        return outlines + prompts - outlines.mean(axis=1, keepdims=True)
    if kind == "box":
        low, high = (corner[:, None] for corner in ol.corners_of(outlines))
        have, want = high - low, prompts[:, 1:] - prompts[:, :1]
        return prompts[:, :1] + ol.stretch(
            outlines - low, want.real / have.real + 1j * want.imag / have.imag
        )
    if kind == "landmarks":
        # The affine map z -> a z + b conj(z) that carries two sides of one triangle onto the other.
        own = outlines[:, ol.LANDMARKS]
        (u, v), (p, q) = (own[:, 1:] - own[:, :1]).T, (prompts[:, 1:] - prompts[:, :1]).T
        area = u * v.conj() - v * u.conj() + 1e-12
        a, b = (p * v.conj() - q * u.conj()) / area, (q * u - p * v) / area
        offsets = outlines - own[:, :1]
        return prompts[:, :1] + a[:, None] * offsets + b[:, None] * offsets.conj()
    return np.broadcast_to(prompts, outlines.shape) if kind == "contour" else outlines


def mirrored_prompt(kind: str, points: Array) -> Array:
    """A prompt's points in a mirror, in the order that its kind calls for."""
    if kind == "box":
        return points.real - 1j * points.imag[::-1]
    if kind == "landmarks":
        return points.conj()[[0, 2, 1]]
    return ol.mirrored(points) if kind == "contour" else points.conj()
