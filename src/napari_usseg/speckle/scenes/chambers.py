"""Pools with walls: the structure is one of several that adjoin, and may open into them."""

import numpy as np
from scipy import ndimage

from napari_usseg.base.types import Array
from napari_usseg.geometry import contours
from napari_usseg.speckle.scenes.layout import Layout, ridge, step


def chamber(layout: Layout, tissue: Array) -> Array:
    """The log echo strength of a walled pool and its neighbours, in some `tissue`."""
    rng, noise, distance = layout.rng, layout.noise, layout.distance
    level = -rng.uniform(0.8, 2.6)
    thick = rng.random() < 0.55
    thickness = rng.uniform(*(0.13, 0.34) if thick else (0.04, 0.14)) * np.exp(0.25 * noise(1))
    gaps = step(1.5 * (noise(rng.uniform(0.4, 1)) + rng.uniform(0.2, 2)))
    strength = gaps * (1 - rng.uniform(0, 0.6) * (1 - layout.facing))
    wall = level + (rng.uniform(-0.4, 0.6) - level) * (0.2 + 0.8 * strength)
    wall += rng.uniform(0.1, 0.4) * noise(rng.uniform(0.15, 0.5))
    if thick:  # muscle may be darker than what lies behind it, and darkest by the pool
        wall += (level - wall) * rng.uniform(0, 0.6) * step(1 - 2 * distance / thickness)
    echo = tissue + rng.uniform(level, 0.2)
    echo += step((thickness - distance) / 0.05) * (wall - echo)
    echo += rng.uniform(0, 1.4) * step(noise(1.2)) * ridge((distance - thickness) / 0.07)
    pool = level + rng.exponential(0.15) * noise(rng.uniform(0.15, 0.6))
    for vertex in rng.integers(len(layout.contour), size=rng.integers(0, 4)):
        echo = _with_neighbour(layout, echo, pool, vertex, thickness)
    echo += _lumen(layout, thick) * (pool - echo)
    for vertex in rng.integers(len(layout.contour), size=rng.poisson(0.2 if thick else 0.9)):
        echo += _inlet(layout, vertex) * (pool - echo)
    if rng.random() < 0.75:
        echo = _with_valve(layout, echo, pool, thickness)
    if rng.random() < 0.5:  # clutter that fills in one side
        side = ndimage.shift(layout.mask, rng.normal(0, 0.15 * layout.size, 2), order=0)
        haze = (layout.mask & ~side).astype(np.float32)
        haze = ndimage.uniform_filter(haze, round(0.25 * layout.size))
        echo -= level * rng.uniform(0.2, 0.7) * haze * step(-distance / 0.03)
    return echo


def _lumen(layout: Layout, thick: bool) -> Array:
    """How much of each pixel is pool. Its ragged lining and the bulges on it count as inside."""
    rng, noise, distance = layout.rng, layout.noise, layout.distance
    margin = distance + rng.exponential(0.008) * noise(0.1)
    softness = (0.4 / layout.size + rng.exponential(0.02)) * np.exp(0.5 * noise(0.6))
    lumen = step(-margin / softness)
    lining = rng.uniform(0, 0.08 if thick else 0.025) * (1 + noise(rng.uniform(0.25, 0.7))).clip(0)
    lumen *= 1 - rng.uniform(0.3, 1) * step((margin + lining) / 0.025) * (lining > 0.005)
    for vertex in rng.integers(len(layout.contour), size=rng.poisson(0.8 if thick else 0.15)):
        local = _about(layout, vertex) + rng.uniform(0, 0.2)
        radius = np.hypot(local.real / rng.uniform(0.04, 0.13), local.imag / rng.uniform(0.08, 0.3))
        lumen *= 1 - rng.uniform(0.4, 1) * step((1 - radius) / 0.3)
    return lumen


def _about(layout: Layout, vertex: int) -> Array:
    """Each pixel's place from a vertex of the border: outward + 1j * along it."""
    normal = complex(*contours.normals(layout.contour)[vertex])
    return (layout.pixels - complex(*layout.contour[vertex])) * (normal.conjugate() / layout.size)


def _with_neighbour(
    layout: Layout, echo: Array, pool: Array, vertex: int, partition: Array
) -> Array:
    """Another walled pool, behind the structure's own wall."""
    rng = layout.rng
    depth, width = 0.5 * np.exp(rng.normal([-0.1, 0.2], 0.35)).astype(np.float32)
    local = _about(layout, vertex) - depth * rng.uniform(0.5, 1.3)
    radius = np.hypot(local.real / depth, local.imag / width)
    behind = step((layout.distance - partition) / 0.03)
    echo = echo + rng.uniform(0, 1) * ridge((radius - 1.15) / 0.15) * behind
    return echo + step((1 - radius) / 0.1) * behind * (pool + rng.normal(0, 0.2) - echo)


def _inlet(layout: Layout, vertex: int) -> Array:
    """How much of each pixel is a vessel that enters through the wall."""
    rng = layout.rng
    local = _about(layout, vertex) * np.complex64(np.exp(1j * rng.normal(0, 0.4)))
    within = step((rng.uniform(0.05, 0.18) - np.abs(local.imag)) / 0.04)
    length = step((rng.uniform(0.3, 1) - local.real) / 0.15) * step((local.real + 0.1) / 0.03)
    return rng.uniform(0.6, 1) * within * length


def _with_valve(layout: Layout, echo: Array, pool: Array, thickness: Array) -> Array:
    """A second pool across the flattest side. Leaflets part them, bowed or open."""
    rng, contour = layout.rng, layout.contour
    normals = contours.normals(contour)
    turning = sum(np.abs((np.roll(normals, n, axis=0) - normals) @ [1, 1j]) for n in (-7, -3, 3, 7))
    reach = len(contour) // 5
    vertex = int(np.argmin(turning + 0.05 * rng.random(len(contour))))
    # The valve spans the stretch of the border that stays near its tangent.
    near = np.roll(contour, reach - vertex, axis=0)[: 2 * reach + 1] - contour[vertex]
    near = near @ [1, 1j] * complex(*normals[vertex]).conjugate() / layout.size
    low, high = np.quantile(near.imag[near.real > -0.045], [0, 1]).tolist()
    half, local = (high - low) / 2 + 0.02, _about(layout, vertex) - 0.5j * (low + high)
    across = local.imag / half
    depth, width = rng.uniform(0.3, 0.95), half * rng.uniform(1, 1.6)
    beyond = local - depth * float(np.sqrt(1.05 - (half / width) ** 2))
    beyond *= np.complex64(np.exp(1j * rng.normal(0, 0.15)))
    radius = np.hypot(beyond.real / depth, beyond.imag / width)
    outside = step(layout.distance / 0.02) * step(local.real / 0.03)
    wall = rng.uniform(-0.6, 0.6) + 0.4 * layout.noise(0.5)
    shell = step((1 + thickness * rng.uniform(0.5, 2) / width - radius) / 0.08)
    echo = echo + rng.uniform(0.3, 1) * shell * outside * (wall - echo)
    mouth = step((1 - np.abs(across)) / 0.12) * ridge(local.real / 0.12)
    opened = np.maximum(step((1 - radius) / 0.08) * outside, mouth)
    echo += opened * (pool + rng.normal(0, 0.15) * outside - echo)
    bow = rng.normal(0, 0.35) * half * (1 - np.abs(across).clip(0, 1) ** rng.uniform(1, 2))
    gap = rng.uniform(0.1, 0.7) if rng.random() < 0.35 else -1
    leaflets = step((1 - np.abs(across)) / 0.1) * step(
        (np.abs(across - rng.normal(0, 0.2)) - gap) / 0.1
    )
    leaflets *= ridge((local.real - bow) / rng.uniform(0.02, 0.06)) * step(layout.noise(0.2) + 1.2)
    echo += leaflets * (rng.uniform(-0.5, 0.9) - echo).clip(0)
    return echo + rng.uniform(0, 0.9) * ridge(
        np.hypot(local.real, (np.abs(across) - 1.15) * half) / 0.09
    )
