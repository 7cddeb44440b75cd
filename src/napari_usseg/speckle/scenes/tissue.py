"""The log echo strength of the tissue round a structure."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from napari_usseg.base.types import Array
from napari_usseg.speckle.scenes.layout import Layout, ridge, step


def simulated_tissue(layout: Layout) -> Array:
    """Patches, layers, fibres, bright interfaces and other pools."""
    rng, noise = layout.rng, layout.noise
    echo = rng.uniform(0, 0.5) * noise(rng.uniform(0.5, 2))
    echo += rng.uniform(0, 0.4) * noise(rng.uniform(0.05, 0.25) * np.array([1, rng.uniform(1, 6)]))
    if rng.random() < 0.5:
        layers = noise(rng.uniform(0.4, 1.2) * np.array([1, 5]))
        echo += rng.uniform(0.3, 1.3) * ridge(layers / rng.uniform(0.08, 0.3))
    if rng.random() < 0.4:
        fibres = noise(rng.uniform(0.12, 0.5) * np.array([1, rng.uniform(1.5, 5)]))
        echo += rng.uniform(0.4, 1.3) * ridge(fibres / 0.3) * step(noise(rng.uniform(0.2, 1)))
    if rng.random() < 0.5:
        pools = noise(rng.uniform(0.4, 1.4, 2)) - rng.uniform(0.7, 1.6)
        echo += rng.uniform(-2.2, 0.8) * step(rng.uniform(2, 8) * pools)
    return echo


def scanned_tissue(layout: Layout, scans: Sequence[Array]) -> Array:
    """A random part of one of some real 8-bit `scans`, at a random magnification."""
    rng, (rows, cols) = layout.rng, layout.shape
    scan = scans[int(rng.integers(len(scans)))][:, :: rng.choice([1, -1])]
    extent = np.array([cols, rows]) * np.exp(rng.normal(0, 0.15, 2))
    extent *= (scan.shape[::-1] / extent).min() * rng.uniform(0.4, 0.99)
    corner = (scan.shape[::-1] - extent) * rng.beta([2, 1], [2, 2])
    (left, top), (right, bottom) = corner, corner + extent
    box = left, top, right, bottom
    part = Image.fromarray(scan).resize((cols, rows), Image.Resampling.BILINEAR, box)
    grey = np.asarray(part, np.float32)
    return (grey - np.median(grey[::4, ::4])) * rng.uniform(0.4, 0.9) / (grey[::4, ::4].std() + 5)
