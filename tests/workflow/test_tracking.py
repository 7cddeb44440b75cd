import tracemalloc
from types import SimpleNamespace

import dask.array as da
import numpy as np
import pytest
from pydicom.data import get_testdata_file

import napari_usseg as us
from napari_usseg.base.steps import finish
from napari_usseg.geometry.contours import first_crossing, nearest_on, normals, signed_area
from napari_usseg.geometry.masks import rasterise
from napari_usseg.speckle import phantoms
from napari_usseg.workflow.tracking import METHODS, keyframe_check, track_steps
from napari_usseg.workflow.tracking.wall import Match, Wall

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(scope="module")
def heart():
    return phantoms.beating_ventricle(frames=20, size=160)


@pytest.fixture(scope="module")
def plain(heart):
    return us.track(heart.image, heart.mask[0])


class Lazy:
    """Frames made on request, with a record of the requests."""

    def __init__(self, count, make):
        self.count, self.make, self.reads = count, make, []

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        self.reads.append(index)
        return self.make(index)


def overlaps(masks, truth):
    return np.array([us.dice(found, true) for found, true in zip(masks, truth, strict=True)])


def bulged(contour, pixels):
    bump = np.exp(-(((np.arange(len(contour)) - 15) / 4) ** 2))
    return contour + pixels * bump[:, None] * normals(contour)


@pytest.mark.parametrize("start", [0, 8, -1])
def test_follows_a_beat_both_ways_from_any_frame(heart, start):
    tracked = us.track(heart.image, heart.mask[start], start, heart.spacing)
    assert tracked.masks.dtype == bool
    assert overlaps(tracked.masks, heart.mask).min() > 0.97
    assert not tracked.lost.any()
    assert tracked.keyframes == (start % 20,)
    assert {len(contour) for contour in tracked.contours} == {48}
    for index, contour in enumerate(tracked.contours):
        np.testing.assert_array_equal(tracked.mask(index), tracked.masks[index])
        if index != start % 20:
            np.testing.assert_array_equal(rasterise(contour, (160, 160)), tracked.masks[index])


def test_vertices_follow_their_own_piece_of_wall(heart):
    contours = np.array(us.track(heart.image, heart.contour[0]).contours)
    assert np.linalg.norm(heart.contour[8] - heart.contour[0], axis=-1).mean() > 6
    assert np.linalg.norm(contours - heart.contour, axis=-1).mean(axis=1).max() < 1.2


def test_does_not_drift_over_ten_beats():
    cine = phantoms.beating_ventricle(frames=201, size=128, beats=10.05, seed=2)
    tracked = us.track(cine.image, cine.mask[0])
    assert tracked.masks[-1].sum() == pytest.approx(cine.mask[-1].sum(), rel=0.02)
    assert overlaps(tracked.masks, cine.mask).min() > 0.96


def test_stands_still_on_a_frozen_cine(heart):
    tracked = us.track([heart.image[0]] * 60, heart.contour[0])
    assert np.abs(tracked.contours[-1] - heart.contour[0]).max() < 0.5


def test_bridges_a_shadowed_wall():
    cine = phantoms.beating_ventricle(frames=20, size=160, missing_wall=True)
    assert overlaps(us.track(cine.image, cine.mask[0]).masks, cine.mask).min() > 0.96


def test_measures_a_vessel_that_runs_off_the_image():
    cine = phantoms.pulsing_vessel(frames=20, dilation=0.1)
    tracked = us.track(cine.image, cine.mask[0])
    areas = tracked.masks.sum(axis=(1, 2))
    assert areas.max() / areas[0] == pytest.approx(1.1, abs=0.015)
    assert tracked.masks[:, :, [0, -1]].sum(axis=1).min() > 40


def test_the_multiscale_snake_survives_steps_that_the_naive_one_does_not():
    image, mask = phantoms.three_lobes(160)
    frames, truth = ([np.roll(each, 14 * t, axis=1) for t in (-1, 0, 1)] for each in (image, mask))
    free = us.SnakeOptions(hold=0)
    multiscale, naive = (
        us.dice(us.track(frames, truth[0], method=method, snake=free).masks[-1], truth[-1])
        for method in ("multiscale", "naive")
    )
    assert multiscale > 0.95
    assert multiscale > naive


@pytest.mark.parametrize("method", METHODS)
def test_keyframes_come_back_exactly(heart, method):
    ragged = heart.mask[4].copy()
    ragged[70:73, 78:81] = False
    ragged[2, 2] = True
    drawn = heart.contour[9, ::5]
    tracked = us.track(
        heart.image[:12], heart.mask[6], 6, keyframes={4: ragged, 9: drawn}, method=method
    )
    np.testing.assert_array_equal(tracked.masks[6], heart.mask[6])
    np.testing.assert_array_equal(tracked.masks[4], ragged)
    np.testing.assert_array_equal(tracked.contours[9], drawn)
    assert tracked.confidence[[4, 6, 9]].tolist() == [1, 1, 1]
    assert overlaps(tracked.masks, heart.mask[:12]).min() > 0.8


def test_neighbours_follow_a_correction_less_the_further_they_are(heart):
    corrected = bulged(heart.contour[10], 6)
    tracked = us.track(heart.image, heart.contour[0], keyframes={10: corrected})
    bulge = np.linalg.norm(np.array(tracked.contours)[:, 15] - heart.contour[:, 15], axis=1)
    np.testing.assert_allclose(bulge[:11], np.linspace(0, 6, 11), atol=1.3)
    assert bulge[11:].min() > 4.5


def test_pins_stay_and_their_neighbours_follow(heart):
    pins = {index: bulged(heart.contour[index], 6)[[15]] for index in (0, 10)}
    tracked = us.track(heart.image, heart.mask[0], pins=pins | {3: []})
    for index, pin in pins.items():
        assert (tracked.contours[index] == pin).all(axis=1).any()
    assert tracked.masks[0].sum() > heart.mask[0].sum()
    for index in (1, 9, 11):
        assert nearest_on(tracked.contours[index], bulged(heart.contour[index], 6)[[15]])[0] < 2.5


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("fault", ["blank", "nan", "noise"])
def test_says_where_the_wall_is_lost_and_finds_it_again(heart, fault, method):
    frames = heart.image[:12].astype(float)
    noise = np.random.default_rng(0).rayleigh(50, frames[7:9].shape)
    frames[7:9] = {"blank": 0, "nan": np.nan, "noise": noise}[fault]
    tracked = us.track(frames, heart.mask[0], method=method)
    assert np.flatnonzero(tracked.lost).tolist() == [7, 8]
    assert overlaps(tracked.masks, heart.mask[:12]).min() > (0.95 if method == "auto" else 0.7)


def test_a_jump_is_flagged_and_followed(heart):
    frames, truth = heart.image.copy(), heart.mask.copy()
    for each in (frames, truth):
        each[10:] = np.roll(each[10:], (6, -17), axis=(1, 2))
    tracked = us.track(frames, truth[0])
    assert np.flatnonzero(tracked.lost).tolist() == [10]
    assert overlaps(tracked.masks, truth).min() > 0.95


def test_a_keyframe_mends_the_frames_after_a_change_of_view(heart):
    frames, truth = heart.image.copy(), heart.mask.copy()
    for each in (frames, truth):
        each[10:] = each[10:].transpose(0, 2, 1).copy()
    assert us.track(frames, truth[0]).lost[10:].all()
    mended = us.track(frames, truth[0], keyframes={15: truth[15]})
    assert not mended.lost.any()
    assert overlaps(mended.masks, truth).min() > 0.9


def test_each_frame_is_yielded_once_as_it_ends_up(heart):
    steps = []
    keyframes = {2: heart.mask[2], 13: heart.mask[13], 14: heart.mask[14]}
    tracked = finish(track_steps(heart.image, heart.mask[7], 7, keyframes=keyframes), steps.append)
    shown = [step for step in steps if step.contour is not None]
    assert sorted(step.frame for step in shown) == list(range(20))
    for step in shown:
        np.testing.assert_array_equal(step.contour, tracked.contours[step.frame])
    assert [step.fraction for step in steps] == [(n + 1) / len(steps) for n in range(len(steps))]


def test_frames_are_read_only_as_they_are_needed(heart):
    frames = Lazy(10**6, lambda index: heart.image[index % 20])
    steps = track_steps(frames, heart.mask[0])
    assert [next(steps).frame for _ in range(5)] == [0, 1, 2, 3, 4]
    assert frames.reads == list(range(7))


def test_memory_follows_the_object(heart):
    us.track(heart.image[:3], heart.contour[0]).mask(1)  # load the kernels first
    canvas = np.ones((2048, 2048), dtype=np.uint8)

    def make(index):
        canvas[900:1060, 900:1060] = heart.image[index % 20]
        return canvas

    tracemalloc.start()
    tracked = us.track(Lazy(70, make), heart.contour[0] + 900)
    last = tracked.masks[-1, 900:1060, 900:1060]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < canvas.nbytes
    assert tracked.masks.shape == (70, 2048, 2048)
    assert us.dice(last, heart.mask[9]) > 0.96


@pytest.mark.parametrize(
    "convert",
    [
        lambda image: da.from_array(image, chunks=(1, -1, -1)),
        lambda image: np.repeat(image[..., None], 3, axis=-1),
        lambda image: np.asfortranarray(image * np.uint16(257)),
        lambda image: image * 1e-12,
        lambda image: list(image),
    ],
)
def test_storage_does_not_matter(heart, plain, convert):
    tracked = us.track(convert(heart.image), heart.mask[0])
    np.testing.assert_allclose(tracked.contours, plain.contours, atol=0.05)


def test_transposing_the_cine_transposes_the_result(heart, plain):
    tracked = us.track(heart.image.transpose(0, 2, 1), heart.mask[0].T)
    assert overlaps(tracked.masks.transpose(0, 2, 1), plain.masks).min() > 0.995


def test_pixels_that_are_not_square():
    cine = phantoms.beating_ventricle(frames=20, size=256)
    frames, truth = cine.image[:, :, ::2], cine.mask[:, :, ::2]
    assert overlaps(us.track(frames, truth[0], spacing=(0.5, 1)).masks, truth).min() > 0.97


@pytest.mark.parametrize("hide", ["valid", "masked"])
def test_what_is_no_evidence_does_not_hold_the_outline(heart, hide):
    text = np.zeros((160, 160), dtype=bool)
    text[85:125:3] = True
    frames = np.where(text, 255, heart.image)
    if hide == "valid":
        tracked = us.track(frames, heart.mask[0], valid=~text)
    else:
        tracked = us.track([np.ma.array(each, mask=text) for each in frames], heart.mask[0])
    assert overlaps(tracked.masks, heart.mask).min() > 0.96


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("seed", range(12))
def test_odd_input_gives_simple_outlines(seed, method):
    rng = np.random.default_rng(seed)
    shape = (rng.choice([1, 2, 7]), *rng.choice([1, 2, 5, 40], size=2))
    frames = rng.choice([0, 1, 255]) * rng.random(shape)
    frames[rng.random(shape) < 0.1] = rng.choice([np.nan, np.inf, 0])
    masks = rng.random((2, *shape[1:])) < rng.choice([0.1, 0.6, 1])
    masks[:, 0, 0] = True
    tracked = us.track(frames, masks[0], keyframes={-1: masks[1]}, method=method)
    assert tracked.masks.shape == shape
    assert ((tracked.confidence >= 0) & (tracked.confidence <= 1)).all()
    for contour in tracked.contours:
        assert signed_area(contour) > 0
        assert first_crossing(contour) is None


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"frames": np.zeros((160, 160))}, "frames must be"),
        ({"frames": iter([])}, "sequence of images"),
        ({"frames": []}, "no frames"),
        ({"frames": [np.ones((160, 160)), np.ones((9, 9))]}, "Frame 1 has shape"),
        ({"mask": np.zeros((160, 160))}, "mask is empty"),
        ({"mask": np.ones((9, 9))}, "mask has shape"),
        ({"frame": 20}, "from 0 to 19"),
        ({"frame": 1.5}, "whole number"),
        ({"keyframes": {3: [(0, 0), (9, 9), (0, 9), (9, 0)]}}, "frame 3.*crosses itself"),
        ({"keyframes": [1]}, "mapping"),
        ({"pins": {19: [], -1: []}}, "twice"),
        ({"pins": {2: [(np.nan, 1)]}}, "NaN"),
        ({"method": "flow"}, "method"),
        ({"prior": "ventricle.usprior"}, "load_prior"),
    ],
)
def test_bad_input_names_its_cause(heart, change, cause):
    with pytest.raises(us.InputError, match=cause):
        us.track(**{"frames": heart.image, "mask": heart.mask[0]} | change)


@pytest.fixture(scope="module")
def prior():
    cines = [phantoms.beating_ventricle(frames=5, size=160, seed=seed) for seed in range(1, 9)]
    masks, images = np.vstack([c.mask[:3] for c in cines]), np.vstack([c.image[:3] for c in cines])
    return us.train_prior(masks, images, effort=0.4)


def test_a_prior_mends_what_the_motion_misses(heart, prior, monkeypatch):
    monkeypatch.setattr(Wall, "match", lambda self, source, outline, target, guess: Match(guess, 1))
    frames = np.repeat(heart.image[:9], 3, axis=0)
    alone, guided = (us.track(frames, heart.mask[0], prior=each) for each in (None, prior))
    assert us.dice(alone.masks[-1], heart.mask[8]) < 0.8
    assert us.dice(guided.masks[-1], heart.mask[8]) > 0.83


def test_a_prior_does_not_undo_a_correction(heart, prior):
    drawn = bulged(heart.contour[0], 5)
    tracked = us.track([heart.image[0]] * 20, drawn, prior=prior)
    assert np.abs(tracked.contours[-1] - drawn).max() < 1


@pytest.mark.parametrize("method", METHODS)
def test_every_method_takes_any_prior(heart, prior, method):
    for each in (prior, us.ventricle_prior()):
        tracked = us.track(heart.image[:5], heart.mask[0], prior=each, method=method)
        assert overlaps(tracked.masks, heart.mask[:5]).min() > 0.9


def test_it_does_not_matter_which_keyframe_is_the_start(heart):
    keys = {2: heart.mask[2], 9: bulged(heart.contour[9], 5), 16: heart.contour[16, ::2]}
    pins = {index: bulged(heart.contour[index], 4)[[15]] for index in (0, 5, 12)}
    first, *others = (
        us.track(heart.image, keys[start], start, keyframes=keys, pins=pins) for start in keys
    )
    for other in others:
        assert other.outlines == first.outlines
        np.testing.assert_array_equal(other.points, first.points)
        np.testing.assert_array_equal(other.confidence, first.confidence)


@pytest.mark.parametrize("noise", [0, 0.5])
@pytest.mark.parametrize("start", [0, 5])
def test_the_frames_of_a_freeze_are_lost(heart, noise, start):
    frames = heart.image[np.minimum(np.arange(16), 7)]
    frames = frames + np.random.default_rng(0).normal(0, noise, frames.shape) * (frames > 0)
    frames[:, -4:, :16] = 255 * np.eye(16)[:, None]  # the ECG trace runs on
    tracked = us.track(frames, heart.mask[start], start)
    assert np.flatnonzero(tracked.lost).tolist() == list(range(8, 16))


@pytest.mark.parametrize("repeats", [(1, 1, 1, 2), (2,), (2, 3), (4,)])
def test_frames_repeated_by_a_change_of_frame_rate_are_not_lost(heart, repeats):
    frames = np.repeat(heart.image[:8], np.resize(repeats, 8), axis=0)
    assert not us.track(frames, heart.mask[0]).lost.any()


@pytest.mark.parametrize("keys", [(), (11,)])
def test_a_repeated_picture_repeats_its_outline(heart, keys):
    order = [0, 1, 2, 3, 3, 3, 3, 4, 5, 5, 6, 7]
    keyframes = {index: heart.mask[order[index]] for index in keys}
    points = us.track(heart.image[order], heart.mask[0], keyframes=keyframes).points
    assert (np.diff(points, axis=0).any(axis=(1, 2)) == (np.diff(order) > 0)).all()


@pytest.mark.parametrize(
    ("drawn", "wrong_in", "lost"),
    [("too long", [3], 19), ("too long", [], 0), ("right", [7, 8, 9, 12], 0)],
    ids=["the prior's mistake", "the user's choice", "mistakes elsewhere"],
)
def test_a_keyframe_that_its_own_prior_contradicts(
    heart, prior, monkeypatch, drawn, wrong_in, lost
):
    too_long = heart.mask | np.roll(heart.mask, 45, axis=1)

    def segment(image, *_, **__):
        index = (heart.image == image).all(axis=(1, 2)).argmax()
        mask = (too_long if index in wrong_in else heart.mask)[index]
        return SimpleNamespace(mask=mask, confidence=0.9)

    monkeypatch.setattr(keyframe_check, "segment", segment)
    start = (too_long if drawn == "too long" else heart.mask)[3]
    assert us.track(heart.image, start, 3, prior=prior).lost.sum() == lost


def test_areas_tracked_through_a_real_breath_stay_near_those_of_the_heart_model():
    frames = list(us.read(get_testdata_file("color3d_jpeg_baseline.dcm")).data)
    cavity = np.asarray(us.analyse_heart(frames).labels) == 1
    areas = [us.track(frames, cavity[k], k).masks.sum(axis=(1, 2)) for k in range(0, 120, 20)]
    assert np.abs(areas / cavity.sum(axis=(1, 2)) - 1).mean() < 0.055
