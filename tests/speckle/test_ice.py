import numpy as np
import pytest
from scipy import stats

import napari_usseg as us
from napari_usseg.speckle.ice import scan_pixels
from napari_usseg.speckle.phantoms import ventricle

WEIGHTS, SHIFT, ALPHA_SQUARED = np.array([0.48, 0.52]), 24, np.array([207, 9436])  # Table 1
EVERYWHERE = np.ones((256, 256), dtype=bool)


def draw(weights=WEIGHTS, alpha_squared=ALPHA_SQUARED, seed=0):
    random = np.random.default_rng(seed)
    classes = random.choice(len(weights), EVERYWHERE.shape, p=weights)
    return SHIFT + random.rayleigh(np.sqrt(alpha_squared)[classes])


def assert_table_1(mixture, gain=1.0):
    np.testing.assert_allclose(mixture.weights, WEIGHTS, atol=0.01)
    assert mixture.shift / gain == pytest.approx(SHIFT, abs=0.4)
    np.testing.assert_allclose(mixture.alpha_squared / gain**2, ALPHA_SQUARED, rtol=0.04)


@pytest.mark.parametrize("seed", range(3))
def test_recovers_table_1(seed):
    assert_table_1(us.estimate_mixture(draw(seed=seed)))


def test_recovers_table_1_from_saturated_8_bit_pixels():
    assert_table_1(us.estimate_mixture(np.minimum(draw().round(), 255).astype(np.uint8)))


@pytest.mark.parametrize("gain", [1 / 500, 100])
def test_any_grey_scale(gain):
    assert_table_1(us.estimate_mixture(gain * draw()), gain)


@pytest.mark.parametrize("stray", [0, -1e6, 1e9, np.nan, np.inf])
def test_stray_pixels_change_nothing(stray):
    image = draw()
    image[100, 100:110] = stray
    assert_table_1(us.estimate_mixture(image))


def test_three_classes():
    weights, alpha_squared = np.array([0.3, 0.4, 0.3]), np.array([50, 900, 14000])
    mixture = us.estimate_mixture(draw(weights, alpha_squared), classes=3)
    np.testing.assert_allclose(mixture.weights, weights, atol=0.02)
    np.testing.assert_allclose(mixture.alpha_squared, alpha_squared, rtol=0.08)


def test_the_seed_decides_the_draws():
    first, again, other = (us.estimate_mixture(draw(), seed=seed) for seed in (1, 1, 2))
    assert np.array_equal(first.alpha_squared, again.alpha_squared)
    assert not np.array_equal(first.alpha_squared, other.alpha_squared)


def test_the_black_surround_is_left_out():
    rows, cols = np.indices(EVERYWHERE.shape)
    fan = (np.abs(cols - 128) < 0.7 * rows) & (np.hypot(rows, cols - 128) < 250)
    mixture = us.estimate_mixture(np.where(fan, draw(), 0))
    assert mixture.shift == pytest.approx(SHIFT, abs=1)
    np.testing.assert_allclose(mixture.alpha_squared, ALPHA_SQUARED, rtol=0.1)


def test_only_the_mask_counts():
    image, mask = draw(), EVERYWHERE.copy()
    image[:40], mask[:40] = 3, False
    assert_table_1(us.estimate_mixture(image, mask))


def test_densities_and_posterior_are_the_shifted_rayleigh_laws():
    mixture, grey = us.estimate_mixture(draw()), np.arange(0.0, 256, 5)
    expected = mixture.weights[:, None] * stats.rayleigh.pdf(
        grey, mixture.shift, np.sqrt(mixture.alpha_squared)[:, None]
    )
    np.testing.assert_allclose(mixture.densities(grey), expected, rtol=1e-3, atol=1e-12)
    lit = expected[:, grey > 25]
    np.testing.assert_allclose(mixture.posterior(grey[grey > 25]), lit / lit.sum(0), atol=1e-4)


def test_the_posterior_is_zero_outside_the_scan():
    image = ventricle().image
    total = us.estimate_mixture(image).posterior(scan_pixels(image)).sum(axis=0)
    assert total[0, 0] == 0
    assert total[128, 128] == pytest.approx(1)


@pytest.mark.parametrize("classes", [2, 8])
@pytest.mark.parametrize("image", [[[1, 2]], np.eye(9, dtype=bool), np.eye(40) * -1e30])
def test_two_grey_levels_give_finite_laws(image, classes):
    mixture = us.estimate_mixture(image, np.ones(np.shape(image)), classes)
    assert np.isfinite([mixture.shift, *mixture.alpha_squared]).all()
    assert mixture.weights.sum() == pytest.approx(1)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"image": np.zeros((9, 9))}, "blank"),
        ({"image": np.full((9, 9), np.nan)}, "blank"),
        ({"mask": ~EVERYWHERE}, "blank"),
        ({"mask": EVERYWHERE[1:]}, "shape"),
        ({"classes": 1}, "classes"),
        ({"classes": 2.5}, "classes"),
        ({"seed": -1}, "seed"),
    ],
)
def test_bad_input_is_named(arguments, cause):
    with pytest.raises(us.InputError, match=cause):
        us.estimate_mixture(**{"image": draw(), **arguments})
