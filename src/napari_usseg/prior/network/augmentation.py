"""Practice problems for the network: a distorted view of a label, a prompt and a poor start."""

from dataclasses import dataclass

import numpy as np

from napari_usseg.base.types import Array
from napari_usseg.prior import outlines as ol
from napari_usseg.prior.network.sampling import Views
from napari_usseg.prior.prompts import PROMPT_KINDS, imitate_prompts, obeying

_PROMPT_SHARES = {"none": 0.27, "point": 0.22, "box": 0.2, "landmarks": 0.25, "contour": 0.06}
_DECOY_SHARE = 0.06
_NOISE_SHARE = 0.25  # of the decoys

# Standard deviations of the distortions, as logarithms, radians or object sizes.
_STRETCH, _ROLL, _TONE, _GAIN, _BLUR = 0.09, 0.08, 0.55, 0.25, 0.3
_START_SCALE, _START_SHIFT, _START_TILT = 0.22, 0.22, 0.15
_FREE_ROLL = 3  # points
_DRAWING_ERROR = 0.035


@dataclass(frozen=True)
class AugmentedSamples:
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
    outlines: Array, noise_count: int, has_base_plane: bool, count: int, rng: np.random.Generator
) -> AugmentedSamples:
    """`count` episodes. Canvas i shows `outlines[i]`; `noise_count` canvases of noise follow."""
    images = rng.integers(len(outlines), size=count)
    truths, warps = _distorted(outlines[images], has_base_plane, rng)
    decoys = rng.random(count) < _DECOY_SHARE
    truths[decoys] = _elsewhere(truths[decoys], has_base_plane, rng)
    on_noise = decoys & (rng.random(count) < _NOISE_SHARE)
    images[on_noise] = len(outlines) + rng.integers(noise_count, size=on_noise.sum())
    truths[on_noise] = ol.normalised(truths[on_noise])

    starts = _poor_starts(truths, outlines, has_base_plane, rng)
    names = rng.choice(list(_PROMPT_SHARES), count, p=list(_PROMPT_SHARES.values()))
    kinds, prompts = np.full(count, -1), np.zeros_like(truths)
    for index, (kind, length) in enumerate(PROMPT_KINDS.items()):
        items = np.flatnonzero(names == kind)
        kinds[items], prompts[items, :length] = index, _prompts(kind, truths[items], rng)
        starts[items] = obeying(kind, starts[items], prompts[items, :length])

    tones, blurs = np.exp(rng.normal(0, _TONE, count)), np.exp(rng.normal(0, _BLUR, count))
    views = Views(images, warps, tones, np.exp(_GAIN * waves(count, rng).real), blurs)
    return AugmentedSamples(views, truths, starts, kinds, prompts, decoys)


def _distorted(
    outlines: Array, has_base_plane: bool, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Outlines mirrored at random and mapped by z -> a z + b conj(z), and the inverse warps."""
    mirror = rng.random((len(outlines), 1)) < 0.5
    # Without a base, a structure may lie at any tilt; its points are renumbered from the top.
    steps = np.rint(rng.normal(0, _FREE_ROLL * (not has_base_plane), mirror.shape)).astype(int)
    a = np.exp(1j * rng.normal(steps * 2 * np.pi / ol.POINTS, _ROLL))
    b = a * ol.as_complex(rng.normal(0, _STRETCH, (*mirror.shape, 2)))
    outlines = np.where(mirror, ol.mirrored(outlines), outlines)
    outlines = np.take_along_axis(outlines, (np.arange(ol.POINTS) - steps) % ol.POINTS, axis=1)
    warps = np.hstack([a.conj(), -b]) / (1 - np.abs(b) ** 2)
    return a * outlines + b * outlines.conj(), np.where(mirror, warps[:, ::-1].conj(), warps)


def _poor_starts(
    truths: Array, outlines: Array, has_base_plane: bool, rng: np.random.Generator
) -> Array:
    """The shapes of other labels, at roughly the right place and size."""
    each = (len(truths), 1)
    shapes = ol.normalised(outlines)[rng.integers(len(outlines), size=(len(truths), 2))].mean(1)
    shapes = np.where(rng.random(each) < 0.5, ol.mirrored(shapes), shapes)
    pose = np.exp(
        rng.normal(0, _START_SCALE, each) + 1j * rng.normal(0, _START_TILT * has_base_plane, each)
    )
    shift = ol.as_complex(rng.normal(0, _START_SHIFT, (*each, 2)))
    return truths.mean(1, keepdims=True) + ol.size_of(truths)[:, None] * (shift + pose * shapes)


def _prompts(kind: str, truths: Array, rng: np.random.Generator) -> Array:
    """Prompts from hands of varying care. Clicks and drawn outlines vary most."""
    haste = np.exp(rng.normal(0, 0.5 if kind in ("point", "contour") else 0.2, len(truths)))
    if kind != "contour":
        return imitate_prompts(kind, truths, rng, haste)
    return truths + (_DRAWING_ERROR * ol.size_of(truths) * haste)[:, None] * waves(len(truths), rng)


def waves(count: int, rng: np.random.Generator) -> Array:
    """Smooth random complex values round an outline; each part has unit variance."""
    orders = np.arange(-4, 5)
    strengths = 1 / np.maximum(np.abs(orders), 1)
    amplitudes = ol.as_complex(rng.normal(size=(count, len(orders), 2))) * strengths
    basis = np.exp(2j * np.pi * np.outer(orders, np.arange(ol.POINTS)) / ol.POINTS)
    return amplitudes @ basis / np.linalg.norm(strengths)


def _elsewhere(outlines: Array, has_base_plane: bool, rng: np.random.Generator) -> Array:
    """Outlines moved off their structure or, if it has a base, turned on it."""
    each = (len(outlines), 1)
    centres = outlines.mean(axis=1, keepdims=True)
    turned = has_base_plane & (rng.random(each) < 0.5)
    turn = np.exp(1j * turned * rng.uniform(np.pi / 2, 3 * np.pi / 2, each))
    distance = np.where(turned, rng.uniform(0, 0.5, each), rng.uniform(0.9, 1.4, each))
    shift = distance * np.exp(2j * np.pi * rng.random(each)) * ol.size_of(outlines)[:, None]
    return centres + shift + (outlines - centres) * turn * rng.uniform(0.6, 1.1, each)
