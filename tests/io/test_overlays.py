"""Exported pictures and movies: what they show, and that no text is left in them."""

import io

import av
import numpy as np
import pytest
from PIL import Image, ImageColor, ImageDraw, ImageFilter, ImageFont, PngImagePlugin
from pydicom.data import get_testdata_file
from scipy.ndimage import gaussian_filter, grey_closing, grey_opening

import napari_usseg as us
from napari_usseg.base import palette
from napari_usseg.base.timing import frame_time_of
from napari_usseg.base.types import PixelAspect
from napari_usseg.geometry.contours import ellipse_in
from napari_usseg.io.burned_in_text import find_text
from napari_usseg.io.overlays import OverlayRenderer, overlay_steps, write_overlay
from napari_usseg.io.scan import Scan
from napari_usseg.io.text_removal import without_thin_strokes
from napari_usseg.speckle.phantoms import beating_ventricle, ventricle

NAME = "POE, Edna 1958-11-23"
OVAL = ellipse_in(np.array([[90.0, 150], [150, 250]]))


def echoes(shape=(240, 400), seed=0, grain=(0.8, 1.8)):
    """RGB speckle that is nowhere black, so that black shows what was removed."""
    noise = gaussian_filter(np.random.default_rng(seed).normal(size=(2, *shape)), (0, *grain))
    grey = 15 + np.hypot(*noise) * 55 / np.hypot(*noise).mean()
    return np.repeat(grey.clip(0, 255).astype(np.uint8)[..., None], 3, axis=2)


def written(pixels, at=(40, 100), size=14, ink=(255, 255, 255), text=NAME):
    """The pixels with text on them, and the mask of its strokes."""
    picture = Image.fromarray(pixels)
    letters = Image.new("L", picture.size)
    ImageDraw.Draw(letters).text(at, text, 255, ImageFont.load_default(size))
    picture.paste(ink, mask=letters)
    return np.asarray(picture), np.asarray(letters) > 100


def exported(tmp_path, scan, outlines, **options):
    write_overlay(tmp_path / "a.png", scan, outlines, **options)
    return np.asarray(Image.open(tmp_path / "a.png"))


def stroke_contrast(picture, strokes, size):
    """The difference between the strokes of a line of text and the gaps between them."""
    gaps = grey_closing(strokes, size // 2) & ~strokes
    return np.abs(picture[strokes].mean(axis=0) - picture[gaps].mean(axis=0)).max()


def has_colour(picture, label):
    return (picture == ImageColor.getrgb(palette.colour_of(label))).all(axis=2)


def test_only_the_surroundings_of_the_outline_are_shown(tmp_path):
    pixels = echoes()
    picture = exported(tmp_path, Scan(pixels, rgb=True), {0: {1: OVAL}})
    assert 90 < picture.shape[0] < 130 and 130 < picture.shape[1] < 170
    assert picture.all() and has_colour(picture, 1).sum() > 300
    whole = exported(tmp_path, Scan(pixels, rgb=True), {0: {1: OVAL}}, whole_sector=True)
    assert whole.shape == pixels.shape and whole.all()
    np.testing.assert_array_equal(exported(tmp_path, Scan(pixels, rgb=True), {})[:80], whole[:80])


@pytest.mark.parametrize("size", [128, 500, 1400])
def test_the_anatomy_stays_under_its_outline(tmp_path, size):
    phantom = ventricle(size=size)
    picture = exported(tmp_path, Scan(phantom.image), {0: {1: phantom.contour}})[..., 1]
    kept = exported(tmp_path, Scan(phantom.image), {0: {1: phantom.contour}}, remove_text=False)
    echoes = np.ptp(kept, axis=2) == 0
    smooth = gaussian_filter(kept[..., 0] * echoes.astype(float), max(size / 200, 2))
    away = gaussian_filter(echoes.astype(float), max(size / 200, 2)) > 0.99
    assert np.corrcoef(picture[away], smooth[away])[0, 1] > 0.93


def test_strokes_are_removed_as_scipy_removes_them():
    pixels = echoes()[..., 0]
    expected = Image.fromarray(grey_closing(grey_opening(pixels, 7), 7))
    expected = expected.filter(ImageFilter.BoxBlur(2))
    np.testing.assert_array_equal(without_thin_strokes(pixels, 7), expected)


@pytest.mark.parametrize("size", [9, 14, 24, 44])
@pytest.mark.parametrize("angle", [0, 35, -60, 90])
@pytest.mark.parametrize("ink", [(255, 255, 255), (255, 230, 0), (0, 0, 0)])
def test_no_text_at_any_angle_is_left_on_coarse_speckle(tmp_path, size, angle, ink):
    picture = Image.fromarray(echoes((480, 480), grain=(1.2, 1.2)))
    letters = Image.new("L", picture.size)
    ImageDraw.Draw(letters).text((240, 240), NAME, 255, ImageFont.load_default(size), "mm")
    letters = letters.rotate(angle, Image.Resampling.BICUBIC)
    picture.paste(ink, mask=letters)
    pixels, strokes = np.asarray(picture), np.asarray(letters) > 100
    left = stroke_contrast(exported(tmp_path, Scan(pixels, rgb=True), {}), strokes, size)
    assert left < 0.15 * stroke_contrast(pixels, strokes, size)


def test_outlines_take_the_colours_given(tmp_path):
    picture = exported(tmp_path, Scan(echoes(), rgb=True), {0: {1: OVAL}}, colours={1: "#ff0080"})
    assert (picture == (255, 0, 128)).all(axis=2).sum() > 300 and not has_colour(picture, 1).any()
    with pytest.raises(us.InputError, match="rrggbb"):
        exported(tmp_path, Scan(echoes(), rgb=True), {0: {1: OVAL}}, colours={1: "puce"})


@pytest.mark.parametrize("size", [11, 16, 28, 60])
@pytest.mark.parametrize("ink", [(255, 255, 255), (255, 230, 0), (0, 110, 255), (210, 210, 210)])
@pytest.mark.parametrize("capture", ["exact", "jpeg", "analogue"])
def test_text_over_echoes_is_found(size, ink, capture):
    pixels, strokes = written(echoes(seed=size), size=size, ink=ink)
    picture = Image.fromarray(pixels)
    if capture == "jpeg":
        picture.save(file := io.BytesIO(), "JPEG", quality=80)
        picture = Image.open(file)
    elif capture == "analogue":
        picture = picture.filter(ImageFilter.GaussianBlur(0.8))
    found = find_text(np.asarray(picture))
    assert found[strokes].mean() > 0.97
    assert not found[:20].any()


@pytest.mark.parametrize("size", [28, 40])
def test_large_text_down_the_screen_is_found(size):
    pixels, strokes = written(echoes(grain=(1.8, 0.8)), size=size)
    assert find_text(np.rot90(pixels).copy())[np.rot90(strokes)].mean() > 0.97


@pytest.mark.parametrize("ground", [(255, 255, 255), (0, 0, 0), (20, 30, 140), (128, 128, 128)])
@pytest.mark.parametrize("factor", [1, 257])
def test_a_banner_that_touches_the_scan_leaves_no_letter(tmp_path, ground, factor):
    pixels = echoes()
    pixels[:44, :260] = ground
    ink = (0, 0, 0) if ground[0] > 100 else (220, 220, 240)
    pixels, strokes = written(pixels, (8, 4), 13, ink, f"{NAME}\nCounty Hospital")
    soft = np.asarray(Image.fromarray(pixels).filter(ImageFilter.GaussianBlur(1)))
    picture = exported(tmp_path, Scan(soft * np.min_scalar_type(factor).type(factor), rgb=True), {})
    top = len(picture) - len(pixels)  # the banner may be cropped away
    assert picture.shape[1] == 400
    assert not picture[: 44 + top][strokes[-top:44]].any()
    assert picture[-160:].any(axis=2).mean() > 0.99


def test_text_can_be_kept(tmp_path):
    pixels, _ = written(echoes())
    kept = exported(tmp_path, Scan(pixels, rgb=True), {}, remove_text=False)
    np.testing.assert_array_equal(kept, pixels)


@pytest.mark.parametrize("suffix", [".mp4", ".webm"])
def test_text_on_a_single_late_frame_is_removed_from_the_movie(tmp_path, suffix):
    frames = np.stack([echoes(seed=seed) for seed in range(12)])
    frames[8], strokes = written(frames[8])
    write_overlay(tmp_path / f"a{suffix}", Scan(frames, rgb=True), {})
    with av.open(str(tmp_path / f"a{suffix}")) as movie:
        assert movie.streams.video[0].name == "vp9"
        back = np.array([frame.to_ndarray(format="rgb24") for frame in movie.decode()], int)
    assert back[8][strokes].max() < 25
    assert np.abs(back[7] - exported(tmp_path, Scan(frames, rgb=True), {}, frame=7)).mean() < 3


def test_no_text_is_found_in_clean_scans():
    images = [*beating_ventricle(frames=4).image, ventricle().image, echoes(grain=(0, 0))]
    assert not any(find_text(image).any() for image in images)


def test_text_on_real_screens_is_found_and_echoes_and_flow_are_not():
    pixels = us.read(get_testdata_file("gdcm-US-ALOKA-16.dcm")).pixels
    found, ink = find_text(pixels), pixels.min(axis=2) > 150
    for digits in (np.s_[34:48, 250:325], np.s_[34:48, 555:630]):
        assert ink[digits].sum() > 100
        assert found[digits][ink[digits]].all()
    assert not found[150:380, 70:600].any()
    doppler = us.read(get_testdata_file("US1_J2KR.dcm")).pixels
    found, ink = find_text(doppler), doppler.min(axis=2) > 150
    assert found[20:100, :200][ink[20:100, :200]].all()
    assert found[150:290, 100:520].mean() < 0.4


@pytest.mark.parametrize("width", [320, 323])
def test_a_side_panel_does_not_black_out_the_scan(width):
    pixels, shown = np.zeros((240, width, 3), np.uint8), np.zeros((240, width), bool)
    pixels[:, :264], shown[:, :264] = 40, True
    pixels[:, 256] = 120
    for row in range(20, 220, 16):
        pixels, _ = written(pixels, at=(264, row), size=12, text="Frq 10.0")
    assert not find_text(pixels, shown)[shown].any()
    named, strokes = written(pixels, at=(150, 100))
    assert find_text(named, shown)[strokes & shown].all()


@pytest.mark.parametrize("grain", [(0.8, 1.8), (0.8, 0.8), (2, 1)])
def test_a_block_of_text_in_fine_speckle_is_not_taken_for_lines(grain):
    pixels, letters = echoes(grain=grain), False
    for row in range(20, 220, 14):
        pixels, strokes = written(pixels, at=(40, row))
        letters = letters | strokes
    assert find_text(pixels)[letters].all()


def test_holes_pieces_curves_and_pairs_are_drawn():
    scan = Scan(echoes(), rgb=True)
    square = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
    outlines = {
        1: us.Outline.region(20 + 100 * square, 50 + 40 * square, 150 + 30 * square),
        2: us.Outline.curve([(20, 250), (100, 250), (100, 330)]),
        3: us.Outline.pair((150, 250), (150, 330)),
    }
    renderer = OverlayRenderer(scan, 0, outlines.values(), whole_sector=True)
    region, curve, pair = (
        has_colour(np.asarray(renderer.draw(scan.frame(), outlines)), label) for label in outlines
    )
    assert region[20, 70] and region[50, 70] and region[150, 165] and not region[70, 70]
    assert curve[60, 250] and curve[100, 290] and not curve[55:65, 285:295].any()
    assert pair[150, 290]


def test_pixels_are_made_square_without_a_calibration(tmp_path):
    scan = Scan(echoes(), rgb=True, aspect=PixelAspect((1.5, 1.0)))
    assert exported(tmp_path, scan, {}).shape == (360, 400, 3)


@pytest.mark.parametrize("frame_time", [0.02, 0.033333, 0.0043217])
def test_a_movie_has_every_frame_or_is_not_written(tmp_path, frame_time):
    cine = beating_ventricle(frames=6, size=97)
    scan = Scan(cine.image, frame_time=frame_time)
    outlines = {index: {1: contour} for index, contour in enumerate(cine.contour)}
    steps = overlay_steps(tmp_path / "a.mp4", scan, outlines)
    next(steps)
    steps.close()
    assert not list(tmp_path.iterdir())
    write_overlay(tmp_path / "a.mp4", scan, outlines)
    back = us.read(tmp_path / "a.mp4")
    assert (back.frame_count, back.frame_time) == (6, pytest.approx(frame_time, rel=1e-4))


def test_a_movie_keeps_uneven_frame_times(tmp_path):
    times = np.array([0, 0.02, 0.04, 0.3, 0.32])
    scan = Scan(beating_ventricle(frames=5, size=64).image, frame_time=frame_time_of(times))
    write_overlay(tmp_path / "a.mp4", scan, {})
    with av.open(str(tmp_path / "a.mp4")) as movie:
        assert [frame.time for frame in movie.decode()] == pytest.approx(times, abs=1e-5)


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".mp4", ".webm"])
def test_no_metadata_of_the_source_is_passed_on(tmp_path, suffix):
    notes = PngImagePlugin.PngInfo()
    notes.add_text("Author", "EdnaPoe")
    Image.fromarray(echoes()).save(tmp_path / "EdnaPoe.png", pnginfo=notes)
    path = tmp_path / f"EdnaPoe overlay{suffix}"
    write_overlay(path, us.read(tmp_path / "EdnaPoe.png"), {0: {1: OVAL}})
    assert b"EdnaPoe" not in path.read_bytes()


@pytest.mark.parametrize("shape", [(1, 1), (2, 50), (50, 3), (17, 17)])
@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.float32, bool])
def test_the_smallest_images_can_be_drawn(tmp_path, shape, dtype):
    pixels = np.random.default_rng(0).integers(0, 200, shape).astype(dtype)
    picture = exported(tmp_path, Scan(pixels), {})
    assert np.abs(np.subtract(picture.shape[:2], shape)).max() <= 1
