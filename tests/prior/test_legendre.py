import numpy as np
import pytest
from scipy.special import eval_legendre

from napari_usseg.geometry.masks import dice, rasterise
from napari_usseg.prior.shape import legendre
from napari_usseg.prior.shape.legendre import Pose

ANGLE = np.linspace(0, 2 * np.pi, 200, endpoint=False)
RADIUS = 1 + 0.15 * np.cos(3 * ANGLE + 1)
BEAN = RADIUS[:, None] * np.stack([0.7 * np.cos(ANGLE), 0.4 * np.sin(ANGLE)], axis=1)


def on_grid(contour, size):
    return rasterise((contour + 1) * size / 2 - 0.5, (size, size))


@pytest.mark.parametrize("scale", [1, 1.8], ids=["inside the box", "cut by the box"])
def test_order_40_matches_a_sum_over_fine_pixels(scale):
    size, n = 1500, np.arange(41)[:, None]
    values = eval_legendre(n, (np.arange(size) + 0.5) * 2 / size - 1) * np.sqrt(n + 0.5)
    table = values @ on_grid(scale * BEAN, size) @ values.T * (2 / size) ** 2
    found = legendre.moments(scale * BEAN, 40)
    assert len(found) == 861
    np.testing.assert_allclose(found, table[legendre.degrees(40)], atol=1e-3)


def test_direction_of_travel_does_not_matter():
    np.testing.assert_allclose(
        legendre.moments(BEAN[::-1], 20), legendre.moments(BEAN, 20), atol=1e-4
    )


@pytest.mark.parametrize("turn", [0.3, -1.2])
def test_moments_ignore_position_size_and_rotation(turn):
    rotation = np.array([[np.cos(turn), np.sin(turn)], [-np.sin(turn), np.cos(turn)]])
    first, second = (
        legendre.moments(Pose.of(contour).normalise(contour), 40)
        for contour in (BEAN, 37 * BEAN @ rotation + (500, -20))
    )
    np.testing.assert_allclose(first, second, atol=1e-9)


def test_pose_of_a_tilted_rectangle():
    axes = np.array([[np.cos(0.4), np.sin(0.4)], [-np.sin(0.4), np.cos(0.4)]])
    pose = Pose.of(np.array([[-4, -1], [4, -1], [4, 1], [-4, 1]]) @ axes + (3, 5))
    assert (*pose.centre, pose.size, pose.angle) == pytest.approx((3, 5, 4, 0.4))


def test_reconstruction_improves_with_the_order():
    scores = [
        dice(
            legendre.reconstruct(legendre.moments(BEAN, order), legendre.basis(order, 200)) > 0.5,
            on_grid(BEAN, 200),
        )
        for order in (6, 15, 40)
    ]
    assert scores == sorted(scores)
    assert scores[-1] > 0.995
