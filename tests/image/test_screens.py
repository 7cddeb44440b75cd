"""The sector on generated screens, with marks, in panes and through cines."""

import io
from dataclasses import dataclass

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont
from pydicom.data import get_testdata_file
from scipy.ndimage import gaussian_filter

import napari_usseg as us
from napari_usseg.geometry.contours import ellipse_in
from napari_usseg.geometry.masks import dice, rasterise
from napari_usseg.geometry.window import Window
from napari_usseg.image.frame import Frame
from napari_usseg.image.sector import find_layout, find_sector
from napari_usseg.io.scan import Scan, ScreenRegion
from napari_usseg.speckle.phantoms import beating_ventricle
from napari_usseg.workflow.tracking.cine import Cine, cine_sector

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


PROBES = ("fan", "convex", "linear")


@dataclass
class Generated:
    image: np.ndarray
    scan: np.ndarray
    echoes: np.ndarray
    cavity: np.ndarray
    click: tuple[float, float]


def screen(seed, probe, surround, gain, jpeg=False, moment=0):
    """`gain` 1 fills the scan with speckle, and 0 leaves only three bright layers.

    Screens that differ only in `moment` are frames of one cine.
    """
    random = np.random.default_rng(seed)
    height = int(random.integers(300, 620))
    shape = height, int(height * random.uniform(1.25, 1.5))
    down, across = np.indices(shape) / height
    across -= shape[1] / height / 2
    if probe == "linear":
        depth = (down - 0.16) / 0.66
        scan = np.abs(across) < random.uniform(0.25, 0.4)
    else:
        radius, angle = (0.0, 0.62) if probe == "fan" else (0.25, 0.48)
        depth = (np.hypot(down - 0.16 + radius, across) - radius) / 0.66
        scan = np.abs(np.arctan2(across, down - 0.16 + radius)) < angle
    scan &= (depth > 0) & (depth < 1)
    layers = (depth < 0.15) | (np.abs(depth - 0.36) < 0.04) | (depth > 0.8)
    cavity = np.hypot((depth - 0.6) / 0.17, across / 0.13) < 1
    noise = np.random.default_rng([seed, moment]).normal(size=(2, *shape))
    speckle = np.hypot(*gaussian_filter(noise, (0, 0.6, 1.2)))
    speckle *= np.where(layers, 110, 70) / speckle.mean()
    levels = (speckle * max(gain, 1) - ~layers * 250 * max(1 - gain, 0)).clip(0, 255) * ~cavity
    picture = Image.fromarray(np.where(scan, levels, surround).astype(np.uint8))
    _decorate(picture, random, 0 if surround > 127 else 255, moment)
    if jpeg:
        picture.save(file := io.BytesIO(), "JPEG", quality=int(random.integers(70, 95)))
        picture = Image.open(file)
    click = 0.556 * height, shape[1] / 2
    return Generated(np.asarray(picture), scan, scan & (levels > 10), cavity, click)


def _decorate(picture, random, ink, moment):
    pen, (width, height) = ImageDraw.Draw(picture), picture.size
    font = ImageFont.load_default(height // 36)
    if random.random() < 0.5:
        pen.rectangle((0, 0, width, 0.08 * height), int(random.integers(40, 200)))
    pen.text((0.1 * width, 0.02 * height), "ROE, Jane  1961-03-04  General Hospital", ink, font)
    pen.text((4, 0.15 * height), "2D\nGain 54\nDR 60\n28 Hz", ink, font)
    if random.random() < 0.5:
        box = np.multiply((0.05, 0.01, 0.5, 0.09), (width, height) * 2)
        pen.rectangle(box.tolist(), int(random.integers(20, 255)))
    for row in range(height // 3):
        ends = 0.95 * width, row + height // 5, 0.98 * width, row + height // 5
        pen.line(ends, 255 - 765 * row // height)
    cols = np.arange(0.1 * width, 0.9 * width)
    beat = np.sin(cols / 25 + moment) ** 15
    pen.line(np.c_[cols, height * (0.93 - 0.04 * beat)].ravel().tolist(), abs(ink - 40), 2)


def speckle(shape, scale=60, seed=0):
    return np.random.default_rng(seed).rayleigh(scale, shape).clip(1, 255).astype(np.uint8)


def assert_is_scan(sector, scan):
    found = rasterise(sector, scan.shape)
    assert found[scan].mean() > 0.9
    assert np.count_nonzero(found & ~scan) < 0.2 * scan.sum()


@pytest.mark.parametrize("probe", PROBES)
@pytest.mark.parametrize("surround", [0, 16, 110, 255])
@pytest.mark.parametrize("gain", [0, 0.5, 0.75, 1, 1.6])
def test_the_scan_is_found_at_any_gain_on_any_surround(probe, surround, gain):
    seed = 1000 + PROBES.index(probe) + surround + int(100 * gain)
    made = screen(seed, probe, surround, gain, jpeg=seed % 2)
    assert_is_scan(find_sector(made.image), made.scan)


@pytest.mark.parametrize("probe", PROBES)
@pytest.mark.parametrize("surround", [0, 110, 255])
def test_a_click_takes_the_cavity_and_not_the_pane(probe, surround):
    made = screen(7, probe, surround, 1)
    assert dice(us.segment(made.image, made.click).mask, made.cavity) > 0.9


def test_a_black_screen_on_a_white_page_has_its_own_sector():
    made = screen(3, "fan", 0, 1)
    page = np.pad(made.image, 40, constant_values=255)
    assert_is_scan(find_sector(page), np.pad(made.scan, 40))


@pytest.mark.parametrize("skin", [20, 40, 90])
def test_tissue_above_a_black_lumen_is_kept(skin):
    image = np.zeros((480, 640), np.uint8)
    image[60:420, 120:520] = speckle((360, 400))
    image[60 + skin : 130 + skin] = 0
    assert rasterise(find_sector(image), image.shape)[68:412, 128:512].all()


@pytest.mark.parametrize("paint", [12, 90, 255])
@pytest.mark.parametrize("size", [(24, 300), (60, 200), (130, 150)])
def test_a_redaction_box_does_not_displace_a_thin_scan(paint, size):
    radius = np.hypot(*np.ogrid[-280:200, -400:240])
    image = speckle(radius.shape, 80) * (np.abs(radius - 85) < 5)
    image[20 : 20 + size[0], 30 : 30 + size[1]] = paint
    for prompt in ({"point": (280, 400)}, {"box": (200, 320, 360, 480)}):
        assert dice(us.segment(image, **prompt).mask, radius < 85) > 0.92  # either edge of the ring


@pytest.fixture
def apart():
    """A large block of echoes and, far from it, a thin ring round (240, 500)."""
    radius = np.hypot(*np.ogrid[-240:240, -500:140])
    image = speckle(radius.shape) * (np.abs(radius - 60) < 4)
    image[60:420, 40:300] = speckle((360, 260))
    return image, radius


def test_every_kind_of_mark_brings_its_echoes_in(apart):
    image, radius = apart
    ring = np.abs(radius - 60) < 3
    outline = ellipse_in(np.array([[180.0, 440], [300, 560]]))
    assert not rasterise(find_sector(image), image.shape)[ring].any()
    for mark in (np.array([[240.0, 500]]), outline, outline[:1], radius < 56, radius < 10):
        frame = Frame(image)
        frame.include(mark)
        assert rasterise(frame.sector, image.shape)[ring].all()
    assert dice(us.segment(image, (240, 500)).mask, radius < 60) > 0.92  # either edge of the ring


def test_an_outline_on_echoes_apart_from_the_rest_is_tracked(apart):
    image, radius = apart
    frames = np.stack([np.roll(image, 2 * step, axis=0) for step in range(4)])
    moved = us.track(frames, radius < 56).contours[3]
    assert dice(rasterise(moved, image.shape), np.roll(radius < 56, 6, axis=0)) > 0.96


def test_a_click_on_the_bare_surround_or_on_text_is_still_refused():
    made = screen(5, "fan", 0, 1)
    for point in np.multiply([(0.25, 0.2), (0.18, 0.02)], made.image.shape):
        with pytest.raises(us.InputError, match="outside the scanned"):
            us.segment(made.image, point)


def test_an_outline_may_cross_the_edge_without_moving_it():
    made = screen(5, "fan", 0, 1)
    frame = Frame(made.image)
    frame.include(ellipse_in(np.multiply([(0.15, 0.35), (0.6, 0.65)], frame.shape)))
    np.testing.assert_array_equal(frame.sector, find_sector(made.image))


@pytest.mark.parametrize("col", [170, 230])
def test_a_click_stays_in_its_pane(col):
    image = speckle((240, 400))
    image[80:160, 120:280] //= 8  # each pane shows half of it
    scan = Scan(image, panes=(ScreenRegion(0, 0, 239, 199), ScreenRegion(0, 200, 239, 399)))
    mask = us.segment(scan.data, (120, col)).mask
    own, other = (mask[:, :200], mask[:, 203:]) if col < 200 else (mask[:, 200:], mask[:, :197])
    assert own.sum() > 5000 and not other.any()


def test_the_real_panes_of_a_dual_display_stay_apart():
    scan = us.read(get_testdata_file("gdcm-US-ALOKA-16.dcm"))
    assert np.flatnonzero(us.segment(scan.data, (160, 420)).mask.any(axis=0))[0] > 330


@pytest.mark.parametrize("probe", PROBES)
def test_a_cine_has_one_sector_whichever_frame_it_starts_from(probe):
    made = [screen(11, probe, 0, 0.75, moment=moment) for moment in range(5)]
    frames = np.stack([each.image for each in made])
    frames[0] = 0  # before the probe touches
    sector = cine_sector(frames)
    assert_is_scan(sector, made[0].scan)
    for start in (0, 3):
        np.testing.assert_array_equal(Cine(frames, start, None, None).read(2).sector, sector)


def test_a_still_picture_beside_a_live_scan_is_left_out():
    scan = np.zeros((300, 400), dtype=bool)
    scan[60:260, 60:300] = True
    frames = np.stack([speckle(scan.shape, seed=seed) * scan for seed in range(7)])
    frames[:, 35:60, 40:360] = speckle((25, 320))  # as a blurred banner is
    assert rasterise(find_sector(frames[0]), scan.shape)[45, 330]
    assert dice(rasterise(cine_sector(frames), scan.shape), scan) > 0.95


@pytest.mark.parametrize("stirred", [0.3, 0.4])
def test_tissue_that_hardly_moves_under_a_steady_probe_is_scan(stirred):
    scan = np.zeros((300, 400), dtype=bool)
    scan[40:270, 50:330] = True
    changes = np.random.default_rng(0).random(scan.shape) < stirred
    changes[:150] = True
    frames = [
        np.where(changes, speckle(scan.shape, seed=seed + 1), speckle(scan.shape)) * scan
        for seed in range(7)
    ]
    assert dice(rasterise(cine_sector(np.stack(frames)), scan.shape), scan) > 0.95


@pytest.mark.parametrize("blur", [0.7, 0.9])
@pytest.mark.parametrize("side", [1, -1])
def test_a_blurred_column_of_text_beside_a_linear_scan_is_left_out(blur, side):
    picture = Image.new("L", (640, 480))
    lines = "\n".join(["Frq 10.0 MHz", "Gain 54 dB", "Map C/0 8L", "Depth 2.5 cm"] * 5)
    ImageDraw.Draw(picture).text((505, 60), lines, 255, ImageFont.load_default(15), spacing=1)
    image = np.ceil(gaussian_filter(np.asarray(picture, float), blur)).astype(np.uint8)
    image[50:400, 30:500] = speckle((350, 470))
    found = rasterise(find_sector(image[:, ::side]), image.shape)[:, ::side]
    assert found[58:392, 38:492].all()
    assert not found[:, 515:].any()


def curved_scan(radius, angle, turns=0):
    """A convex scan on black, the cavity that touches the probe's face, and a click in it."""
    down, across = np.indices((480, 640)) / 480 - np.reshape((0.2 - radius, 2 / 3), (2, 1, 1))
    depth = np.hypot(down, across) - radius
    scan = (depth > 0) & (depth < 0.66) & (np.abs(np.arctan2(across, down)) < angle)
    cavity = scan & (np.hypot((down - radius - 0.05) / 0.07, across / 0.09) < 1)
    noise = np.random.default_rng(0).normal(size=(2, *scan.shape))
    levels = np.hypot(*gaussian_filter(noise, (0, 0.6, 1.2)))
    image = (levels * 80 / levels.mean() * scan * np.where(cavity, 0.1, 1)).clip(0, 255)
    image, scan, cavity = (np.rot90(each, turns) for each in (image.astype(np.uint8), scan, cavity))
    return image, scan, cavity, np.argwhere(cavity).mean(axis=0)


@pytest.mark.parametrize("method", ["auto", "snake", "variational"])
@pytest.mark.parametrize(
    ("radius", "angle", "turns"), [(0.25, 0.6, 0), (0.15, 1.2, 2), (0.25, 0.6, 1)]
)
def test_a_cavity_under_a_curved_probe_ends_at_its_face(radius, angle, turns, method):
    image, scan, cavity, click = curved_scan(radius, angle, turns)
    found = us.segment(image, click, method=method).mask
    assert dice(found, cavity) > 0.93 and np.mean(scan[found]) > 0.92


def test_the_hollow_of_a_curved_probe_is_no_part_of_a_still_or_a_cine():
    image, scan, _, _ = curved_scan(0.15, 1.2)
    with pytest.raises(us.InputError, match="outside the scanned part"):
        us.segment(image, (72, 320))
    everywhere = Window(np.zeros(2), np.ones(2), image.shape)
    for frame in (Frame(image), Cine(np.array([image, image[:, ::-1]]), 0, None, None).read(1)):
        is_evidence = np.isfinite(frame.pick(everywhere))
        assert not is_evidence[:88, 300:340].any() and is_evidence[scan].mean() > 0.97


@pytest.mark.parametrize("probe", ["fan", "linear"])
def test_a_black_cavity_at_the_top_of_another_scan_is_no_hollow(probe):
    made = screen(7, probe, 0, 1)
    image = made.image[int(0.5 * len(made.image)) :]
    assert find_layout([image]).hollows == ()


def test_a_cine_keeps_to_the_marked_fan_of_a_dual_display():
    heart = beating_ventricle(frames=8, size=160)
    cine = Cine(np.tile(heart.image, 2), 0, None, None)
    cine.include(heart.contour[0] + (0, 160))
    assert cine.read(5).sector[:, 1].min() > 150
