"""Orientation, pixel shape and frame times of videos and animated pictures."""

from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image

import napari_usseg as us

PICTURE = np.kron([[20, 60, 100], [140, 180, 220]], np.ones((16, 16))).astype(np.uint8)


def write_video(path, ticks=(0, 1), aspect=1, b_frames=0):
    with av.open(str(path), "w") as container:
        stream = container.add_stream("mpeg4", 50, {"qmax": "2", "bf": str(b_frames)})
        stream.height, stream.width = PICTURE.shape
        stream.codec_context.sample_aspect_ratio = Fraction(aspect)
        for tick in ticks:
            frame = av.VideoFrame.from_ndarray(np.dstack([PICTURE] * 3), "rgb24")
            frame.pts, frame.time_base = tick, Fraction(1, 50)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


@pytest.mark.parametrize("swap", [False, True])
@pytest.mark.parametrize("signs", [(1, 1), (1, -1), (-1, 1), (-1, -1)])
def test_every_display_matrix(tmp_path, signs, swap):
    matrix = np.diag(signs)[:: -1 if swap else 1]
    path = write_video(tmp_path / "a.mp4", aspect=2)
    content, whole = bytearray(path.read_bytes()), np.diag([0, 0, 1 << 30])
    whole[:2, :2] = matrix << 16
    start = content.rindex(b"tkhd") + 44  # ISO/IEC 14496-12, the track header
    content[start : start + 36] = whole.astype(">i4").tobytes()
    path.write_bytes(content)

    rows, cols = np.indices(PICTURE.shape).reshape(2, -1)
    x, y = (np.c_[cols, rows] @ matrix).T
    shown = np.zeros((np.ptp(y) + 1, np.ptp(x) + 1))
    shown[y - y.min(), x - x.min()] = PICTURE.ravel()
    scan = us.read(path)
    np.testing.assert_allclose(scan.data[1], shown, atol=8)
    assert (scan.spacing, scan.aspect) == (None, (2, 1) if swap else (1, 2))


@pytest.mark.parametrize("suffix", [".mp4", ".mov", ".avi"])
def test_video_timestamps(tmp_path, suffix):
    scan = us.read(write_video(tmp_path / f"a{suffix}", [0, 1, 2, 3, 40, 41], Fraction(16, 15)))
    assert scan.frame_times == pytest.approx([0, 0.02, 0.04, 0.06, 0.8, 0.82])
    assert scan.frame_time == pytest.approx(0.02)
    assert scan.aspect == pytest.approx((1, 16 / 15))


@pytest.mark.parametrize("suffix", [".mp4", ".avi"])
def test_reordered_frames_keep_an_even_step(tmp_path, suffix):
    scan = us.read(write_video(tmp_path / f"a{suffix}", range(9), b_frames=2))
    assert scan.frame_times == pytest.approx(np.arange(9) / 50)


@pytest.mark.parametrize("colour", [False, True])
@pytest.mark.parametrize("suffix", [".gif", ".png", ".apng", ".webp"])
def test_animations(tmp_path, suffix, colour):
    frames = np.stack([np.roll(PICTURE, 5 * step, axis=1) for step in range(4)])
    if colour:
        frames = np.stack([frames] * 3, axis=-1)
        frames[2, :8, :8] = 255, 0, 0
    first, *rest = map(Image.fromarray, frames)
    path, durations = tmp_path / f"a{suffix}", [20, 20, 300, 20]
    first.save(path, save_all=True, append_images=rest, duration=durations, lossless=True)
    scan = us.read(path)
    np.testing.assert_array_equal(scan.pixels, frames)
    assert scan.frame_times == pytest.approx([0, 0.02, 0.04, 0.34])
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(us.InputError, match=path.name):
        us.read(path)


def test_a_still_gif_keeps_its_grey_levels_and_pixel_shape(tmp_path):
    Image.fromarray(PICTURE).save(path := tmp_path / "a.gif")
    content = bytearray(path.read_bytes())
    content[12] = 113  # width over height is (113 + 15) / 64
    path.write_bytes(content)
    scan = us.read(path)
    np.testing.assert_array_equal(scan.data, PICTURE)
    assert scan.aspect == (1, 2)


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".bmp"])
def test_unequal_dots_per_inch_give_a_shape_and_no_size(tmp_path, suffix):
    Image.fromarray(PICTURE).save(tmp_path / f"a{suffix}", dpi=(200, 100))
    scan = us.read(tmp_path / f"a{suffix}")
    assert (scan.spacing, scan.aspect) == (None, pytest.approx((2, 1), rel=1e-3))
