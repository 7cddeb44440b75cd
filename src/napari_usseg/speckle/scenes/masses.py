"""Structures that lie within tissue: lesions, cysts, bones, organs and muscles."""

from collections.abc import Callable

import numpy as np
from scipy import ndimage

from napari_usseg.base.types import Array
from napari_usseg.speckle.scenes.layout import Layout, ridge, step


def mass(layout: Layout, kind: str, tissue: Callable[[], Array]) -> tuple[Array, Array]:
    """The log echo strength, and how far each pixel is inside. `tissue()` draws a background."""
    rng, noise, distance = layout.rng, layout.noise, layout.distance
    echo = tissue()
    around = float(echo[distance < 0.15].mean())
    gaps = step(2 * (noise(rng.uniform(0.3, 0.8)) + rng.uniform(0.2, 2)))
    strength = gaps * (1 - rng.uniform(0, 0.8) * (1 - layout.facing))
    if kind == "capsule" or (kind != "rim" and rng.random() < 0.3):  # it counts as outside
        width = rng.uniform(0.015, 0.09)
        height = rng.uniform(0.6, 1.8) if kind == "capsule" else rng.uniform(0.3, 1.3)
        echo += height * strength * ridge(distance / width - 1)
    # People trace a smoother line than the border's, and within its blur.
    margin = distance + rng.exponential(0.012) * noise(rng.uniform(0.08, 0.2))
    margin += rng.exponential(0.01) * (0.7 + noise(0.5))
    softness = (0.4 / layout.size + rng.exponential(0.018)) * np.exp(0.5 * noise(0.6))
    inside = step(-margin / (softness * (1 + rng.random() * (1 - layout.facing))))
    echo += inside * (around + _interior(layout, kind, tissue) - echo)
    if kind == "rim":  # bone or skin, which counts as inside
        width = max(rng.uniform(0.012, 0.045), 0.7 / layout.size)
        echo += rng.uniform(0.8, 2.5) * strength * ridge(distance / width + rng.uniform(0.5, 1.2))
    elif kind in ("faint", "bright") and rng.random() < 0.35:  # a dark halo, inside too
        echo -= rng.uniform(0.4, 1.4) * gaps * ridge(distance / rng.uniform(0.02, 0.06) + 1)
    return echo + _shadow(layout, kind), inside


def _interior(layout: Layout, kind: str, tissue: Callable[[], Array]) -> Array:
    """The log echo strength inside, beside that of the surroundings."""
    rng, noise = layout.rng, layout.noise
    level = {
        "dark": -rng.triangular(0.3, 0.8, 3),
        "bright": rng.triangular(0.3, 0.7, 2),
        "rim": rng.normal(-0.2, 0.35),
        "capsule": rng.normal(-0.3, 0.35),
        "texture": rng.normal(0, 0.1),
        "faint": rng.normal(-0.1, 0.3),
    }[kind]
    echo = level + rng.exponential(0.15) * noise(rng.uniform(0.1, 0.6))
    if kind != "texture" and rng.random() < (0.4 if kind in ("dark", "bright") else 0.8):
        own = tissue()
        echo += rng.uniform(0.2, 0.6 if kind == "dark" else 1) * (own - own[layout.mask].mean())
    if rng.random() < 0.4:  # inclusions
        blobs = step(3 * (noise(rng.uniform(0.1, 0.5)) - rng.uniform(0.6, 2)))
        echo += blobs * (rng.normal(0, 1) if abs(level) < 0.5 else -level * rng.uniform(0.2, 1.1))
    if kind in ("dark", "capsule") and rng.random() < 0.15:  # a bright core, as in a kidney
        depth = layout.distance / layout.distance.min() + 0.12 * noise(0.2)
        echo += (rng.uniform(0, 0.8) - level) * step((depth - rng.uniform(0.4, 0.7)) / 0.12)
    elif kind != "dark" and rng.random() < 0.15:  # fascicles, as in a nerve
        echo += rng.uniform(0.5, 1.4) * (0.4 - step(3 * noise(rng.uniform(0.08, 0.22))))
    return echo


def _shadow(layout: Layout, kind: str) -> Array | float:
    """A shadow or enhancement behind the structure, and the shadows of its edges."""
    rng, mask = layout.rng, layout.mask
    if rng.random() > 0.45:
        return 0.0
    behind = ndimage.uniform_filter1d(np.cumsum(mask, axis=0, dtype=np.float32), 5, axis=1)
    behind /= layout.size
    change = -rng.uniform(0, 3) if kind == "bright" else rng.normal(0, 0.8)
    edges = rng.exponential(0.4) * ridge(behind / 0.15 - 2) * (behind > 0) * ~mask
    return change * np.tanh(behind) * np.where(mask, rng.uniform(0.2, 1), 1).astype("f4") - edges
