import numpy as np
import pytest

from napari_usseg.prior.network import layers as network
from napari_usseg.prior.network.optimiser import Optimiser

POINTS, INPUTS, OUTPUTS = 12, 5, 2


def reference(weights, features):
    """The network written as sums, in float64."""
    state = features.astype(float)
    for index in range(0, len(weights), 3):
        channels, mixing, bias = weights[index : index + 3]
        mixing = mixing.reshape(POINTS, len(channels), POINTS)
        after = np.einsum("ptq,qbi,tio->pbo", mixing, state, channels, optimize=True) + bias
        if index == len(weights) - 3:
            return after
        state = np.maximum(after, 0) + (state if index else 0)


@pytest.fixture
def problem():
    rng = np.random.default_rng(1)
    weights = network.initial_weights(POINTS, INPUTS, OUTPUTS, rng)
    for weight in weights:
        weight += rng.normal(0, 0.05, weight.shape)
    return rng, weights, rng.normal(size=(POINTS, 3, INPUTS)).astype(np.float32)


def test_forward_equals_the_sums(problem):
    _, weights, features = problem
    assert np.allclose(network.forward(weights, features), reference(weights, features), atol=1e-4)


def test_gradients_equal_finite_differences(problem):
    rng, weights, features = problem
    slope, tape = rng.normal(size=(POINTS, 3, OUTPUTS)).astype(np.float32), []
    network.forward(weights, features, tape)
    for index, gradient in enumerate(network.gradients(weights, tape, slope)):
        nudge = 1e-7 * rng.normal(size=gradient.shape)
        moved = [w + nudge if i == index else w for i, w in enumerate(weights)]
        change = ((reference(moved, features) - reference(weights, features)) * slope).sum()
        assert (gradient * nudge).sum() == pytest.approx(change, rel=2e-3)


def test_the_optimiser_fits_a_neighbours_value(problem):
    rng, weights, _ = problem
    optimiser = Optimiser(weights)
    for step in range(200):
        features, tape = rng.normal(size=(POINTS, 16, INPUTS)).astype(np.float32), []
        miss = network.forward(weights, features, tape) - np.roll(features[..., :OUTPUTS], 1, 0)
        optimiser.step(network.gradients(weights, tape, miss), 0.01 * (1 - step / 200))
    assert np.abs(miss).mean() < 0.08  # guessing zero gives 0.8
