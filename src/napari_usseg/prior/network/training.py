"""Train the networks on augmented samples. Each learns to correct its own earlier moves."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice

import numpy as np

from napari_usseg.base.steps import Step, Steps
from napari_usseg.base.threads import serial_blas
from napari_usseg.base.types import Array
from napari_usseg.prior import outlines as ol
from napari_usseg.prior.network import features, layers
from napari_usseg.prior.network.appearance import Appearance
from napari_usseg.prior.network.augmentation import LabelledPyramids, make_samples, waves
from napari_usseg.prior.network.loss import Targets, loss
from napari_usseg.prior.network.optimiser import Optimiser
from napari_usseg.prior.network.out_of_distribution import OutOfDistribution


@dataclass(frozen=True)
class Recipe:
    """The hidden layers as `layers.initial_weights` takes them, the learning rate and the decay."""

    width: int
    reaches: tuple[int, ...]
    rate: float = 0.004
    decay: float = 0.3


# All of these were set by hand, on patients held out from the ventricles' training split.
_ONE_BORDER = Recipe(48, (1, 2, 4))
_SEVERAL_BORDERS = Recipe(48, (1, 2, layers.ACROSS, 4, layers.ACROSS))
_SEVERAL_BORDERS_LONG = Recipe(80, _SEVERAL_BORDERS.reaches, rate=0.003, decay=0.15)
_LONG = 1000  # rounds from which the wider network gains
_NETWORKS = 2
_ROUNDS = {20: 54, 50: 200, 640: 700}  # by number of labels: power laws between, constant beyond
_MOVES = 3  # of each sample
_BATCH, _BATCHES_PER_ROUND = 30, 8
_LINK_WIDTH = 0.2  # object sizes
_OTHER_BORDERS = 0.5  # their importance beside the first's
# A batch holds its oldest samples first. First moves miss widely, and count half.
_IMPORTANCE = np.repeat([1.0, 1.0, 0.5], _BATCH // _MOVES)[:, None, None]

_FRESH = _BATCH * _BATCHES_PER_ROUND // _MOVES  # samples that start in each round
_ROUNDS_PER_STEP = 4
_ROUNDS_PER_DRAW = 700  # bounds the memory that samples take
_DISTRIBUTION_SAMPLES = 1280


def learn_appearance(
    data: LabelledPyramids, effort: float, rng: np.random.Generator
) -> Steps[Appearance]:
    """Train the networks side by side, one thread each."""
    count = len(data.sets)
    log_rounds = np.interp(np.log(count), *np.log(list(_ROUNDS.items())).T)
    rounds = max(round(effort * np.exp(log_rounds)), 1)
    networks: list[list[Array]] = []
    runs = [_train(networks, data, rounds, own) for own in rng.spawn(_NETWORKS)]
    for run in runs:
        next(run)  # in turn, so that the networks keep their order
    with ThreadPoolExecutor(_NETWORKS) as pool:
        for done in range(0, rounds, _ROUNDS_PER_STEP):
            yield Step("Learning appearance", done / rounds)
            with serial_blas:
                list(pool.map(lambda run: list(islice(run, _ROUNDS_PER_STEP)), runs))
    return Appearance(tuple(networks), _learn_distribution(data, rng))


def _initial_weights(
    data: LabelledPyramids, recipe: Recipe, rng: np.random.Generator
) -> list[Array]:
    borders = data.sets.shape[1]
    mean = ol.normalised_sets(data.sets).mean(axis=0)
    links = np.zeros(mean.shape * 2)
    for each in (mean, ol.mirrored(mean)):
        closeness = 1 / (1 + (np.abs(each[..., None, None] - each) / _LINK_WIDTH) ** 4)
        links += closeness * (1 - np.eye(borders))[:, None, :, None]
    links /= links.sum(axis=(2, 3), keepdims=True) + 1e-12
    inputs = features.input_count(borders, data.paired)
    outputs = features.OUTPUTS + data.class_count
    return layers.initial_weights(inputs, recipe.width, recipe.reaches, outputs, links, rng)


def _learn_distribution(data: LabelledPyramids, rng: np.random.Generator) -> OutOfDistribution:
    samples = make_samples(data, _DISTRIBUTION_SAMPLES, rng)
    items = np.flatnonzero(~samples.decoys)
    truths, views = samples.truths[items, :1], samples.views[items]
    near = truths + (ol.size_of(truths) * 0.025 * waves(len(items), rng))[:, None]
    seen = features.describe(data.pyramids, views, near, features.Prompts.none(len(items)))
    return OutOfDistribution.fit(seen, views.images % len(data.sets))


def _train(
    networks: list[list[Array]], data: LabelledPyramids, rounds: int, rng: np.random.Generator
) -> Iterator[None]:
    """Add a network to `networks` and improve it in place, pausing before and after each round.

    Each round starts some samples and continues those of the last two rounds from where the
    network left them, so it meets far and near starts as it will in use.
    """
    several = _SEVERAL_BORDERS if rounds < _LONG else _SEVERAL_BORDERS_LONG
    recipe = _ONE_BORDER if data.sets.shape[1] == 1 else several
    in_round = np.arange(_MOVES * _FRESH).reshape(_BATCH, -1).T.ravel()
    partners = np.argsort(in_round)[in_round ^ 1] if data.paired else None
    importance = _IMPORTANCE * np.where(np.arange(data.sets.shape[1]), _OTHER_BORDERS, 1)[:, None]
    for done in range(rounds):
        if done % _ROUNDS_PER_DRAW == 0:
            count = (min(rounds - done, _ROUNDS_PER_DRAW) + _MOVES - 1) * _FRESH
            samples = make_samples(data, count, rng)
            sets = samples.starts
        if done == 0:
            networks.append(weights := _initial_weights(data, recipe, rng))
            optimiser = Optimiser(weights, recipe.decay)
            yield
        rate = recipe.rate * min((done + 1) / 3, 1, 1.3 * (1 - done / rounds))
        items = done % _ROUNDS_PER_DRAW * _FRESH + in_round
        # One call for the whole round holds the GIL less, and so delays the other thread less.
        seen = features.describe(
            data.pyramids,
            samples.views[items],
            sets[items],
            samples.prompts[items],
            None if partners is None else np.where(samples.paired[items], partners, -1),
        )
        parts = np.split(items, _BATCHES_PER_ROUND), np.split(seen, _BATCHES_PER_ROUND, axis=2)
        for batch, part in zip(*parts, strict=True):
            tape: list[tuple[Array, ...]] = []
            output = layers.forward(weights, np.ascontiguousarray(part), tape)
            before = sets[batch]
            sets[batch] = moved = features.interpret(before, output).sets
            truth = samples.truths[batch], samples.labelled[batch], ~samples.decoys[batch]
            targets = Targets.of(before, moved, *truth, samples.classes[batch])
            gradient = loss(output, targets, importance)[1]
            optimiser.step(layers.gradients(weights, tape, gradient), rate)
        yield
