import numpy as np
import pytest

from napari_usseg.prior import outlines as ol
from napari_usseg.prior.network import layers
from napari_usseg.prior.network.features import OUTPUTS, interpret
from napari_usseg.prior.network.loss import Targets, loss
from napari_usseg.prior.network.optimiser import Optimiser

POINTS, INPUTS = 12, 5


def reference(weights, features):
    """The network written as sums, in float64."""
    state, borders = features.astype(float), len(features)
    for index in range(0, len(weights), 3):
        channels, mixing, bias = weights[index : index + 3]
        maps = channels.reshape(borders, -1, *channels.shape[1:])
        mapped = np.einsum("rqbi,rtio->rtqbo", state, maps)
        if len(mixing) == borders:
            mixing = mixing.reshape(borders, POINTS, -1, POINTS)
            after = np.einsum("rptq,rtqbo->rpbo", mixing, mapped)
        else:
            mixing = mixing.reshape(borders, POINTS, borders, -1, POINTS)
            after = np.einsum("sprtq,rtqbo->spbo", mixing, mapped)
        after += bias.reshape(borders, POINTS, 1, -1)
        if index == len(weights) - 3:
            return after
        state = np.maximum(after, 0) + (state if index else 0)


@pytest.fixture(params=[1, 3], ids=["one border", "three borders"])
def problem(request):
    rng, borders = np.random.default_rng(1), request.param
    links = np.roll(np.eye(borders * POINTS), POINTS, axis=0).reshape((borders, POINTS) * 2)
    weights = layers.initial_weights(INPUTS, 24, (1, layers.ACROSS, 2), 2, links, rng)
    for weight in weights:
        weight += rng.normal(0, 0.03, weight.shape)
    assert layers.is_consistent(weights, borders, POINTS)
    return rng, weights, rng.normal(size=(borders, POINTS, 3, INPUTS)).astype(np.float32)


def test_forward_equals_the_sums(problem):
    _, weights, features = problem
    assert np.allclose(layers.forward(weights, features), reference(weights, features), atol=1e-4)


def test_gradients_equal_finite_differences(problem):
    rng, weights, features = problem
    at_output, tape = rng.normal(size=(*features.shape[:3], 2)).astype(np.float32), []
    layers.forward(weights, features, tape)
    for index, gradient in enumerate(layers.gradients(weights, tape, at_output)):
        nudge = 1e-7 * rng.normal(size=gradient.shape)
        moved = [w + nudge if i == index else w for i, w in enumerate(weights)]
        change = ((reference(moved, features) - reference(weights, features)) * at_output).sum()
        assert (gradient * nudge).sum() == pytest.approx(change, rel=2e-3)


def test_the_optimiser_fits_the_value_of_a_neighbour_on_another_border(problem):
    rng, weights, features = problem
    optimiser = Optimiser(weights)
    for step in range(300):
        batch, tape = rng.normal(size=(len(features), POINTS, 16, INPUTS)).astype(np.float32), []
        miss = layers.forward(weights, batch, tape) - np.roll(batch[..., :2], (1, 1), (0, 1))
        optimiser.step(layers.gradients(weights, tape, miss), 0.01 * (1 - step / 300))
    assert np.abs(miss).mean() < 0.1  # guessing zero gives 0.8


@pytest.fixture
def answered():
    """Outline sets near their truths, an output that moves them, and the loss's targets."""
    rng, shape = np.random.default_rng(0), (6, 2, ol.POINTS)
    circle = np.exp(2j * np.pi * np.arange(ol.POINTS) / ol.POINTS)
    truths = circle * rng.uniform(5, 9, (6, 2, 1))
    sets = 1.05 * truths + ol.as_complex(rng.normal(0, 0.1, (*shape, 2)))
    output = rng.normal(0, 0.4, (2, ol.POINTS, 6, OUTPUTS + 2))
    output[..., 2] *= 5  # some errors are underrated more than six times
    labelled, found = np.ones((6, 2), bool), np.arange(6) != 1
    labelled[0, 1] = False
    classes = np.array([[0, 1], [1, 1], [np.nan, 0], [1, 0], [0, 0], [1, np.nan]])
    targets = Targets.of(sets, interpret(sets, output).sets, truths, labelled, found, classes)
    return rng, sets, truths, output, targets


def test_the_gradient_of_the_loss_equals_finite_differences(answered):
    rng, *_, output, targets = answered
    importance = rng.uniform(0.5, 1, (6, 2, 1))
    gradient = loss(output, targets, importance)[1]
    for column in range(output.shape[-1]):
        nudge = np.zeros_like(output)
        nudge[..., column] = 1e-6 * rng.normal(size=output.shape[:3])
        up, down = (loss(output + way * nudge, targets, importance)[0] for way in (1, -1))
        assert (gradient * nudge).sum() == pytest.approx((up - down) / 2, rel=1e-4)


def test_the_loss_wants_the_move_onto_the_truth_and_nothing_of_the_unlabelled(answered):
    _, sets, truths, output, targets = answered
    gradient = loss(output, targets, np.ones(1))[1]
    assert not gradient[1, :, 0, :3].any() and not gradient[:, :, 1, :3].any()
    assert gradient[0, :, 0, :3].all()
    output[..., 0], output[..., 1] = (
        part.transpose(1, 2, 0) for part in (targets.move.real, targets.move.imag)
    )
    assert np.allclose(interpret(sets, output).sets, truths)
    assert np.allclose(loss(output, targets, np.ones(1))[1][..., :2], 0)
