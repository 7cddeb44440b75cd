import av
import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont
from pydicom.data import get_testdata_file

import napari_usseg as us
from napari_usseg.io.burned_in_text import find_lettering
from napari_usseg.io.overlays import overlay_steps, write_overlay
from napari_usseg.io.scan import Scan
from napari_usseg.speckle.phantoms import beating_ventricle, ventricle


def test_an_overlay_shows_the_outline_and_hides_the_text(tmp_path):
    phantom = ventricle()
    plain = np.pad(phantom.image, 30)
    written = plain.copy()
    written[4:14, 4:120:2] = 255
    for name, image in (("plain", plain), ("written", written)):
        write_overlay(tmp_path / f"{name}.png", Scan(image), {0: {1: phantom.contour + 30}})
    picture = np.asarray(Image.open(tmp_path / "written.png"), int)
    assert max(picture.shape) < 270
    assert np.count_nonzero(picture[..., 0] - picture[..., 2] > 200) > 300
    assert np.count_nonzero(picture.min(axis=2) > 100) <= 1.01 * np.count_nonzero(plain > 100)


@pytest.mark.parametrize("size", [11, 16, 24])
@pytest.mark.parametrize("factor", [1, 257])
def test_text_is_hidden_where_the_sector_takes_it_in(tmp_path, monkeypatch, size, factor):
    everything = np.array([[0, 0], [256, 0], [256, 256], [0, 256]]) - 0.5
    monkeypatch.setattr("napari_usseg.io.overlays.find_sector", lambda *_: everything)
    plain = np.zeros((256, 256), np.uint8)
    plain[60:] = ventricle().image[60:]
    written = Image.fromarray(plain)
    ImageDraw.Draw(written).text((3, 2), "ROE, Jane 1961-03-04", 230, ImageFont.load_default(size))
    scan = Scan(np.asarray(written) * np.min_scalar_type(factor).type(factor))
    write_overlay(tmp_path / "a.png", scan, {})
    picture = np.asarray(Image.open(tmp_path / "a.png").convert("L"))
    assert not picture[:60].any()
    np.testing.assert_array_equal(picture[60:] > 0, plain[60:] > 0)


def test_digits_that_touch_a_real_sector_are_found():
    pixels = us.read(get_testdata_file("gdcm-US-ALOKA-16.dcm")).pixels
    found, ink = find_lettering(pixels), pixels.min(axis=2) > 150
    for digits in (np.s_[34:48, 250:325], np.s_[34:48, 555:630]):
        assert ink[digits].sum() > 100
        assert found[digits][ink[digits]].all()
    assert not found[150:380, 70:600].any()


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
    with av.open(str(tmp_path / "a.mp4")) as movie:
        assert movie.streams.video[0].name == "mpeg4"  # not x264, which is under the GPL
