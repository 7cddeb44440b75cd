"""What holds for any input to the public functions: a valid result or an `InputError`."""

import inspect
from contextlib import suppress
from dataclasses import fields, is_dataclass
from functools import cache

import numpy as np
import pytest

import napari_usseg as us
from napari_usseg.geometry.bending import is_among
from napari_usseg.geometry.contours import first_crossing, signed_area
from napari_usseg.geometry.masks import rasterise
from napari_usseg.geometry.validity import is_valid
from napari_usseg.speckle import phantoms
from napari_usseg.workflow.segmentation import segment_steps
from napari_usseg.workflow.tracking import METHODS as TRACKERS
from napari_usseg.workflow.tracking import track_steps

pytestmark = pytest.mark.filterwarnings("error")

METHODS = ("auto", "snake", "variational")  # "appearance" is "auto" with the trained prior
PRIORS = ("none", "built in", "trained")
PROMPTS = ("none", "point", "box", "contour", "landmarks")
DTYPES = "? i1 u1 i2 u2 i4 u4 i8 u8 f2 f4 f8 g >u2 >i4 >f4 >f8".split()  # noqa: SIM905
SIDES = (1, 2, 3, 5, 8, 17, 40, 90)


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


def unaligned(array):
    return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


LAYOUTS = {
    "read-only": read_only,
    "unaligned": unaligned,
    "column-major": np.asfortranarray,
    "negative strides": lambda array: np.flip(np.flip(array).copy()),
    "every other": lambda array: array.repeat(2, axis=-1)[..., ::2],
    "big-endian": lambda array: array.astype(array.dtype.newbyteorder(">")),
}
GREY_SCALES = {
    "int8": lambda image: (image.astype(int) - 128).astype(np.int8),
    "float16": lambda image: image.astype(np.float16) * 128,
    "uint64": lambda image: image.astype(np.uint64) << np.uint64(56),
    "far from zero": lambda image: image.astype(np.int64) - 2**50,
    "float32, huge": lambda image: image.astype(np.float32) * 2**119,
    "float32, tiny": lambda image: image.astype(np.float32) * 2**-120,
    "float64, huge": lambda image: (image - 128.0) * 2.0**1016,
    "float64, tiny": lambda image: image * 2.0**-1000,
}


@cache
def prior_named(name):
    if name != "trained":
        return us.ventricle_prior() if name == "built in" else None
    hearts = [phantoms.ventricle(96, seed) for seed in range(1, 9)]
    return us.train_prior([h.mask for h in hearts], [h.image for h in hearts], effort=0.2)


@pytest.fixture(scope="module")
def heart():
    return phantoms.ventricle(128)


@pytest.fixture(scope="module")
def cine():
    return phantoms.beating_ventricle(frames=12, size=96)


def prompt_on(heart, kind):
    contour = heart.contour
    values = {
        "point": contour.mean(axis=0),
        "box": np.array([contour.min(axis=0), contour.max(axis=0)]),
        "contour": contour[::8].copy(),
        "landmarks": heart.landmarks,
    }
    return {} if kind == "none" else {kind: values[kind]}


def pick(random, choices):
    return list(choices)[random.integers(len(choices))]


def odd_image(random, shape):
    """Any content, as any dtype, in any layout."""
    rows, cols = np.indices(shape) / np.reshape(shape, (2, 1, 1)) - 0.5
    disc = np.hypot(rows, cols) < 0.3
    speckle = random.rayleigh(np.where(disc, 10, 30)).clip(0, 127)
    contents = (speckle, speckle, 100 * disc, 0 * rows + pick(random, (0, 7)), 99 * (rows + 0.5))
    image = np.array(pick(random, (*contents, 90 * (random.random(shape) < 0.01))), dtype=float)
    if random.random() < 0.15:
        image = image[..., None] * pick(random, ([1, 1, 1], [1, 0.5, 0, 1]))
    image = image.astype(pick(random, DTYPES))
    if image.dtype.kind == "f":
        limits = np.finfo(image.dtype)
        image *= pick(random, (1, 1, -1, limits.max / 128, limits.smallest_subnormal))
        strays = (np.nan, np.inf, -np.inf, limits.max, limits.min)
        for _ in range(2):
            image[random.random(shape) < pick(random, (0, 0, 0.002, 0.3, 1))] = pick(random, strays)
    return pick(random, LAYOUTS.values())(image)


def odd_points(random, shape, count):
    """Points in and near the image: on pixels, on its border, close together or on a line."""
    points = random.uniform(-0.1, 1.1, (count, 2)) * shape
    variants = (points, points.round(), points.clip(0, np.subtract(shape, 1)).astype(np.int16))
    rare = (points[:1] + 1e-3 * points, points[:, :1] * (1, 1), points * 1e3, points * 1e300)
    return pick(random, LAYOUTS.values())(pick(random, 5 * variants + rare))


def odd_outline(random, shape):
    """Mostly a star-shaped polygon, of any size and thinness."""
    count = pick(random, (3, 4, 9, 60))
    if random.random() < 0.2:
        return odd_points(random, shape, count)
    angles = np.sort(random.uniform(0, 2 * np.pi, count))
    star = np.transpose([np.cos(angles), np.sin(angles)]) * random.uniform(0.6, 1, (count, 1))
    points = (random.uniform(0.2, 0.8, 2) + star * random.uniform(0.02, 0.7, 2)) * shape
    return pick(random, LAYOUTS.values())(pick(random, (points, points.round())))


def odd_mask(random, shape):
    blob = rasterise(odd_outline(random, shape).astype(float).clip(-1e3, 1e3), shape)
    mask = pick(random, (blob, blob, blob, ~blob, random.random(shape) < random.random() ** 4))
    return pick(random, LAYOUTS.values())(mask.astype(pick(random, DTYPES)))


def odd_shape(random):
    return tuple(pick(random, SIDES + 3 * SIDES[-2:]) for _ in range(2))


def odd_spacing(random):
    return pick(random, (None, None, 0.3, (0.2, 0.7), (1.9, 0.1), 1e-6, 1e6, 1e-300, 1e300))


def odd_edits(random, shape):
    edits = {}
    for name in ("inside", "outside"):
        if random.random() < 0.2:
            row, col = random.integers(shape)
            edits[name] = np.zeros(shape, dtype=pick(random, DTYPES))
            edits[name][row : row + random.integers(1, 4), col : col + random.integers(1, 30)] = 1
    if random.random() < 0.1:
        edits["valid"] = odd_mask(random, shape)
    return edits


def contents(value):
    """Every number in an argument or a result, in a form that compares exactly."""
    if isinstance(value, us.Prior):
        return value.fingerprint
    if is_dataclass(value):
        return [contents(getattr(value, field.name)) for field in fields(value)]
    if isinstance(value, dict | list | tuple):
        return [contents(each) for each in (value.values() if isinstance(value, dict) else value)]
    return (value.shape, value.tobytes()) if isinstance(value, np.ndarray) else value


def steady(function, *arguments, **keywords):
    """The result, or None after an `InputError`. It repeats, and leaves the arguments alone."""
    before, results = contents([arguments, keywords]), []
    for _ in range(2):
        with suppress(us.InputError):
            results.append(function(*arguments, **keywords))
    assert contents([arguments, keywords]) == before
    if not results:
        return None
    assert contents(results[0]) == contents(results[1])
    return results[0]


def assert_outline(contour, pins=()):
    assert contour.dtype == np.float64
    assert contour.shape[1:] == (2,)
    assert np.isfinite(contour).all()
    assert signed_area(contour) > 0
    assert first_crossing(contour) is None
    assert all((contour == pin).all(axis=1).any() for pin in pins)


def assert_segmentation(result, shape, pins=(), inside=None, outside=None, **_):
    assert_outline(result.contour, pins)
    assert result.mask.dtype == bool
    assert result.mask.any()
    assert np.array_equal(result.mask, rasterise(result.contour, shape))
    assert 0 <= result.confidence <= 1
    assert result.doubtful.shape == (len(result.contour),)
    if len(pins) == 0:  # a pin overrules the painted pixels next to it
        assert inside is None or result.mask[inside != 0].all()
        assert outside is None or not result.mask[outside != 0].any()


def segment_case(random, method, prior):
    shape, kind = odd_shape(random), pick(random, PROMPTS)
    given = odd_edits(random, shape) | {"spacing": odd_spacing(random)}
    if kind == "contour":
        given[kind] = odd_outline(random, shape)
    elif kind != "none":
        given[kind] = odd_points(random, shape, {"point": 1, "box": 2, "landmarks": 3}[kind])
    if random.random() < 0.25:
        given["pins"] = odd_points(random, shape, random.integers(1, 5))
    image = odd_image(random, shape)
    result = steady(us.segment, image, prior=prior_named(prior), method=method, **given)
    if result is not None:
        assert_segmentation(result, shape, **given)
    return result


def mixture_case(random):
    shape = odd_shape(random)
    mask = pick(random, (None, odd_mask(random, shape)))
    mixture = steady(us.estimate_mixture, odd_image(random, shape), mask, random.integers(2, 5))
    if mixture is not None:
        assert mixture.weights.sum() == pytest.approx(1)
        assert np.isfinite([mixture.shift, *mixture.alpha_squared]).all()
        assert (np.diff(mixture.alpha_squared) >= 0).all()
        assert mixture.alpha_squared[0] > 0
    return mixture


def track_case(random, method, prior):
    shape, count = odd_shape(random), random.integers(1, 6)
    frames = [odd_image(random, shape) for _ in range(count)]
    frames = pick(random, (frames, np.stack([frames[0]] * count)))
    start, key = (pick(random, (odd_mask, odd_outline))(random, shape) for _ in range(2))
    pins = odd_points(random, shape, 2)
    given = pick(random, ({}, {}, {"keyframes": {-1: key}}, {"pins": {-1: pins}}))
    arguments = (frames, start, random.integers(count), odd_spacing(random), prior_named(prior))
    tracked = steady(us.track, *arguments, method=method, **given)
    if tracked is not None:
        assert tracked.masks.shape == (count, *shape)
        assert ((tracked.confidence >= 0) & (tracked.confidence <= 1)).all()
        for outline in tracked.outlines:
            assert is_valid(outline)
            assert_outline(outline.contour)
        if "pins" in given:
            assert is_among(np.reshape(pins, (-1, 2)), tracked.outlines[-1].vertices).all()
    return tracked


def refit_case(random, prior):
    shape = odd_shape(random)
    pins = odd_points(random, shape, random.integers(4))
    given = odd_edits(random, shape) | {"spacing": odd_spacing(random), "prior": prior_named(prior)}
    for name in ("dragged_from", "deleted"):
        if random.random() < 0.3:
            given[name] = odd_points(random, shape, 1)[0]
    contour = steady(us.refit, odd_image(random, shape), odd_outline(random, shape), pins, **given)
    if contour is not None:
        assert_outline(contour, pins)
    return contour


def volume_case(random):
    views = [pick(random, (odd_mask, odd_outline))(random, odd_shape(random)) for _ in range(2)]
    volume = steady(us.lv_volume, *views[: random.integers(1, 3)], spacing=odd_spacing(random))
    assert volume is None or 0 < volume < np.inf
    return volume


def training_case(random):
    shapes = [odd_shape(random) for _ in range(random.integers(1, 5))]
    masks = [odd_mask(random, shape) for shape in shapes]
    images = pick(random, (None, [odd_image(random, shape) for shape in shapes]))
    prior = steady(us.train_prior, masks, images, odd_spacing(random), effort=0.05)
    if prior is not None:
        assert all(np.isfinite(array).all() for array in prior.to_arrays().values())
        image = phantoms.three_lobes(64)[0]
        if result := steady(us.segment, image, (32, 32), prior=prior):
            assert_segmentation(result, image.shape)
    return prior


CASES = [
    *((segment_case, 40, (method, prior)) for method in METHODS for prior in PRIORS),
    *((track_case, 12, (method, prior)) for method in TRACKERS for prior in PRIORS),
    *((refit_case, 40, (prior,)) for prior in PRIORS),
    (mixture_case, 30, ()),
    (volume_case, 150, ()),
    (training_case, 10, ()),
]


@pytest.mark.parametrize(
    ("case", "count", "settings"), CASES, ids=[f"{c.__name__}{s}" for c, _, s in CASES]
)
def test_odd_input_gives_a_valid_result_or_a_clear_error(case, count, settings):
    salt = list("".join(settings).encode())
    results = [case(np.random.default_rng([seed, *salt]), *settings) for seed in range(count)]
    assert sum(result is not None for result in results) >= count / 10


@pytest.mark.parametrize("prior", PRIORS)
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("kind", PROMPTS[1:])
def test_layout_and_grey_scale_do_not_change_an_outline(heart, kind, method, prior):
    def run(image, layout=np.asarray):
        given = {name: layout(value) for name, value in prompt_on(heart, kind).items()}
        return us.segment(layout(image), method=method, prior=prior_named(prior), **given)

    plain = run(heart.image)
    assert us.dice(plain.mask, heart.mask) > 0.75
    for name, layout in LAYOUTS.items():
        assert contents(run(heart.image, layout)) == contents(plain), name
    for name, rescale in GREY_SCALES.items():
        assert us.dice(run(rescale(heart.image)).mask, plain.mask) > 0.99, name


@pytest.mark.parametrize("rescale", GREY_SCALES.values(), ids=GREY_SCALES)
def test_the_grey_scale_does_not_change_tracking_or_a_refit(cine, rescale):
    frames, contour = cine.image[:4], cine.contour[0, ::4]
    tracked = [us.track(each, cine.mask[0]).contours[-1] for each in (frames, rescale(frames))]
    np.testing.assert_allclose(*tracked, atol=0.1)
    refitted = [us.refit(each[0], contour, contour[:1] + 3) for each in (frames, rescale(frames))]
    np.testing.assert_allclose(*refitted, atol=0.1)


@pytest.mark.parametrize(("gain", "offset"), [(1e20, 0), (1e-50, 0), (1e100, -1e102), (1, 1e14)])
def test_a_mixture_is_in_the_grey_levels_of_its_image(heart, gain, offset):
    plain = us.estimate_mixture(heart.image)
    scaled = us.estimate_mixture(heart.image * float(gain) + offset)
    assert (scaled.shift - offset) / gain == pytest.approx(plain.shift, abs=0.5)
    assert scaled.alpha_squared / gain**2 == pytest.approx(plain.alpha_squared, rel=0.02)


@pytest.mark.parametrize("stray", [np.nan, np.inf, 3e38, -3e38])
@pytest.mark.parametrize("method", METHODS[1:])
def test_a_stray_pixel_does_not_move_an_outline(heart, method, stray):
    image, given = heart.image.astype(np.float32), prompt_on(heart, "box")
    plain = us.segment(image, method=method, **given)
    image[tuple(heart.contour.mean(axis=0).astype(int))] = stray
    assert us.dice(us.segment(image, method=method, **given).mask, plain.mask) > 0.98


@pytest.mark.parametrize("cols", [128, 110, 150])
@pytest.mark.parametrize("spacing", [(0.5, 0.5), (0.4, 0.6)])
@pytest.mark.parametrize("method", METHODS[1:])
@pytest.mark.parametrize("kind", PROMPTS)
def test_transposing_the_input_transposes_the_result_exactly(heart, kind, method, spacing, cols):
    image = np.pad(heart.image, ((0, 0), (0, 22)))[:, :cols]
    points = prompt_on(heart, kind) | {"pins": heart.contour[[20]] + 2}
    stroke = np.zeros(image.shape, dtype=bool)
    stroke[60:62, 50:90] = True
    result = us.segment(image, method=method, spacing=spacing, inside=stroke, **points)
    assert_segmentation(result, image.shape, inside=stroke, **points)
    points = {name: value[..., ::-1] for name, value in points.items()}
    other = us.segment(image.T, method=method, spacing=spacing[::-1], inside=stroke.T, **points)
    assert np.array_equal(other.contour[::-1, ::-1], result.contour)
    assert np.array_equal(other.mask.T, result.mask)
    assert np.array_equal(other.doubtful[::-1], result.doubtful)
    assert other.confidence == result.confidence


def test_transposing_the_input_transposes_a_refit_and_keeps_a_volume(heart):
    contour = heart.contour[::4]
    pins = contour[[5]] + 4
    refitted = us.refit(heart.image, contour, pins)
    other = us.refit(heart.image.T, contour[:, ::-1], pins[:, ::-1])
    assert us.dice(rasterise(refitted, (128, 128)), rasterise(other, (128, 128)).T) > 0.998
    volume = us.lv_volume(heart.mask, spacing=(0.4, 0.6))
    assert us.lv_volume(heart.mask.T, spacing=(0.6, 0.4)) == pytest.approx(volume, rel=0.005)


@pytest.mark.parametrize(("plain", "steps"), [(us.segment, segment_steps), (us.track, track_steps)])
def test_a_function_and_its_generator_take_the_same_arguments(plain, steps):
    assert inspect.signature(plain).parameters == inspect.signature(steps).parameters
