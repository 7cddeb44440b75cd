"""A small residual network over the points of an outline set, with its gradient.

Activations are (borders, POINTS, batch, channels) float32. Every layer first maps the channels of
each point, once for each tap, with weights that a border's points share. Then it mixes the points.
Within a border the mixing starts as a circular convolution, and is free to learn longer links,
such as the opposite wall. Other layers mix across borders, starting from each point's neighbours.

A network is a list with three arrays for each layer:

- channel weights, (borders * taps, channels before, channels after);
- mixing weights, (groups, points, taps * points), where a group is one border or all of them;
- a bias, (groups, points, 1, channels after).
"""

from collections.abc import Sequence

import numpy as np

from napari_usseg.base.jit import kernel
from napari_usseg.base.types import Array

ACROSS = 0
"""In a list of reaches, a layer that mixes across borders."""


def initial_weights(
    inputs: int,
    width: int,
    reaches: Sequence[int],
    outputs: int,
    links: Array,
    rng: np.random.Generator,
) -> list[Array]:
    """Random weights whose output is zero.

    Each hidden layer starts by looking `reaches` points to each side. `links` is the (borders,
    points, borders, points) mixing with which the layers `ACROSS` start.
    """
    borders, points = links.shape[:2]
    sizes = [inputs, *[width] * (len(reaches) + 1), outputs]
    weights = []
    for index, reach in enumerate((None, *reaches, None)):
        if reach == ACROSS:
            own = np.eye(borders * points).reshape(links.shape)
            mixing = np.stack([own, links], axis=3).reshape(1, borders * points, -1)
        else:
            shifts = (0,) if reach is None else (0, reach, -reach)
            rolls = [np.roll(np.eye(points), shift, axis=1) for shift in shifts]
            mixing = np.tile(np.hstack(rolls), (borders, 1, 1))
        taps = mixing.shape[2] // mixing.shape[1]
        shape = borders * taps, sizes[index], sizes[index + 1]
        channels = rng.normal(0, (taps * shape[1]) ** -0.5, shape)
        weights += [channels, mixing, np.zeros((*mixing.shape[:2], 1, shape[2]))]
    weights[-3][:] = 0
    return [weight.astype(np.float32) for weight in weights]


def is_consistent(weights: Sequence[Array], borders: int, points: int) -> bool:
    """Whether the arrays have the shapes of a network for this many borders of `points`."""
    if len(weights) < 6 or len(weights) % 3 or any(w.ndim != 3 for w in weights[::3]):
        return False
    width = weights[0].shape[2]
    for index in range(0, len(weights), 3):
        maps, before, after = weights[index].shape
        mixing, bias = weights[index + 1].shape, weights[index + 2].shape
        group = mixing[:2]
        if (
            group not in ((borders, points), (1, borders * points))
            or maps % borders
            or (mixing[2:], bias) != ((maps // borders * group[1],), (*group, 1, after))
            or (index > 0 and before != width)
            or (index < len(weights) - 3 and after != width)
        ):
            return False
    return True


def forward(weights: Sequence[Array], features: Array, tape: list | None = None) -> Array:
    """The network's output. A `tape` receives what `gradients` needs."""
    borders, _, batch, _ = features.shape
    state, last = features, len(weights) - 3
    for index in range(0, len(weights), 3):
        channels, mixing, bias = weights[index : index + 3]
        before = state.reshape(borders, 1, -1, channels.shape[1])
        mapped = before @ channels.reshape(borders, -1, *channels.shape[1:])
        mapped = mapped.reshape(len(mixing), mixing.shape[2], -1)
        after = (mixing @ mapped).reshape(-1, batch, channels.shape[2])
        bias = bias.reshape(len(after), 1, -1)
        if index == last:
            state = after + bias
        else:
            state = _activate(after, bias, state.reshape(len(after), batch, -1), index > 0)
        if tape is not None:
            tape.append((before, mapped, after))
    return state.reshape(*features.shape[:3], -1)


def gradients(weights: Sequence[Array], tape: list, gradient: Array) -> list[Array]:
    """The gradient of a loss for every weight, from its `gradient` at the taped output."""
    result: list[Array] = []
    last = len(weights) - 3
    gradient = gradient.reshape(-1, *gradient.shape[2:])
    for index in range(last, -1, -3):
        channels, mixing, bias = weights[index : index + 3]
        before, mapped, after = tape[index // 3]
        if index == last:
            at_after, at_bias = gradient, gradient.sum(axis=1)
        else:
            at_after, at_bias = _gate(gradient, after)
        flat = at_after.reshape(*mixing.shape[:2], -1)
        at_mapped = (mixing.mT @ flat).reshape(len(before), -1, before.shape[2], after.shape[2])
        at_channels = (before.mT @ at_mapped).reshape(channels.shape)
        result[:0] = at_channels, flat @ mapped.mT, at_bias.reshape(bias.shape)
        if index > 0:
            at_taps = at_mapped @ channels.reshape(len(before), -1, *channels.shape[1:]).mT
            if index == last:
                gradient = at_taps.sum(axis=1).reshape(*after.shape[:2], -1)
            else:
                _add_taps(
                    at_taps.reshape(*at_taps.shape[:2], -1), gradient.reshape(len(before), -1)
                )
    return result


@kernel
def _activate(after: Array, bias: Array, state: Array, residual: bool) -> Array:
    """Rectify `after + bias` in place, and return it with the residual added."""
    result = np.empty_like(after)
    for point in range(after.shape[0]):
        for item in range(after.shape[1]):
            for channel in range(after.shape[2]):
                value = max(after[point, item, channel] + bias[point, 0, channel], np.float32(0))
                after[point, item, channel] = value
                result[point, item, channel] = (
                    value + state[point, item, channel] if residual else value
                )
    return result


@kernel
def _gate(gradient: Array, after: Array) -> tuple[Array, Array]:
    """The gradient behind a rectifier, and its sum over the batch."""
    gated = np.empty_like(gradient)
    total = np.zeros((gradient.shape[0], gradient.shape[2]), dtype=np.float32)
    for point in range(gradient.shape[0]):
        for item in range(gradient.shape[1]):
            for channel in range(gradient.shape[2]):
                value = gradient[point, item, channel] * np.float32(after[point, item, channel] > 0)
                gated[point, item, channel] = value
                total[point, channel] += value
    return gated, total


@kernel
def _add_taps(taps: Array, total: Array) -> None:
    """Add (borders, taps, n) to (borders, n) in place."""
    for group in range(taps.shape[0]):
        for tap in range(taps.shape[1]):
            for i in range(taps.shape[2]):
                total[group, i] += taps[group, tap, i]
