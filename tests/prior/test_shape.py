import numpy as np
import pytest

from napari_usseg import InputError
from napari_usseg.geometry.contours import ellipse_in
from napari_usseg.geometry.masks import dice, rasterise
from napari_usseg.prior.shape.model import ShapeModel

GRID = (120, 120)


def bullet(width, lean=0.1):
    """A dome with a flat base, its tip at the top and leaning to one side."""
    angle = np.linspace(-np.pi / 2, np.pi / 2, 60)
    height = np.cos(angle)
    return np.stack([95 - 70 * height, 60 + width * np.sin(angle) + 70 * lean * height**2], axis=1)


@pytest.fixture(scope="module")
def model():
    return ShapeModel.fit([bullet(width) for width in np.linspace(16, 26, 9)])


def test_energy_is_equation_8_and_its_gradient_points_from_the_mean(model):
    vector = model.encode(bullet(20.5))[0]
    variants = (model._flips[:, None] * model.references).reshape(-1, len(vector))
    literal = -np.log(np.exp(-((variants - vector) ** 2).sum(axis=1) / (2 * model.variance)).sum())
    assert model.energy(vector)[0] == pytest.approx(literal, abs=1e-3)
    vector = model.encode(bullet(30))[0]
    gradient = (vector - model.energy(vector)[1]) / model.variance
    nudge = 1e-3 * gradient / np.linalg.norm(gradient)
    change = model.energy(vector + nudge)[0] - model.energy(vector - nudge)[0]
    assert change == pytest.approx(2 * nudge @ gradient, rel=0.01)


def test_a_far_shape_has_a_finite_and_higher_energy(model):
    near = model.energy(model.encode(bullet(20))[0])[0]
    needle = model.energy(model.encode(ellipse_in(np.array([[0, 0], [300, 3]])))[0])[0]
    assert near + 10 < needle < np.inf


@pytest.mark.parametrize(
    "matrix", [np.eye(2), [[1, 0], [0, -1]], [[-1, 0], [0, 1]], [[0, 1], [1, 0]]]
)
def test_the_step_removes_a_bulge_whichever_way_the_shape_faces(model, matrix):
    bulged = bullet(21)
    bulged[8:13, 1] -= 10
    truth, bulged = ((each - 60) @ matrix + 60 for each in (bullet(21), bulged))
    stepped, unmoved = (model.step(bulged, GRID, length) for length in (1.0, 0.0))
    bulge = rasterise(bulged, GRID) & ~rasterise(truth, GRID)
    assert unmoved[0][bulge].mean() > 0.55 > 0.4 > stepped[0][bulge].mean()
    assert dice(stepped[0] > 0.5, rasterise(truth, GRID)) > 0.93
    assert stepped[1] < unmoved[1]


def test_mirrored_training_shapes_are_aligned_with_the_narrow_end_up():
    model = ShapeModel.fit([bullet(20) * flip for flip in ((-1, 1), (1, 1), (1, -1), (-1, -1))])
    assert np.ptp(model.references, axis=0).max() < 1e-3
    widths = (model.reconstructions()[0] > 0.5).sum(axis=1)
    widths = widths[widths > 0]
    assert widths[5] < widths[-6]


def test_copies_within_a_group_do_not_narrow_the_kernel():
    shapes = [bullet(width) for width in (12, 20, 32)]
    alone = ShapeModel.fit(shapes).variance
    assert ShapeModel.fit(shapes * 2, groups="abcabc").variance == pytest.approx(alone)
    assert ShapeModel.fit(shapes * 2).variance < alone / 2


def test_components_limit_the_rank():
    model = ShapeModel.fit(
        [bullet(w, lean) for w in (15, 20, 25) for lean in (0, 0.2)], None, 20, 2
    )
    assert np.linalg.matrix_rank(model.references - model.references.mean(axis=0), tol=1e-4) == 2


def test_the_first_mode_is_the_width(model):
    modes = model.modes(count=2, size=48)
    assert modes.shape == (2, 5, 48, 48)
    widths = (modes[0, :, 22:27] > 0.5).sum(axis=(1, 2))
    assert abs(widths[0] - widths[-1]) > 0.2 * widths[2]


def test_arrays_round_trip(model):
    loaded = ShapeModel.from_arrays(model.to_arrays())
    np.testing.assert_array_equal(loaded.step(bullet(18), GRID)[0], model.step(bullet(18), GRID)[0])


@pytest.mark.parametrize("name", ["references", "settings"])
@pytest.mark.parametrize(
    "damage",
    [lambda a: a[..., :-1], lambda a: a * np.nan, lambda a: a.astype(str), lambda a: a[:0]],
)
def test_damaged_arrays_are_refused(model, name, damage):
    arrays = model.to_arrays()
    with pytest.raises(InputError, match="damaged"):
        ShapeModel.from_arrays(arrays | {name: damage(arrays[name])})


@pytest.mark.parametrize("arguments", [{"order": 41}, {"components": 0}, {"groups": [1, 2]}])
def test_bad_settings_are_refused(arguments):
    with pytest.raises(InputError):
        ShapeModel.fit([bullet(20)], **arguments)
