"""The presets: each paper's equations, against their printed form and on phantoms."""

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter
from scipy.stats import norm, rayleigh

import napari_usseg as us
from napari_usseg.geometry.contours import ellipse_in, first_crossing, signed_area
from napari_usseg.prior.shape import legendre
from napari_usseg.prior.shape.model import ShapeModel
from napari_usseg.snake.nodes import Nodes
from napari_usseg.snake.paper import descend_as_printed, ml_start
from napari_usseg.speckle.noise import NOISE_MODELS
from napari_usseg.speckle.phantoms import three_lobes, ventricle
from napari_usseg.variational.alternation import printed_data_term

pytestmark = pytest.mark.filterwarnings("error")

LOBES, POOL = three_lobes()
PRESETS = {"snake": us.SnakeOptions.paper(), "variational": us.VariationalOptions.paper()}
BOX = (42, 52, 190, 204)
PROMPTS = [{}, {"point": (128, 128)}, {"box": BOX}]


def segment(image, method, **arguments):
    return us.segment(image, method=method, **{method: PRESETS[method]} | arguments)


@pytest.mark.parametrize("prompt", PROMPTS, ids=["none", "click", "box"])
@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("method", PRESETS)
def test_each_preset_outlines_the_three_lobes(method, seed, prompt):
    image, mask = three_lobes(seed=seed)
    assert us.dice(segment(image, method, **prompt).mask, mask) >= 0.9


@pytest.mark.parametrize("size", [128, 200, 384, 512])
@pytest.mark.parametrize("method", PRESETS)
def test_the_presets_suit_other_sizes_and_grey_scales(method, size):
    image, mask = three_lobes(size)
    assert us.dice(segment(image / 300 - 4, method, point=(size / 2,) * 2).mask, mask) >= 0.9


@pytest.mark.parametrize("method", PRESETS)
def test_the_presets_work_in_square_pixels_and_keep_hand_edits(method):
    stroke = np.zeros((128, 256), dtype=bool)
    stroke[25:35, 126:130] = True
    edits = {"pins": [(64.0, 60.0)], "outside": stroke}
    result = segment(LOBES[::2], method, point=(64, 128), spacing=(2, 1), **edits)
    assert us.dice(result.mask, POOL[::2]) > 0.85
    assert (result.contour == (64, 60)).all(axis=1).any() and not result.mask[stroke].any()


def test_the_edge_preset_finds_a_bone():
    image = np.random.default_rng(0).normal(gaussian_filter(POOL * 1.0, 1.5), 0.1)
    result = us.segment(image, box=BOX, snake=us.SnakeOptions.paper(energy="edge"))
    assert len(result.levels) == 4 and us.dice(result.mask, POOL) > 0.95


@pytest.mark.parametrize("polarity", ["bright", "auto"])
def test_the_region_preset_finds_a_bright_object(polarity):
    image = np.random.default_rng(0).rayleigh(np.where(POOL, 90, 20))
    result = us.segment(image, (128, 128), snake=us.SnakeOptions.paper(polarity=polarity))
    assert us.dice(result.mask, POOL) > 0.9


@pytest.mark.parametrize(("energy", "beta", "per_node"), [("region", 1, 3 + 5), ("edge", 10, -3)])
def test_the_snakes_energy_is_eq_9_over_beta(energy, beta, per_node):
    maps = np.broadcast_to(np.float32([3, 5])[:, None, None], (2, 64, 64))
    start = Nodes.free(ellipse_in(np.array([[12.0, 12.0], [52.0, 52.0]]), 400))
    options = us.SnakeOptions.paper(energy=energy, levels=3)
    coarsest = next(descend_as_printed(maps, start, options))
    expected = 2 * np.pi + beta * per_node * len(coarsest.nodes.points)
    assert beta * coarsest.energies[0] == pytest.approx(expected)


def test_the_start_is_the_piece_of_the_coarsest_map_at_the_seed():
    inside, seed = np.zeros((2, 64, 64), dtype=bool)
    inside[7:25, 9:23] = inside[40:, :] = seed[12, 12] = True
    costs = np.stack([~inside, inside]).astype(np.float32)
    border = ml_start(costs, seed, us.SnakeOptions.paper(levels=4))
    np.testing.assert_array_equal([border.min(0), border.max(0)], [[7.5, 7.5], [23.5, 23.5]])
    with pytest.raises(us.InputError, match="polarity"):
        ml_start(costs, np.roll(seed, 40, axis=1), us.SnakeOptions.paper())


@pytest.mark.parametrize("model", NOISE_MODELS)
def test_the_data_term_is_the_printed_log_likelihood_ratio(model):
    f, sigma = (LOBES / LOBES.max()).astype(np.float32), 0.19

    def log_density(values):
        square = np.mean(values.astype(float) ** 2)
        if model == "gaussian":
            return norm.logpdf(f, values.mean(), sigma)  # eq. 12 and 13
        if model == "loupas":
            c = (np.sqrt(sigma**4 + 4 * square) - sigma**2) / 2  # eq. 17
            return norm.logpdf(f, c, sigma * np.sqrt(c))
        return rayleigh.logpdf(f, scale=sigma * np.sqrt(square / (2 * sigma**2)))  # eq. 20

    options = us.VariationalOptions.paper(noise_model=model, sigma=sigma)
    expected = log_density(f[~POOL]) - log_density(f[POOL])
    np.testing.assert_allclose(printed_data_term(f, options, POOL), expected, atol=1e-3)


def test_the_plain_norm_is_eq_8_on_the_moments_of_eq_6():
    shapes = [ellipse_in(np.array([[0, 0], [40, width]])) for width in (14, 20, 26, 17)]
    model = ShapeModel.fit(shapes[:3], order=8).in_plain_norm()
    vector, (p, q) = model.encode(shapes[3])[0], legendre.degrees(8)
    distances = ((model.references - vector) ** 2 * (2 * p + 1) * (2 * q + 1) / 4).sum(axis=1)
    # An ellipse is its own mirror image, so each reference counts four times.
    expected = -np.log(4 * np.exp(-distances / (2 * model.variance)).sum())
    assert model.energy(vector)[0] == pytest.approx(expected, abs=1e-3)


def test_the_shape_prior_alone_stops_a_leak():
    heart = ventricle(missing_wall=True)
    without, with_prior = (
        us.dice(
            segment(heart.image, "variational", contour=heart.contour, prior=p).mask, heart.mask
        )
        for p in (None, us.ventricle_prior())
    )
    assert with_prior > 0.9 > 0.75 > without


@pytest.mark.parametrize(
    ("preset", "change"),
    [
        (us.SnakeOptions.paper, {"hold": 1}),
        (us.SnakeOptions.paper, {"laws": "local"}),
        (us.SnakeOptions.paper, {"energy": "magic"}),
        (us.VariationalOptions.paper, {"intensities": "smooth"}),
        (us.VariationalOptions.paper, {"sigma": 0}),
    ],
)
def test_a_preset_refuses_what_its_paper_does_not_have(preset, change):
    with pytest.raises(us.InputError, match=next(iter(change))):
        preset(**change)


def test_any_input_gives_a_simple_outline_or_a_clear_error():
    outlined = 0
    for seed in range(300):
        random = np.random.default_rng(seed)
        shape = random.choice([1, 2, 3, 5, 17, 64], 2)
        image = random.rayleigh(1, shape) * random.choice([1e-9, 1, 1e25])
        image = [image, image > image.mean(), np.where(image > 1, np.nan, image)][seed % 3]
        points = random.uniform(-0.1, 1.1, (3, 2)) * shape
        prompts = [{}, {"point": points[0]}, {"box": points[:2]}, {"contour": points}]
        edge = {"snake": us.SnakeOptions.paper(energy="edge", levels=6)}
        method, more = [("snake", {}), ("snake", edge), ("variational", {})][random.integers(3)]
        try:
            contour = segment(image, method, **prompts[random.integers(4)], **more).contour
        except us.InputError:
            continue
        outlined += 1
        assert first_crossing(contour) is None and signed_area(contour) > 0, seed
    assert outlined > 50
