from functools import cache, partial

import numpy as np
import pytest

import napari_usseg as us
from napari_usseg.base.steps import finish
from napari_usseg.geometry.contours import first_crossing, nearest_on, signed_area
from napari_usseg.geometry.masks import rasterise
from napari_usseg.geometry.prompt import make_prompt
from napari_usseg.image.frame import Frame
from napari_usseg.prior.placement import Placement
from napari_usseg.speckle import phantoms
from napari_usseg.speckle.noise import NOISE_MODELS
from napari_usseg.workflow.segmenters.variational import variational_steps
from napari_usseg.workflow.task import Edits, Task

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

segment = partial(us.segment, method="variational")
ventricle = cache(phantoms.ventricle)
three_lobes = cache(phantoms.three_lobes)


def prompts(mask, landmarks=None):
    cells = np.argwhere(mask)
    box = (*cells.min(axis=0), *cells.max(axis=0))
    return {"point": cells.mean(axis=0), "box": box, "landmarks": landmarks}


def heart_task(heart, **edits):
    frame, prior = Frame(heart.image, heart.spacing), us.ventricle_prior()
    prompt = make_prompt(frame.shape, frame.aspect, landmarks=heart.landmarks)
    return Task(frame, prompt, Edits(**edits), prior, prior.place(frame, prompt))


@pytest.mark.parametrize("model", NOISE_MODELS)
@pytest.mark.parametrize("seed", range(3))
def test_three_lobes_from_one_click(seed, model):
    image, mask = three_lobes(seed=seed)
    options = us.VariationalOptions(noise_model=model)
    result = segment(image, point=prompts(mask)["point"], variational=options)
    assert us.dice(result.mask, mask) > 0.97


@pytest.mark.parametrize("seed", [0, 2])
def test_a_missing_wall_is_bridged_with_the_prior_and_leaks_without(seed):
    heart = ventricle(seed=seed, missing_wall=True)
    click = {"point": prompts(heart.mask)["point"], "spacing": heart.spacing}
    alone, helped = (segment(heart.image, prior=p, **click) for p in (None, us.ventricle_prior()))
    strays = [nearest_on(heart.contour, each.contour)[0].max() for each in (alone, helped)]
    assert us.dice(helped.mask, heart.mask) > 0.92 > us.dice(alone.mask, heart.mask)
    assert strays[0] > 25 and strays[1] < 13


@pytest.mark.parametrize("kind", ["landmarks", "box"])
def test_the_outline_stops_at_an_open_mitral_valve(kind):
    heart = ventricle(seed=1)
    apex, first, second = heart.landmarks
    down = ((second - first)[::-1] * (1, -1)) / np.hypot(*(second - first))
    down *= np.sign((first - apex) @ down)
    valve = rasterise(
        np.array([first, second, second, first]) + np.outer([-8, -8, 25, 25], down),
        heart.mask.shape,
    )
    image = heart.image.copy()
    image[valve] = np.random.default_rng(0).choice(image[heart.mask], valve.sum())
    prompt = {kind: prompts(heart.mask, heart.landmarks)[kind]}
    result = segment(image, spacing=heart.spacing, prior=us.ventricle_prior(), **prompt)
    assert ((result.contour - first) @ down).max() * heart.spacing[0] < 4
    assert us.dice(result.mask, heart.mask) > 0.95


@pytest.mark.parametrize("kind", ["landmarks", "box", "point"])
@pytest.mark.parametrize("display", ["mirrored", "apex down", "inverted", "tall pixels"])
def test_other_displays(display, kind):
    heart = ventricle(seed=0, missing_wall=True)
    image, mask, marks, spacing = heart.image, heart.mask, heart.landmarks.copy(), heart.spacing
    if display == "inverted":
        image = np.where(image > 0, 256 - image.astype(int), 0)
    elif display == "tall pixels":
        image, mask, marks, spacing = (
            image[::2],
            mask[::2],
            marks / (2, 1),
            np.multiply(spacing, (2, 1)),
        )
    else:
        axis = int(display == "mirrored")
        image, mask, marks[:, axis] = (
            np.flip(image, axis),
            np.flip(mask, axis),
            255 - marks[:, axis],
        )
    prompt = {kind: prompts(mask, marks)[kind]}
    result = segment(image, spacing=spacing, prior=us.ventricle_prior(), **prompt)
    assert us.dice(result.mask, mask) > 0.9


def test_without_a_prior_a_leak_ends_near_the_box():
    image = np.random.default_rng(0).rayleigh(60, (200, 200))
    image[80:120, 20:180] /= 4
    contour = segment(image, box=(75, 70, 125, 130)).contour
    assert contour[:, 1].min() > 62 and contour[:, 1].max() < 138


def test_each_iteration_has_a_preview_and_an_energy():
    heart, steps = ventricle(seed=0), []
    outline = finish(variational_steps(heart_task(heart)), steps.append)
    assert len(steps) == len(outline.energies[0]) > 1
    assert us.dice(rasterise(steps[0].contour, heart.mask.shape), heart.mask) > 0.95


def test_the_engine_itself_follows_pins_and_strokes():
    heart = ventricle(seed=0)
    row = int(prompts(heart.mask)["point"][0])
    left, right = np.flatnonzero(heart.mask[row])[[0, -1]]
    inside, outside = np.zeros((2, *heart.mask.shape), bool)
    inside[row, right - 5 : right + 10], outside[row, left - 5 : left + 10] = True, True
    painted = finish(variational_steps(heart_task(heart, inside=inside, outside=outside)))
    mask = rasterise(painted.contour, heart.mask.shape)
    assert mask[inside].mean() > 0.85 and mask[outside].mean() < 0.15
    pins = np.array([[row, right + 10.0]])
    pinned = finish(variational_steps(heart_task(heart, pins=pins)))
    assert nearest_on(pinned.contour, pins)[0] < 2


def test_a_learned_placement_is_kept():
    heart = ventricle(seed=0)
    task = heart_task(heart)
    placed = Placement(task.placement.contour, task.placement.spread / 2, confidence=0.9)
    outline = finish(variational_steps(Task(task.frame, task.prompt, Edits(), task.prior, placed)))
    assert nearest_on(placed.contour, outline.contour)[0].mean() < 0.5


@pytest.mark.parametrize("kind", ["point", "box"])
def test_transposing_or_rescaling_the_image_changes_nothing_else(kind):
    image, mask = three_lobes(seed=1)
    result = segment(image, **{kind: prompts(mask)[kind]})
    turned = segment(image.T, **{kind: prompts(mask.T)[kind]})
    rescaled = segment(256 * image + 1000, **{kind: prompts(mask)[kind]})
    assert us.dice(turned.mask.T, result.mask) > 0.9995
    assert us.dice(rescaled.mask, result.mask) > 0.9995


@pytest.mark.parametrize("seed", range(120))
def test_any_input_gives_a_simple_outline_or_a_clear_error(seed):
    rng = np.random.default_rng(seed)
    shape = rng.choice([1, 2, 5, 30, 90], 2, p=[0.05, 0.05, 0.2, 0.3, 0.4])
    image = rng.rayleigh(30, shape) * rng.choice([0, 1e-12, 1, 1e12])
    image[rng.random(shape) < rng.choice([0, 0.3, 1], p=[0.6, 0.3, 0.1])] = np.nan
    kind = rng.choice(["point", "box", "landmarks", "contour"])
    points = rng.uniform(-0.2, 1.2, ({"point": 1, "box": 2}.get(kind, 3), 2)) * shape
    options = us.VariationalOptions(
        noise_model=rng.choice(NOISE_MODELS),
        polarity=rng.choice(["auto", "dark", "bright"]),
        intensities=rng.choice(["constant", "smooth"]),
        smoothness=rng.choice([0, 1, 100]),
        shape_weight=rng.choice([0, 1, 100]),
    )
    prior = us.ventricle_prior() if seed % 2 else None
    try:
        result = segment(image, prior=prior, variational=options, **{kind: points})
    except us.InputError:
        return
    assert first_crossing(result.contour) is None
    assert signed_area(result.contour) > 0
    assert np.isfinite(result.energies[0]).all()
