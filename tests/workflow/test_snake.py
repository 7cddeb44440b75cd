from dataclasses import fields
from typing import Literal, get_args, get_origin

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

import napari_usseg as us
from napari_usseg.base.steps import finish
from napari_usseg.geometry.contours import ellipse_in, first_crossing, nearest_on, signed_area
from napari_usseg.geometry.masks import rasterise
from napari_usseg.geometry.prompt import Prompt
from napari_usseg.image.frame import Frame
from napari_usseg.prior.placement import Placement
from napari_usseg.speckle.phantoms import three_lobes, ventricle, vessel
from napari_usseg.workflow.segmenters.snake import snake_steps
from napari_usseg.workflow.task import Edits, Task

pytestmark = pytest.mark.filterwarnings("error")

LOBES, POOL = three_lobes()
CLICK = {"point": (128, 128)}
CIRCLE = ellipse_in(np.array([[60.0, 60.0], [196.0, 196.0]]), 16)
HEART = ventricle()
CHOICES = {
    f.name: get_args(f.type) for f in fields(us.SnakeOptions) if get_origin(f.type) is Literal
}
del CHOICES["formulation"]


def snake(image, prompt, spacing=None, **options):
    options = us.SnakeOptions(**options)
    return us.segment(image, method="snake", snake=options, spacing=spacing, **prompt)


def engine(image, contour, **parts):
    """The snake's own contour, before the last step of `segment` enforces the edits."""
    return finish(snake_steps(Task(Frame(image), Prompt("contour", contour), **parts))).contour


def box_of(mask):
    points = np.argwhere(mask)
    return {"box": (*points.min(axis=0), *points.max(axis=0))}


@pytest.mark.parametrize("prompt", [CLICK, box_of(POOL), {"contour": CIRCLE}])
@pytest.mark.parametrize("scales", [(20, 45), (45, 20)])
def test_dark_and_bright_lobes(scales, prompt):
    image = np.random.default_rng(1).rayleigh(np.where(POOL, *scales))
    assert us.dice(snake(image, prompt).mask, POOL) > 0.98


@pytest.mark.parametrize(
    "options",
    [
        *({"noise_model": model} for model in CHOICES["noise_model"]),
        {"laws": "local"},
        {"optimiser": "dp", "levels": 1, "reach": 4},
        {"curve": "polygon"},
        {"hold": 0},
        {"printed_curvature": True},
        {"printed_projection": True},
    ],
    ids=str,
)
def test_every_variant_finds_the_lobes(options):
    assert us.dice(snake(LOBES, CLICK, **options).mask, POOL) > 0.97


def test_the_printed_region_energy_sinks_into_a_pool_of_low_contrast():
    def found(tissue, **options):
        image = np.random.default_rng(0).rayleigh(np.where(POOL, 20, tissue))
        return snake(image, CLICK, hold=0, **options).mask

    assert us.dice(found(135, printed_region=True), POOL) > 0.9
    assert found(38, printed_region=True).sum() < 0.85 * POOL.sum()
    assert us.dice(found(38), POOL) > 0.97


@pytest.mark.parametrize("oriented", [False, True])
def test_the_edge_energy(oriented):
    image = gaussian_filter(POOL * 1.0, 1.5) + np.random.default_rng(0).normal(0, 0.05, POOL.shape)
    result = snake(image, {"contour": CIRCLE}, energy="edge", oriented=oriented)
    assert us.dice(result.mask, POOL) > 0.98


@pytest.mark.parametrize(("polarity", "radius"), [("dark", 56), ("bright", 68)])
def test_the_oriented_energy_takes_the_rims_inner_or_outer_edge(polarity, radius):
    distance = np.hypot(*(np.indices((256, 256)) - 128))
    image = 1.0 + (np.abs(distance - 62) < 6) + np.random.default_rng(0).normal(0, 0.1, POOL.shape)
    result = snake(image, {"box": (66, 66, 190, 190)}, energy="edge", polarity=polarity)
    np.testing.assert_allclose(np.hypot(*(result.contour - 128).T), radius, atol=2)


def test_a_rim_is_followed_by_default_where_both_sides_look_alike():
    distance = np.hypot(*(np.indices((256, 256)) - 128))
    image = np.random.default_rng(0).normal(60 + 120 * (np.abs(distance - 62) < 2), 10)
    assert us.dice(snake(image, {"box": (72, 60, 198, 182)}).mask, distance < 62) > 0.95


@pytest.mark.parametrize("seed", range(3))
def test_a_vessel_is_followed_to_both_sides(seed):
    phantom = vessel(seed=seed)
    mask = snake(phantom.image, {"point": np.argwhere(phantom.mask).mean(axis=0)}).mask
    assert us.dice(mask, phantom.mask) > 0.96
    assert mask[:, [2, -3]].any(axis=0).all()


@pytest.mark.parametrize("prompt", [box_of(HEART.mask), {"landmarks": HEART.landmarks}])
def test_a_ventricle(prompt):
    assert us.dice(snake(HEART.image, prompt).mask, HEART.mask) > 0.93


def test_the_surround_never_enters_the_result():
    mask = snake(HEART.image, {"box": (5, 60, 120, 200)}).mask
    assert np.count_nonzero(mask & (HEART.image == 0)) < 0.02 * mask.sum()


def test_a_prompt_on_the_surround_is_refused():
    with pytest.raises(us.InputError, match=r"blank|outside"):
        snake(HEART.image, {"box": (2, 2, 40, 40)})


def test_each_level_is_reported():
    result = snake(LOBES, CLICK, levels=3)
    assert len(result.levels) == len(result.energies) == 3
    assert len(result.levels[0]) < len(result.levels[1]) < len(result.levels[2])
    assert all((np.diff(energies) < 0).all() for energies in result.energies)


@pytest.mark.parametrize("energy", CHOICES["energy"])
@pytest.mark.parametrize("image", [LOBES, HEART.image], ids=["lobes", "ventricle"])
@pytest.mark.parametrize(
    ("kind", "points"), [("point", [[120, 131]]), ("box", [[40, 85], [180, 170]])]
)
def test_transposing_the_input_transposes_the_result(image, kind, points, energy):
    points = np.array(points)
    mask = snake(image, {kind: points}, energy=energy).mask
    assert us.dice(snake(image.T, {kind: points[:, ::-1]}, energy=energy).mask.T, mask) > 0.998


def test_grey_scale_holes_and_pixel_aspect_do_not_matter():
    holes = np.where(np.random.default_rng(0).random(POOL.shape) < 0.1, np.nan, LOBES)
    for image in (LOBES / 300, 200 * LOBES - 9000, holes):
        assert us.dice(snake(image, CLICK).mask, POOL) > 0.98
    assert us.dice(snake(LOBES[::2], {"point": (64, 128)}, (2, 1)).mask, POOL[::2]) > 0.98


def test_pins_are_vertices_and_the_rest_still_finds_the_border():
    pins = np.array([[128.3, 55.1], [25.0, 128.7]])
    contour = engine(LOBES, CIRCLE, edits=Edits(pins))
    assert all((contour == pin).all(axis=1).any() for pin in pins)
    assert us.dice(rasterise(contour, POOL.shape), POOL) > 0.95


def test_strokes_overrule_the_image():
    inside, outside = np.zeros((2, 256, 256), dtype=bool)
    inside[120:124, 55:85], outside[40:70, 126:130] = True, True
    mask = rasterise(engine(LOBES, CIRCLE, edits=Edits(inside=inside, outside=outside)), POOL.shape)
    assert mask[inside].mean() > 0.95
    assert mask[outside].mean() < 0.05
    assert us.dice(mask, POOL) > 0.93


def test_a_placement_bridges_a_missing_wall_and_a_learned_one_hardly_moves():
    phantom = ventricle(missing_wall=True)
    spread = np.full(len(phantom.contour), 4.0)
    for confidence, dice in ((None, 0.95), (0.9, 0.985)):
        placement = Placement(phantom.contour, spread, confidence)
        contour = engine(phantom.image, phantom.contour, placement=placement)
        assert us.dice(rasterise(contour, POOL.shape), phantom.mask) > dice


def test_the_image_corrects_a_blind_placement():
    shifted = HEART.contour + np.array([0, 6])
    placement = Placement(shifted, np.full(len(shifted), 6.0))
    errors = nearest_on(HEART.contour, engine(HEART.image, shifted, placement=placement))[0]
    assert np.median(errors) < 1.5


def random_case(random):
    shape = random.choice([1, 2, 3, 5, 17, 64, 150], 2)
    image = random.rayleigh(1, shape) * random.choice([1e-9, 1, 50, 1e25])
    image = [image, image > image.mean(), image.round(), np.where(image > 1, np.nan, image)]
    points = random.uniform(-0.2, 1.2, (8, 2)) * shape
    star = points[np.arctan2(*(points - points.mean(axis=0)).T).argsort()]
    prompts = {"point": points[0], "box": points[:2], "landmarks": points[:3], "contour": star}
    options = {name: str(random.choice(choices)) for name, choices in CHOICES.items()}
    for name in ("oriented", "printed_curvature", "printed_region", "printed_projection"):
        options[name] = random.random() < 0.3
    options["hold"], options["smoothness"] = random.choice([0, 1, 1, 100], 2)
    options["levels"] = [None, 1, 6][random.integers(3)]
    kind = str(random.choice(list(prompts)))
    return image[random.integers(4)], {kind: prompts[kind]}, options


def test_any_input_gives_a_simple_outline_or_a_clear_error():
    outlined = 0
    for seed in range(600):
        image, prompt, options = random_case(np.random.default_rng(seed))
        try:
            contour = snake(image, prompt, **options).contour
        except us.InputError:
            continue
        outlined += 1
        assert first_crossing(contour) is None, seed
        assert signed_area(contour) > 0, seed
    assert outlined > 200
