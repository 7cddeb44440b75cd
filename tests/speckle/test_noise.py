import numpy as np
import pytest
from scipy import optimize, stats

from napari_usseg.image.grey_scale import GreyScale
from napari_usseg.speckle.noise import NOISE_MODELS, NoiseModel, cost_difference, fit_noise_models

LEFT = np.broadcast_to(np.arange(120) < 50, (100, 120))


def reference(model, level, variance):
    if model == "rayleigh":
        return stats.rayleigh(scale=level)
    return stats.norm(level, np.sqrt(variance * (level if model == "loupas" else 1)))


def drawn(model, level, variance=0.004):
    return reference(model, level, variance).rvs(LEFT.shape, random_state=0)


@pytest.mark.parametrize("model", NOISE_MODELS)
def test_cost_is_the_negative_log_density(model):
    amplitudes = np.linspace(0.01, 1, 30)
    law, expected = NoiseModel(model, 0.3, 0.02), reference(model, 0.3, 0.02)
    np.testing.assert_allclose(law.cost(amplitudes), -expected.logpdf(amplitudes), atol=1e-5)
    other = reference(model, 0.6, 0.02)
    np.testing.assert_allclose(
        cost_difference(amplitudes, law, NoiseModel(model, 0.6, 0.02)),
        other.logpdf(amplitudes) - expected.logpdf(amplitudes),
        atol=1e-5,
    )


@pytest.mark.parametrize("model", NOISE_MODELS)
def test_fit_recovers_the_parameters(model):
    inside, outside = fit_noise_models(model, drawn(model, np.where(LEFT, 0.2, 0.6)), [LEFT, ~LEFT])
    assert (inside.level, outside.level) == pytest.approx((0.2, 0.6), rel=0.02)
    assert inside.variance == pytest.approx(1 if model == "rayleigh" else 0.004, rel=0.05)


@pytest.mark.parametrize("model", NOISE_MODELS)
def test_fit_is_the_numerical_optimum_also_where_the_model_is_wrong(model):
    amplitudes = drawn("rayleigh", np.where(LEFT, 0.1, 0.3))

    def total(logs):
        first, second, variance = np.exp(logs)
        return -reference(model, np.where(LEFT, first, second), variance).logpdf(amplitudes).mean()

    best = np.exp(optimize.minimize(total, np.log([0.2, 0.2, 0.1])).x)
    levels = [law.level for law in fit_noise_models(model, amplitudes, [LEFT, ~LEFT])]
    assert levels == pytest.approx(best[:2], rel=2e-3)


@pytest.mark.parametrize("model", NOISE_MODELS)
def test_a_smooth_level_follows_the_gain(model):
    gain = np.linspace(0.2, 0.8, 100)[:, None] * np.ones(120)
    (law,) = fit_noise_models(model, drawn(model, gain), [np.ones_like(LEFT)], reach=6)
    np.testing.assert_allclose(law.level[15:-15, 15:-15], gain[15:-15, 15:-15], rtol=0.12)


@pytest.mark.parametrize("model", NOISE_MODELS)
def test_nan_is_no_evidence(model):
    amplitudes = drawn("rayleigh", np.where(LEFT, 0.1, 0.3))
    expected = fit_noise_models(model, amplitudes[20:], [LEFT[20:], ~LEFT[20:]])
    amplitudes[:20] = np.nan
    laws = fit_noise_models(model, amplitudes, [LEFT, ~LEFT])
    assert [law.level for law in laws] == pytest.approx([law.level for law in expected])
    assert not cost_difference(amplitudes, *laws)[:20].any()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("reach", [None, 3.0])
@pytest.mark.parametrize("value", [0.0, 7.0, np.nan])
@pytest.mark.parametrize("model", NOISE_MODELS)
def test_a_blank_image_and_an_empty_region_favour_nothing(model, value, reach):
    image = np.full((6, 7), value)
    amplitudes = GreyScale.of(image).amplitudes(image)
    everything = np.ones(image.shape, bool)
    laws = fit_noise_models(model, amplitudes, [everything, ~everything], reach)
    np.testing.assert_allclose(cost_difference(amplitudes, *laws), 0, atol=1e-3)


def test_amplitudes_ignore_offset_gain_and_a_stray_pixel():
    image = 24 + drawn("rayleigh", 30.0)
    other = 257 * image - 1000
    other[0, 0] = -1e6
    first, second = (GreyScale.of(each).amplitudes(each) for each in (image, other))
    np.testing.assert_allclose(first[1:], second[1:], atol=2e-3)
