"""Practice problems for the network: a distorted view of a label, a prompt and a poor start."""

from dataclasses import dataclass, replace

import numpy as np

from napari_usseg.base.types import Array
from napari_usseg.prior import outlines as ol
from napari_usseg.prior.features import PROMPT_KINDS, Views, obeying
from napari_usseg.prior.layout import imitate_prompts

SHARES = {"none": 0.27, "point": 0.25, "box": 0.18, "landmarks": 0.22, "contour": 0.08}
DECOYS = 0.05
WARP, TONE, GAIN, SCALE, SHIFT, TILT = 0.06, 0.4, 0.15, 0.22, 0.22, 0.15


@dataclass(frozen=True)
class Episodes:
    """Axis 0 of every array is the episode. Outlines are as the episode's view shows them.

    A decoy shows something other than the structure, so that the network learns to say so.
    """

    views: Views
    truths: Array
    starts: Array
    kinds: Array
    prompts: Array
    decoys: Array


def make_episodes(
    outlines: Array, labels: Array, noise: Array, based: bool, count: int, rng: np.random.Generator
) -> Episodes:
    """`count` episodes on the canvases `labels`, and decoys on those and on the canvases `noise`."""
    images = rng.choice(labels, count)
    mirror = rng.random(count) < 0.5
    # A view is the inverse of z -> a z + b conj(z), applied after the mirroring.
    a = np.exp(1j * rng.normal(0, 0.08, count))
    b = a * ol.as_complex(rng.normal(0, WARP, (count, 2)))
    truths = np.where(mirror[:, None], ol.mirrored(outlines[images]), outlines[images])
    truths = a[:, None] * truths + b[:, None] * truths.conj()
    warps = np.stack([a.conj(), -b], axis=1) / (1 - np.abs(b) ** 2)[:, None]
    warps[mirror] = warps[mirror, ::-1].conj()

    decoys = rng.random(count) < DECOYS
    truths[decoys] = _elsewhere(truths[decoys], based, rng)
    on_noise = decoys & (rng.random(count) < 0.3)
    images[on_noise] = rng.choice(noise, on_noise.sum())
    truths[on_noise] = ol.normalised(truths[on_noise])

    sizes = ol.size_of(truths)[:, None]
    pose = np.exp(rng.normal(0, SCALE, (count, 1)) + 1j * rng.normal(0, TILT * based, (count, 1)))
    shapes = ol.normalised(outlines[rng.choice(labels, (count, 2))]).mean(axis=1)
    shapes = np.where(rng.random((count, 1)) < 0.5, ol.mirrored(shapes), shapes)
    shift = ol.as_complex(rng.normal(0, SHIFT, (count, 1, 2)))
    starts = truths.mean(axis=1, keepdims=True) + sizes * (shift + pose * shapes)

    names = rng.choice(list(SHARES), count, p=list(SHARES.values()))
    kinds, prompts = np.full(count, -1), np.zeros_like(truths)
    for index, kind in enumerate(PROMPT_KINDS):
        items = np.flatnonzero(names == kind)
        care = np.exp(rng.normal(0, 0.45 if kind == "point" else 0.2, len(items)))
        if kind == "contour":
            points = truths[items] + 0.035 * sizes[items] * care[:, None] ** 3 * _waves(len(items), rng)
        else:
            points = imitate_prompts(kind, truths[items], rng, care)
        kinds[items], prompts[items, : points.shape[1]] = index, points
        starts[items] = obeying(kind, starts[items], points)

    tones = np.exp(rng.normal(0, TONE, count))
    views = Views(images, warps, tones, np.exp(GAIN * _waves(count, rng).real).copy())
    return Episodes(views, truths, starts, kinds, prompts, decoys)


def _waves(count: int, rng: np.random.Generator) -> Array:
    """Smooth random complex values round an outline; each part has unit variance."""
    orders = np.arange(-4, 5)
    strengths = 1 / np.maximum(np.abs(orders), 1)
    amplitudes = ol.as_complex(rng.normal(size=(count, len(orders), 2))) * strengths
    basis = np.exp(2j * np.pi * np.outer(orders, np.arange(ol.POINTS)) / ol.POINTS)
    return amplitudes @ basis / np.linalg.norm(strengths)


def _elsewhere(outlines: Array, based: bool, rng: np.random.Generator) -> Array:
    """Outlines moved off their structure or, if it has a base, turned on it."""
    count = (len(outlines), 1)
    centres = outlines.mean(axis=1, keepdims=True)
    turned = based & (rng.random(count) < 0.5)
    turn = np.exp(1j * turned * rng.uniform(np.pi / 2, 3 * np.pi / 2, count))
    distance = np.where(turned, rng.uniform(0, 0.5, count), rng.uniform(0.9, 1.4, count))
    shift = distance * np.exp(2j * np.pi * rng.random(count)) * ol.size_of(outlines)[:, None]
    return centres + shift + (outlines - centres) * turn * rng.uniform(0.6, 1.1, count)
