"""`analyse_vessel`, and `segment` in a vessel, on phantoms whose diameters are known."""

import json
import pickle
import tracemalloc

import numpy as np
import pytest
from scipy import ndimage

import napari_usseg as us
from napari_usseg.base.steps import finish
from napari_usseg.base.types import PixelAspect
from napari_usseg.image.frame import Frame
from napari_usseg.speckle import phantoms
from napari_usseg.speckle.phantoms import ArteryCine
from napari_usseg.workflow.vessel.analysis import analyse_vessel_steps
from napari_usseg.workflow.vessel.finding import longitudinal_lumen
from napari_usseg.workflow.vessel.transverse import transverse_wall

VIEWS = "longitudinal", "transverse"


def filmed(count=40, **settings):
    cine = ArteryCine(count, **{"size": (128, 192), "frame_time": 0.1} | settings)
    return cine, np.array(list(cine))


def assert_close(found, true, mean=0.3, largest=0.7):
    assert np.abs(found - true).mean() < mean
    assert np.abs(found - true).max() < largest


@pytest.mark.parametrize(
    "settings",
    [
        {"tilt": 0},
        {"tilt": -35},
        {"tilt": 90, "size": (192, 128)},
        {"lumen": 16},
        {"wall": 2, "blur": 0.6, "drift": 20},
        {"colour": True},
        {"view": "transverse"},
        {"view": "transverse", "colour": True},
    ],
    ids=str,
)
def test_one_click_gives_the_diameter_of_every_frame(settings):
    cine, frames = filmed(**settings)
    vessel = us.analyse_vessel(frames, cine.centre() + 4)
    assert (vessel.view, vessel.unit) == (cine.view, "px")
    assert_close(vessel.diameter, cine.diameter)


def test_the_walls_lie_on_the_interfaces_near_wall_first():
    cine, frames = filmed(tilt=0, drift=0)
    walls = us.analyse_vessel(frames, cine.centre()).walls
    near, far = walls[-1]
    assert (near.kind, far.kind, len(walls)) == ("curve", "curve", 40)
    for wall, way in ((near, -1), (far, 1)):
        assert np.abs(wall.contour[:, 0] - 63.5 - way * cine.diameter[-1] / 2).mean() < 0.3
    length = np.ptp(near.contour[:, 1])
    assert length > 150
    assert walls.lumen(-1).area() == pytest.approx(length * cine.diameter[-1], rel=0.02)


def test_dilation_and_beats_of_a_recording_that_is_never_in_memory():
    cine = ArteryCine(600, (96, 192), dilation=0.06, release=15, time_to_peak=25, frame_time=0.1)
    us.analyse_vessel([cine[0]], cine.centre())  # compiles and imports
    tracemalloc.start()
    vessel = us.analyse_vessel(cine, cine.centre(), 0.1, cine.frame_time, baseline=15)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < np.prod(cine.shape) / 2
    assert vessel.summary["fmd_pct"] == pytest.approx(6, abs=0.5)
    assert vessel.summary["baseline_diameter_mm"] == pytest.approx(4, abs=0.03)
    assert vessel.summary["distension_pct"] == pytest.approx(4, abs=0.5)
    assert len(vessel.beats) == 60
    assert json.loads(json.dumps(vessel.to_dict(), allow_nan=False))["summary"] == vessel.summary
    assert pickle.loads(pickle.dumps(vessel)).walls[7] == vessel.walls[7]


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("fault", ["blank", "frozen", "tissue", "nan"])
def test_frames_without_the_vessel_are_lost_and_it_is_found_again(view, fault):
    cine, frames = filmed(view=view)
    frames = frames.astype(np.float32)
    tissue = ArteryCine(10, cine.size, "transverse", drift=2000, frame_time=0.01, seed=1)
    frames[15:25] = {"blank": 0, "frozen": frames[14], "tissue": list(tissue), "nan": np.nan}[fault]
    frames[25:] = np.roll(frames[25:], 10, axis=1)
    vessel = us.analyse_vessel(frames, cine.centre())
    assert set(np.flatnonzero(vessel.lost)) - {14} == set(range(15, 25))  # 14 starts the freeze
    assert vessel.walls[20] == ()
    assert vessel.walls.lumen(20) is vessel.frames[20]["diameter_px"] is None
    assert_close(vessel.diameter[25:], cine.diameter[25:])


@pytest.mark.parametrize("view", VIEWS)
def test_a_jump_of_the_probe_and_a_change_of_gain_do_not_change_the_diameter(view):
    cine, frames = filmed(view=view)
    frames[20:] = np.roll(frames[20:], 24, axis=1) // 2
    vessel = us.analyse_vessel(frames, cine.centre())
    assert vessel.lost.sum() <= 3
    assert_close(vessel.diameter[~vessel.lost], cine.diameter[~vessel.lost])


def test_blank_first_frames_and_a_click_on_a_later_frame():
    cine, frames = filmed(drift=25)
    frames[:4] = 0
    for frame in (0, 30):
        vessel = us.analyse_vessel(frames, cine.centre(frame), frame=frame)
        assert vessel.lost[:4].all()
        assert_close(vessel.diameter[4:], cine.diameter[4:])


@pytest.mark.parametrize("view", VIEWS)
def test_oblong_pixels_and_any_grey_scale(view):
    cine, frames = filmed(view=view, tilt=25)
    narrow = (frames[..., ::2] / 2 + frames[..., 1::2] / 2) * 1e-7 + 3
    click = cine.centre() / (1, 2)
    for spacing, unit, size in (((0.1, 0.2), "mm", 0.1), (PixelAspect((1, 2)), "px", 1)):
        vessel = us.analyse_vessel(narrow, click, spacing)
        assert vessel.unit == unit
        assert_close(vessel.diameter / size / 2, cine.diameter / 2)  # in the pixels' longer side


@pytest.mark.parametrize("view", VIEWS)
def test_edited_walls_come_back_unchanged_and_the_other_frames_follow(view):
    cine, frames = filmed(view=view, tilt=0, drift=2)
    found = us.analyse_vessel(frames, cine.centre())

    def widened(frame):
        if view == "longitudinal":
            near, far = found.walls[frame]
            return far.transformed(offset=(2, 0)), us.Outline.curve(near.contour[::-1])
        scale = 1 + 2 / found.diameter[frame]
        return (found.walls[frame][0].transformed(scale, (1 - scale) * cine.centre(frame)),)

    for indices in ([20], [8, 30]):
        keyframes = {frame: widened(frame) for frame in indices}
        steps = []
        edited = finish(analyse_vessel_steps(frames, keyframes=keyframes), steps.append)
        assert all(edited.walls[frame] == walls for frame, walls in keyframes.items())
        assert_close(edited.diameter, found.diameter + 2)
        fractions = [step.fraction for step in steps]
        assert fractions == sorted(fractions)
        assert fractions[-1] == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("scene", ["speckle", "black", "beside"])
def test_no_vessel_gives_the_reason_and_no_number(scene):
    frames = {
        "speckle": np.random.default_rng(0).rayleigh(40, (3, 128, 192)),
        "black": np.zeros((3, 128, 192)),
        "beside": filmed(3)[1],
    }[scene]
    vessel = us.analyse_vessel(frames, (15, 96), frame_time=0.1, baseline=1)
    assert vessel.lost.all()
    assert (vessel.view, vessel.beats, vessel.walls[:]) == (None, [], [()] * 3)
    assert vessel.summary["mean_diameter_px"] is None
    assert "no vessel at (15, 96)" in vessel.summary["problem"]


LINE = np.array([[40.0, 20], [40, 150]])
RING = us.Outline.region([[40, 60], [80, 60], [80, 100], [40, 100]])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "Give a point"),
        ({"point": (500, 5)}, "outside"),
        ({"point": (64, 96), "frame_time": [0, 1]}, "frame times"),
        ({"keyframes": [LINE]}, "map frame numbers"),
        ({"keyframes": {9: RING}}, "keyframe"),
        ({"keyframes": {0: ()}}, "two curves"),
        ({"keyframes": {0: us.Outline.curve(LINE)}}, "two curves"),
        ({"keyframes": {0: (LINE, LINE + 1)}}, "apart"),
        ({"keyframes": {0: (LINE, [[20, 20], [60, 150]])}}, "cross"),
        ({"keyframes": {0: (LINE, [[80, 160], [80, 190]])}}, "face"),
        ({"keyframes": {0: (LINE, LINE + 30), 1: RING}}, "all show"),
    ],
)
def test_bad_input_names_its_cause(arguments, message):
    with pytest.raises(us.InputError, match=message):
        us.analyse_vessel(filmed(3)[1], **arguments)


@pytest.mark.parametrize("seed", range(4))
def test_compact_structures_are_not_taken_for_a_long_vessel(seed):
    heart, ring = phantoms.ventricle(seed=seed), ArteryCine(view="transverse", seed=seed)
    for image, click in (
        (heart.image, heart.contour.mean(axis=0)),
        (phantoms.three_lobes(seed=seed)[0], np.array([128.0, 128])),
        (ring[0], ring.centre()),
    ):
        assert longitudinal_lumen(Frame(image), click) is None


@pytest.mark.parametrize("tilt", [0, 20, 70])
def test_segment_stays_in_a_lumen_whose_thin_wall_has_another_dark_region_behind_it(tilt):
    across = (np.indices((200, 240)).T - (100, 120)) @ (
        np.cos(np.radians(tilt)),
        np.sin(np.radians(tilt)),
    )
    echo = np.select(
        [across.T < -60, across.T < -23, across.T < -20, across.T < 20], [50, 5, 90, 5], 60
    )
    image = ndimage.gaussian_filter(np.random.default_rng(0).rayleigh(echo), 0.7)
    found = us.segment(image, (105, 120))
    assert found.method == "vessel"
    assert us.dice(found.mask, np.abs(across.T) < 20) > 0.93
    assert not found.mask[across.T < -23].any()
    assert us.segment(image, (105, 120), method="snake").method == "snake"
    pinned = us.segment(image, (105, 120), pins=[found.contour[8] + 3])
    assert (pinned.contour == found.contour[8] + 3).all(axis=1).any()


def test_frames_in_which_colour_spills_over_the_whole_wall_are_lost():
    cine, frames = filmed(view="transverse", colour=True)
    flow = ndimage.binary_dilation(frames[..., 0] != frames[..., 1], np.ones((1, 5, 5)))
    frames[flow] = 230, 40, 20
    vessel = us.analyse_vessel(frames, cine.centre())
    assert vessel.lost.tolist() == flow.any(axis=(1, 2)).tolist()


@pytest.mark.parametrize(
    ("size", "lumen"), [((200, 200), 120), ((480, 640), 11), ((700, 1200), 20)]
)
def test_a_lumen_that_fills_the_image_or_is_tiny_in_it(size, lumen):
    cine, frames = filmed(4, size=size, lumen=lumen, tilt=4, frame_time=1.7)
    vessel = us.analyse_vessel(frames, cine.centre())
    assert vessel.view == "longitudinal"
    assert_close(vessel.diameter, cine.diameter)


def test_a_piece_of_a_long_lumen_is_no_transverse_vessel():
    cine = ArteryCine(size=(700, 1200), lumen=20)
    assert transverse_wall(Frame(cine[0]), cine.centre()) is None


def test_a_gap_between_lines_of_text_is_no_vessel():
    cine, frames = filmed(12)
    margin = np.zeros((12, 100, frames.shape[2]), frames.dtype)
    letters = np.random.default_rng(0).random((8, frames.shape[2])) > 0.3
    margin[:, 30:38] = margin[:, 62:70] = letters * np.quantile(frames, 0.99)
    screen = np.concatenate([frames, margin], axis=1)
    vessel = us.analyse_vessel(screen, (frames.shape[1] + 50, 96))
    assert vessel.lost.all() and "no vessel" in vessel.summary["problem"]
    assert_close(us.analyse_vessel(screen, cine.centre()).diameter, cine.diameter)


@pytest.mark.parametrize(("inside", "is_vessel"), [(60, False), (30, True)])
def test_a_layer_as_grey_as_the_tissue_round_it_is_no_vessel(inside, is_vessel):
    levels = np.full((200, 1), 70.0)
    levels[76:124], levels[80:120] = 200, inside
    image = levels + np.random.default_rng(0).normal(0, 4, (200, 300))
    image[:10] = 0
    diameter = us.analyse_vessel([image], (100, 150)).diameter[0]
    assert diameter == pytest.approx(40, abs=1) if is_vessel else np.isnan(diameter)


GREY_MAPS = {
    "gamma 0.4": lambda levels: levels**0.4,
    "gamma 2": lambda levels: levels**2,
    "gamma 3": lambda levels: levels**3,
    "saturated": lambda levels: np.minimum(2.5 * levels, 1),
    "s-curve": lambda levels: 1 / (1 + np.exp(4 - 10 * levels)),
}


def artery_under_a_vein():
    """A 56-pixel lumen, whose soft, faint near wall has another dark band behind it."""
    rows = np.arange(300.0)[:, None] - 0.1 * np.arange(400)
    depths = 30, 44, 92, 104, 160, 168, 178
    echo = np.array([0.25, 0.8, 0.01, 0.3, 0.01, 0.5, 0.9, 0.25])[np.digitize(rows, depths)]
    grain = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=rows.shape), (1, 3))
    return (ndimage.gaussian_filter(echo, 2.2) * (1 + 1.2 * grain)).clip(0, 1)


@pytest.mark.parametrize("name", GREY_MAPS)
def test_the_grey_map_neither_hides_a_faint_wall_nor_moves_a_soft_one(name):
    levels = artery_under_a_vein()
    plain, mapped = (np.uint8(255 * each + 0.5) for each in (levels, GREY_MAPS[name](levels)))
    expected = us.analyse_vessel([plain], (152, 200)).diameter[0]
    assert expected == pytest.approx(56, abs=1.5)
    for click in ((140, 60), (152, 200), (180, 340)):
        assert us.analyse_vessel([mapped], click).diameter[0] == pytest.approx(expected, rel=0.07)
    assert us.segment(mapped, (152, 200)).mask[:, 200].sum() == pytest.approx(56, abs=3)


@pytest.mark.parametrize("view", VIEWS)
def test_an_inverted_scan_gives_the_reason_and_not_the_size_of_its_colour_flow(view):
    cine, frames = filmed(12, view=view, colour=True)
    is_grey = frames[..., :1] == frames[..., 1:2]
    vessel = us.analyse_vessel(np.where(is_grey, 255 - frames, frames), cine.centre())
    assert vessel.lost.all() and "inverted" in vessel.summary["problem"]


def test_a_click_between_the_lines_of_a_doppler_gate_measures_the_vessel():
    cine, frames = filmed(4, size=(300, 400), lumen=60, tilt=0, drift=0)
    frames[:, 90:210, [192, 193, 206, 207]] = 200
    assert_close(us.analyse_vessel(frames, (150, 200)).diameter, cine.diameter, 0.5)


@pytest.mark.parametrize("side", [1, -1])
def test_a_click_beside_a_line_at_the_scans_edge_finds_the_vessel_and_not_the_gap(side):
    cine, frames = filmed(2, size=(300, 400), lumen=56, tilt=0, drift=0)
    frames[:, 60:240, [378, 379, 393, 394]] = 200
    frames = np.pad(frames, ((0, 0), (0, 0), (0, 100)))[:, :, ::side]
    click = 150, 386 if side == 1 else 113
    assert_close(us.analyse_vessel(frames, click).diameter, cine.diameter, 1)
    rows = np.argwhere(us.segment(frames[0], click).mask)[:, 0]
    assert np.abs(rows - 150).max() < 32
