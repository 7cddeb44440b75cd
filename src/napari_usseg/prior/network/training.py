"""Train the networks on episodes. Each learns to correct its own earlier moves."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import numpy as np

from napari_usseg.base.steps import Step, Steps
from napari_usseg.base.threads import serial_blas
from napari_usseg.base.types import Array
from napari_usseg.geometry.contours import whole_image
from napari_usseg.image.frame import Frame
from napari_usseg.prior import outlines as ol
from napari_usseg.prior.field import Field
from napari_usseg.prior.network import layers as network
from napari_usseg.prior.network.appearance import Appearance
from napari_usseg.prior.network.augmentation import AugmentedSamples, make_episodes, waves
from napari_usseg.prior.network.features import FEATURES, OUTPUTS, describe, interpret
from napari_usseg.prior.network.optimiser import Optimiser
from napari_usseg.prior.network.out_of_distribution import OutOfDistribution
from napari_usseg.prior.network.pyramids import TRAINING_MARGIN, ImagePyramids

_NETWORKS = 2
# By number of labels: power laws between these, and constant beyond.
_ROUNDS = {20: 54, 50: 200, 640: 700}
_ROUNDS_PER_STEP = 4
_MOVES = 3  # in an episode
_BATCH, _BATCHES_PER_ROUND = 30, 8
_FRESH = _BATCH * _BATCHES_PER_ROUND // _MOVES  # episodes that start in each round
_RATE = 0.004
_NOISE_CANVASES = 8
_NOVELTY_VIEWS = 1200

_SMOOTH_WITHIN = 0.01  # object sizes; the loss is quadratic inside and linear beyond
_SLIDE_WEIGHT, _ERROR_WEIGHT, _FOUND_WEIGHT = 0.5, 0.05, 0.2
# A batch holds its oldest episodes first. First moves miss widely, and count half.
_IMPORTANCE = np.repeat([1.0, 1.0, 0.5], _BATCH // _MOVES)[:, None]


def learn_appearance(
    canvases: list[ImagePyramids],
    outlines: Array,
    has_base_plane: bool,
    effort: float,
    rng: np.random.Generator,
) -> Steps[Appearance]:
    """Train the networks side by side, one thread each."""
    log_rounds = np.interp(np.log(len(outlines)), *np.log(list(_ROUNDS.items())).T)
    rounds = max(round(effort * np.exp(log_rounds)), 1)
    everything = ImagePyramids.joined(canvases + [_noise(rng) for _ in range(_NOISE_CANVASES)])
    networks, runs = [], []
    for own in rng.spawn(_NETWORKS):
        count = (rounds + _MOVES - 1) * _FRESH
        episodes = make_episodes(outlines, _NOISE_CANVASES, has_base_plane, count, own)
        networks.append(network.initial_weights(ol.POINTS, FEATURES, OUTPUTS, own))
        runs.append(_train(networks[-1], everything, episodes, rounds))
    with ThreadPoolExecutor(_NETWORKS) as pool:
        for done in range(0, rounds, _ROUNDS_PER_STEP):
            yield Step("Learning appearance", done / rounds)
            with serial_blas:
                list(pool.map(lambda run: list(islice(run, _ROUNDS_PER_STEP)), runs))
    return Appearance(tuple(networks), _learn_novelty(everything, episodes, rng))


def _learn_novelty(
    canvases: ImagePyramids, episodes: AugmentedSamples, rng: np.random.Generator
) -> OutOfDistribution:
    items = np.flatnonzero(~episodes.decoys)[:_NOVELTY_VIEWS]
    truths, views = episodes.truths[items], episodes.views[items]
    near = truths + ol.size_of(truths)[:, None] * 0.025 * waves(len(items), rng)
    return OutOfDistribution.fit(
        describe(canvases, views, near, np.full(len(items), -1), near), views.images
    )


def _noise(rng: np.random.Generator) -> ImagePyramids:
    """Noise of a random grain, round an outline of unit size at the origin."""
    cells = int(rng.integers(60, 400))
    frame = Frame(
        rng.random((cells, cells)) ** rng.uniform(0.5, 3), sector=whole_image((cells, cells))
    )
    field = Field(np.full(2, 4 / cells), 1, 2 + 2j, 4.0, None)
    circle = ol.normalised(np.exp(2j * np.pi * np.arange(ol.POINTS) / ol.POINTS))
    return ImagePyramids.around(frame, field, circle, TRAINING_MARGIN)


def _train(
    weights: list[Array], canvases: ImagePyramids, episodes: AugmentedSamples, rounds: int
) -> Iterator[None]:
    """Improve `weights` in place, pausing after each round.

    Each round starts some episodes and continues those of the last two rounds from where the
    network left them, so it meets far and near starts as it will in use.
    """
    optimiser = Optimiser(weights)
    outlines = episodes.starts.copy()
    for done in range(rounds):
        rate = _RATE * min((done + 1) / 3, 1, 1.3 * (1 - done / rounds))
        batches = (done * _FRESH + np.arange(_MOVES * _FRESH)).reshape(_BATCH, -1).T
        # One call for the whole round holds the GIL less, and so delays the other thread less.
        items = batches.ravel()
        prompts = episodes.kinds[items], episodes.prompts[items]
        seen = describe(canvases, episodes.views[items], outlines[items], *prompts)
        for batch, part in zip(batches, np.split(seen, len(batches), axis=1), strict=True):
            now, features = outlines[batch], np.ascontiguousarray(part)
            tape: list[tuple[Array, ...]] = []
            output = network.forward(weights, features, tape)
            outlines[batch], slope = _judge(
                now, output, episodes.truths[batch], episodes.decoys[batch]
            )
            optimiser.step(network.gradients(weights, tape, slope), rate)
        yield


def _judge(outlines: Array, output: Array, truths: Array, decoys: Array) -> tuple[Array, Array]:
    """The moved outlines, and the loss's slope at the network's output.

    The loss is the distance across the true border, a little of the slide along it, the Laplace
    likelihood of that distance under the expected error, and the cross-entropy of "found".
    """
    moved, expected, found = interpret(outlines, output)
    normals, real = ol.normals_of(truths), ~decoys[:, None]
    miss = (moved - truths) * normals.conj() / ol.size_of(truths)[:, None]
    across = np.clip(miss.real / _SMOOTH_WITHIN, -1, 1)
    slide = _SLIDE_WEIGHT * np.clip(miss.imag / (3 * _SMOOTH_WITHIN), -1, 1)
    pull = (across + 1j * slide) * normals * ol.normals_of(outlines).conj() * real * _IMPORTANCE
    surprise = _ERROR_WEIGHT * np.maximum(1 - np.abs(miss.real) / expected, -5) * real
    belief = _FOUND_WEIGHT * (0.5 + 0.5 * np.tanh(found / 2) - real)
    slope = np.array([pull.real, pull.imag, surprise, belief], dtype=np.float32)
    return moved, np.ascontiguousarray(slope.T)
