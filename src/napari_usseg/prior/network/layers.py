"""A small residual network over the points of an outline, with its gradient and optimiser.

Activations are (points, batch, channels) float32. Every layer first maps the channels of each point
with shared weights, then mixes the points. The mixing starts as a circular convolution and is
free to learn longer links, such as the opposite wall.
"""

import numpy as np

from napari_usseg.base.jit import kernel
from napari_usseg.base.types import Array

WIDTH = 48
REACHES = (1, 2, 4)
"""How many points away each hidden layer starts by looking."""


def layer_shapes(points: int, inputs: int, outputs: int) -> list[tuple[int, ...]]:
    """The shapes of every layer's channel weights, mixing weights and bias, in order."""
    layers = [(1, inputs, WIDTH), *[(3, WIDTH, WIDTH)] * len(REACHES), (1, WIDTH, outputs)]
    return [
        shape
        for taps, before, after in layers
        for shape in ((taps, before, after), (points, taps * points), (points, 1, after))
    ]


def initial_weights(
    points: int, inputs: int, outputs: int, rng: np.random.Generator
) -> list[Array]:
    """Random weights whose output is zero."""
    weights = [np.zeros(shape, np.float32) for shape in layer_shapes(points, inputs, outputs)]
    for index, reach in enumerate((0, *REACHES, 0)):
        channels, mixing = weights[3 * index : 3 * index + 2]
        channels += rng.normal(0, (channels.shape[0] * channels.shape[1]) ** -0.5, channels.shape)
        shifts = (0, reach, -reach)[: len(channels)]
        mixing += np.hstack([np.roll(np.eye(points), shift, axis=1) for shift in shifts])
    weights[-3][:] = 0
    return weights


def forward(weights: list[Array], features: Array, tape: list | None = None) -> Array:
    """The network's output. A `tape` receives what `gradients` needs."""
    points, batch, _ = features.shape
    state, last = features, len(weights) - 3
    for index in range(0, len(weights), 3):
        channels, mixing, bias = weights[index : index + 3]
        before = state.reshape(points * batch, -1)
        mapped = (before @ channels).reshape(mixing.shape[1], -1)
        after = (mixing @ mapped).reshape(points, batch, -1)
        state = after + bias if index == last else _activate(after, bias, state, index > 0)
        if tape is not None:
            tape.append((before, mapped, after))
    return state


def gradients(weights: list[Array], tape: list, slope: Array) -> list[Array]:
    """The gradient of a loss for every weight, from its `slope` at the taped output."""
    result: list[Array] = []
    last = len(weights) - 3
    for index in range(last, -1, -3):
        channels, mixing, _ = weights[index : index + 3]
        before, mapped, after = tape[index // 3]
        if index == last:
            at_after, at_bias = slope, slope.sum(axis=1, keepdims=True)
        else:
            at_after, at_bias = _gate(slope, after)
        flat = at_after.reshape(len(mixing), -1)
        at_mapped = (mixing.T @ flat).reshape(len(channels), len(before), -1)
        result[:0] = before.T @ at_mapped, flat @ mapped.T, at_bias
        if index > 0:
            taps = (at_mapped @ channels.swapaxes(1, 2)).reshape(-1, *slope.shape[:2], WIDTH)
            slope = taps[0] if index == last else sum(taps, slope)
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
def _gate(slope: Array, after: Array) -> tuple[Array, Array]:
    """The slope behind a rectifier, and its sum over the batch."""
    gated = np.empty_like(slope)
    total = np.zeros((slope.shape[0], 1, slope.shape[2]), dtype=np.float32)
    for point in range(slope.shape[0]):
        for item in range(slope.shape[1]):
            for channel in range(slope.shape[2]):
                value = slope[point, item, channel] * np.float32(after[point, item, channel] > 0)
                gated[point, item, channel] = value
                total[point, 0, channel] += value
    return gated, total
