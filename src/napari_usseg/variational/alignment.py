"""Fit a prior's blind outline to the image's edges, as the first shape of Algorithm 1.

Algorithm 1 moves each stretch of an outline on local evidence. Here the outline moves as a whole,
so a clear wall also places the walls that cannot be seen.
"""

import numpy as np

from napari_usseg.base.jit import kernel
from napari_usseg.base.types import Array
from napari_usseg.geometry import contours
from napari_usseg.prior.outlines import APEX, POINTS, SECOND_HINGE
from napari_usseg.speckle.noise import blur

A = dict(temp=45., blur=.08, out=.02, ibase=.11, iapex=.06, wapex=.3, tr=.9, lin=1.3, quad=1., gam=.5, sq=1., lift=.05, aw=3., n=400, rounds=2, oblur=.035, oout=0., dark=0., pol=.2, ogam=1.)


def base_and_apex(count: int) -> tuple[Array, Array]:
    """How much each of a based placement's `count` vertices is on the base, and at the apex."""
    index = np.arange(count) * (POINTS / count)
    base = np.interp(index, [0, 1, SECOND_HINGE - 1, SECOND_HINGE + 1, POINTS - 1, POINTS], [0.5, 0, 0, 1, 1, 0.5])
    return base, np.exp(-(((index - APEX) / A["aw"]) ** 2))


def align(amplitudes: Array, contour: Array, spread: Array, based: bool, polarity: str) -> Array:
    size = contours.signed_area(contour) ** 0.5
    edges = _edges(amplitudes, A["blur" if based else "oblur"] * size, A["gam" if based else "ogam"])
    warps = _warps(contour, spread)
    points = contour[::2]
    normals = contours.normals(points)
    if based:
        base, apex = base_and_apex(len(points))
        points = points - (size * (A["out"] + A["ibase"] * base + A["iapex"] * apex))[:, None] * normals
        normals = normals * (1 + (A["wapex"] - 1) * apex)[:, None]
    else:
        points = points - size * A["oout"] * normals
    draws = np.random.default_rng(0).standard_normal((A["n"], len(warps)), dtype=np.float32)
    draws = np.concatenate((draws, -draws))
    at_points = warps[:, ::2].reshape(len(warps), -1)
    mean = np.zeros(len(warps), dtype=np.float32)
    sign = {"dark": 1, "bright": -1, "auto": 1 if based else 0}[polarity]
    for _ in range(A["rounds"]):
        flux = _flux(edges, points, normals, (mean + draws) @ at_points)
        merit = A["temp"] * (sign * flux if sign else np.maximum(flux - A["pol"], -flux)) - draws @ mean
        weights = np.exp(merit - merit.max())
        mean += weights @ draws / weights.sum()
    return contour + np.tensordot(mean, warps, 1)


def _edges(amplitudes: Array, deviation: float, power) -> Array:
    known = ~np.isnan(amplitudes)
    total, weight = blur(np.stack([np.where(known, (amplitudes + A["lift"]) ** power, 0), known]), deviation)
    gradient = np.array(np.gradient(total / (weight + 1e-6))) * known
    strength = np.hypot(*gradient)
    return gradient / (strength + A["sq"] * strength.sum() / max(int(known.sum()), 1) + 1e-4)


def _warps(contour: Array, spread: Array) -> Array:
    offsets = contour - contours.centroid(contour)
    x, y = offsets.T / np.sqrt((offsets**2).sum(axis=1).mean())
    bends = A["quad"] * np.stack([x * x, np.sqrt(2) * x * y, y * y])
    fields = np.vstack([A["tr"] * np.ones_like(x), A["lin"] * x, A["lin"] * y, bends - bends.mean(axis=1)[:, None]]) * spread
    return np.kron(fields, np.eye(2)).reshape(-1, len(contour), 2).astype(np.float32)


@kernel
def _flux(edges: Array, points: Array, normals: Array, moves: Array) -> Array:
    flux = np.empty(len(moves))
    for draw in range(len(moves)):
        total = 0.0
        for i in range(len(points)):
            row = int(points[i, 0] + moves[draw, 2 * i] + 0.5)
            col = int(points[i, 1] + moves[draw, 2 * i + 1] + 0.5)
            if 0 <= row < edges.shape[1] and 0 <= col < edges.shape[2]:
                total += edges[0, row, col] * normals[i, 0] + edges[1, row, col] * normals[i, 1]
        flux[draw] = total / len(points)
    return flux
