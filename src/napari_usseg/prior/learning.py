"""Train one network on episodes. It learns to correct its own earlier moves."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import numpy as np
from threadpoolctl import ThreadpoolController

from napari_usseg.base.types import Array
from napari_usseg.prior import network
from napari_usseg.prior import outlines as ol
from napari_usseg.prior.canvas import Canvases
from napari_usseg.prior.episodes import Episodes, make_episodes
from napari_usseg.prior.features import FEATURES, OUTPUTS, describe, interpret
from napari_usseg.prior.field import Field, whole
from napari_usseg.prior.appearance import Appearance
from napari_usseg.speckle.frame import Frame
from napari_usseg.base.steps import Step, Steps
from napari_usseg.prior.optimiser import Optimiser

MOVES = 3
BATCH = 30
BATCHES_PER_ROUND = 8
RATE = 0.006
SLIDE = 0.3
HUBER = 0.01
FIRST = 0.5


NETWORKS = 2
ROUNDS = 500
_NOISE_CANVASES = 8


def episodes_per_round() -> int:
    return BATCH * BATCHES_PER_ROUND // MOVES


def learn_appearance(
    canvases: list[Canvases], outlines: Array, based: bool, effort: float, rng: np.random.Generator
) -> Steps[Appearance]:
    """Train the networks side by side, one thread each."""
    count = len(outlines)
    rounds = max(round(effort * ROUNDS * (np.clip(count, 20, 640) / 640) ** 0.7), 1)
    everything = Canvases.joined(canvases + [_noise(rng) for _ in range(_NOISE_CANVASES)])
    networks, runs = [], []
    for own in rng.spawn(NETWORKS):
        episodes = make_episodes(outlines, np.arange(count), count + np.arange(_NOISE_CANVASES), based, (rounds + MOVES - 1) * episodes_per_round(), own)
        networks.append(network.initial_weights(ol.POINTS, FEATURES, OUTPUTS, own))
        runs.append(practise(networks[-1], everything, episodes))
    blas = ThreadpoolController()
    with ThreadPoolExecutor(NETWORKS) as pool:
        for done in range(0, rounds, 4):
            # The matrices are too small for BLAS's own threads to do anything but collide.
            with blas.limit(limits=1):
                list(pool.map(lambda run: list(islice(run, 4)), runs))
            yield Step("Learning appearance", done / rounds)
    return Appearance(tuple(networks))


def _noise(rng: np.random.Generator) -> Canvases:
    """Speckle of a random grain, round an outline of unit size at the origin."""
    cells = int(rng.integers(60, 400))
    frame = Frame(rng.random((cells, cells)) ** rng.uniform(0.5, 3), sector=whole((cells, cells)))
    field = Field(np.full(2, 4 / cells), 1, 2 + 2j, 4.0, None)
    frame.aspect = field.aspect
    circle = np.exp(2j * np.pi * np.arange(ol.POINTS) / ol.POINTS) / np.sqrt(np.pi)
    return Canvases.around(frame, field, circle, margin=1.3)


def practise(weights: list[Array], canvases: Canvases, episodes: Episodes) -> Iterator[None]:
    """Improve `weights` in place, pausing after each round.

    Each round starts some episodes and continues those of the last two rounds from where the
    network left them, so it sees far and near starts in the proportion that it will in use.
    """
    optimiser = Optimiser(weights)
    outlines = episodes.starts.copy()
    fresh = episodes_per_round()
    rounds = len(outlines) // fresh - MOVES + 1
    for round_ in range(rounds):
        active = np.arange(round_ * fresh, (round_ + MOVES) * fresh)
        items = active.reshape(-1, BATCHES_PER_ROUND).T.ravel()
        features = describe(
            canvases, episodes.views[items], outlines[items], episodes.kinds[items], episodes.prompts[items]
        )
        rate = RATE * min((round_ + 1) / 3, 1, 1.3 * (1 - round_ / rounds))
        importance = np.where(items[:BATCH] >= active[-fresh], FIRST, 1)
        for first in range(0, len(items), BATCH):
            batch = items[first : first + BATCH]
            tape: list = []
            output = network.forward(weights, np.ascontiguousarray(features[:, first : first + BATCH]), tape)
            moved, slope = _loss_slope(outlines[batch], output, episodes.truths[batch], episodes.decoys[batch], importance)
            optimiser.step(network.gradients(weights, tape, slope), rate)
            outlines[batch] = moved
        yield


def _loss_slope(outlines: Array, output: Array, truths: Array, decoys: Array, importance: Array) -> tuple[Array, Array]:
    """The moved outlines, and the loss's slope at the network's output.

    The loss is the distance across the true border, a little of the slide along it, the Laplace
    likelihood of that distance under the expected error, and the cross-entropy of "found".
    """
    moved, expected, found = interpret(outlines, output)
    normals = ol.normals_of(truths)
    miss = (moved - truths) * normals.conj() / ol.size_of(truths)[:, None]
    pull = np.clip(miss.real / HUBER, -1, 1) + 1j * SLIDE * np.clip(miss.imag / (3 * HUBER), -1, 1)
    real = ~decoys[:, None]
    pull *= normals * ol.normals_of(outlines).conj() * (real * importance[:, None])
    surprise = np.maximum(1 - np.abs(miss.real) / expected, -5) * real
    belief = 0.5 + 0.5 * np.tanh(found / 2)
    slope = np.stack([pull.real.T, pull.imag.T, 0.05 * surprise.T, 0.2 * (belief - real).T], axis=-1)
    return moved, np.ascontiguousarray(slope, dtype=np.float32)
