"""Random outlines of compact structures."""

import numpy as np

from napari_usseg.base.types import Array
from napari_usseg.geometry import contours

_VERTICES = 96


def random_shape(
    rng: np.random.Generator, smooth: bool = False, base: complex | None = None
) -> Array:
    """A centred complex outline of unit area: round, boxy, lobed, cut off, tapered or bent.

    Given a unit direction `base`, it is cut off on that side.
    """
    angle = np.linspace(0, 2 * np.pi, _VERTICES, endpoint=False)
    power = 2 + rng.exponential(0.7) * (rng.random() < 0.4)
    radius = (np.abs(np.cos(angle)) ** power + np.abs(np.sin(angle)) ** power) ** (-1 / power)
    orders = np.arange(2, 9)[:, None]
    strengths = rng.exponential(0.04 if smooth else 0.09) * rng.normal(size=orders.shape) / orders
    if rng.random() < (0.03 if smooth else 0.22):
        lobes = rng.integers(1, 5)
        strengths[lobes] = rng.uniform(0.25, 1) / orders[lobes]
    phases = rng.uniform(0, 2 * np.pi, orders.shape)
    z = radius * np.exp(1j * angle + (strengths * np.cos(orders * angle + phases)).sum(axis=0))
    along, across = z.real, z.imag
    if base is not None or rng.random() < (0.35 if smooth else 0.15):
        cut = rng.uniform(0.1, 0.8)
        along = np.minimum(along, cut + 0.03 * (along - cut)) + rng.normal(0, 0.08) * across
    across = across * np.exp(rng.normal(0, 0.15) * along)
    elongation = rng.uniform(2.5, 6) if rng.random() < 0.07 else np.exp(abs(rng.normal(0.3, 0.38)))
    if base is not None:
        elongation = np.exp(rng.uniform(-0.1, 0.95))
    along = along * elongation / np.ptp(along) * np.ptp(across)
    across = across + rng.normal(0, 0.15) * along**2 / elongation
    z = (along + 1j * across) * (base or np.exp(2j * np.pi * rng.random()))
    polygon = contours.resample(as_polygon(z), _VERTICES)
    return (polygon - polygon.mean(axis=0)) @ np.array([1, 1j]) / contours.size_of(polygon)


def as_polygon(outline: Array) -> Array:
    """Complex points, row + 1j * column, as an anticlockwise polygon."""
    return contours.anticlockwise(np.stack([outline.real, outline.imag], axis=1))
