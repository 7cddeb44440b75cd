"""Train the networks on augmented samples. Each learns to correct its own earlier moves."""

from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice

import numpy as np

from napari_usseg.base.steps import Step, Steps
from napari_usseg.base.threads import serial_blas
from napari_usseg.base.types import Array
from napari_usseg.prior import outlines as ol
from napari_usseg.prior.network import features, layers
from napari_usseg.prior.network.appearance import Appearance
from napari_usseg.prior.network.augmentation import (
    AugmentedSamples,
    LabelledPyramids,
    make_samples,
    waves,
)
from napari_usseg.prior.network.loss import loss
from napari_usseg.prior.network.optimiser import Optimiser
from napari_usseg.prior.network.out_of_distribution import OutOfDistribution
from napari_usseg.prior.network.transfer import adapted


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
_ROUNDS = {20: 54, 50: 200, 640: 700}  # by number of labels
_TUNING_ROUNDS = {20: 54, 50: 150, 640: 480}  # from trained networks, which are wider and know more
_DISTORTIONS = {5: 2.0, 20: 1.7, 160: 1.0}  # relative strengths, by number of labels
# From trained networks, by number of labels: shares of the recipe's rate and of the change made.
_RATES_FROM_GENERAL = {5: 0.55, 20: 1.0}
_RATES_FROM_SPECIFIC = {5: 0.05, 20: 0.15, 160: 1.0}  # it knows more than a few labels show
_TUNING_CHANGES = {5: 0.65, 20: 0.75, 160: 1.0}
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


@dataclass(frozen=True)
class Pretrained:
    """Trained networks to start from. `transfer.adapted` explains `sources` and `same_classes`."""

    networks: tuple[list[Array], ...]
    sources: tuple[int, ...]
    same_classes: bool
    is_general: bool = True


@dataclass(frozen=True)
class Schedule:
    """One training: `draw(count, rng)` gives its samples, and no `start` means random weights.

    The weights end `change` of the way from where they started to where training took them.
    Under 1, that keeps what a few labels would make them forget (Wortsman et al., 2022).
    """

    recipe: Recipe
    rounds: int
    draw: Callable[[int, np.random.Generator], AugmentedSamples]
    start: Pretrained | None = None
    networks: int = _NETWORKS
    change: float = 1.0


def learn_appearance(
    data: LabelledPyramids, effort: float, rng: np.random.Generator, start: Pretrained | None = None
) -> Steps[Appearance]:
    """Train networks for as long as suits the number of labels."""
    count = len(data.sets)
    rounds = max(round(effort * _by_count(_ROUNDS if start is None else _TUNING_ROUNDS, count)), 1)
    several = _SEVERAL_BORDERS if rounds < _LONG else _SEVERAL_BORDERS_LONG
    recipe = _ONE_BORDER if data.sets.shape[1] == 1 else several
    change = 1.0
    if start is not None:
        rates = _RATES_FROM_GENERAL if start.is_general else _RATES_FROM_SPECIFIC
        rate = recipe.rate * _by_count(rates, count)
        change = _by_count(_TUNING_CHANGES, count)
        recipe = replace(recipe, width=start.networks[0][0].shape[2], rate=rate)
    draw = partial(make_samples, data, distortion=_by_count(_DISTORTIONS, count))
    return (yield from train(data, Schedule(recipe, rounds, draw, start, change=change), rng))


def train(
    data: LabelledPyramids, schedule: Schedule, rng: np.random.Generator
) -> Steps[Appearance]:
    """Train the networks side by side, one thread each."""
    networks: list[list[Array]] = []
    runs = [_train(networks, data, schedule, own) for own in rng.spawn(schedule.networks)]
    for run in runs:
        next(run)  # in turn, so that the networks keep their order
    initial = deepcopy(networks)
    with ThreadPoolExecutor(len(runs)) as pool:
        for done in range(0, schedule.rounds, _ROUNDS_PER_STEP):
            yield Step("Learning appearance", done / schedule.rounds)
            with serial_blas:
                list(pool.map(lambda run: list(islice(run, _ROUNDS_PER_STEP)), runs))
    for weight, before in zip(chain(*networks), chain(*initial), strict=True):
        weight += (1 - schedule.change) * (before - weight)
    samples = schedule.draw(_DISTRIBUTION_SAMPLES, rng)
    return Appearance(tuple(networks), _learn_distribution(data, samples, rng))


def _by_count(table: Mapping[int, float], count: int) -> float:
    """The value for a number of labels: power laws between the entries, and constant beyond."""
    return float(np.exp(np.interp(np.log(count), *np.log(list(table.items())).T)))


def _initial_weights(
    data: LabelledPyramids, schedule: Schedule, index: int, rng: np.random.Generator
) -> list[Array]:
    blank, start = _random_weights(data, schedule.recipe, rng), schedule.start
    if start is None:
        return blank
    trained = start.networks[index % len(start.networks)]
    return adapted(trained, blank, start.sources, start.same_classes)


def _random_weights(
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


def _learn_distribution(
    data: LabelledPyramids, samples: AugmentedSamples, rng: np.random.Generator
) -> OutOfDistribution:
    items = np.flatnonzero(~samples.decoys)
    truths, views = samples.truths[items, :1], samples.views[items]
    near = truths + (ol.size_of(truths) * 0.025 * waves(len(items), rng))[:, None]
    seen = features.describe(data.pyramids, views, near, features.Prompts.none(len(items)))
    return OutOfDistribution.fit(seen, views.images % len(data.sets))


def _train(
    networks: list[list[Array]],
    data: LabelledPyramids,
    schedule: Schedule,
    rng: np.random.Generator,
) -> Iterator[None]:
    """Add a network to `networks` and improve it in place, pausing before and after each round.

    Each round starts some samples and continues those of the last two rounds from where the
    network left them, so it meets far and near starts as it will in use.
    """
    recipe, rounds = schedule.recipe, schedule.rounds
    in_round = np.arange(_MOVES * _FRESH).reshape(_BATCH, -1).T.ravel()
    partners = np.argsort(in_round)[in_round ^ 1] if data.paired else None
    importance = _IMPORTANCE * np.where(np.arange(data.sets.shape[1]), _OTHER_BORDERS, 1)[:, None]
    for done in range(rounds):
        if done % _ROUNDS_PER_DRAW == 0:
            count = (min(rounds - done, _ROUNDS_PER_DRAW) + _MOVES - 1) * _FRESH
            samples = schedule.draw(count, rng)
            sets = samples.starts
        if done == 0:
            networks.append(weights := _initial_weights(data, schedule, len(networks), rng))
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
            gradient = loss(output, samples.targets(batch, before, moved), importance)[1]
            optimiser.step(layers.gradients(weights, tape, gradient), rate)
        yield
