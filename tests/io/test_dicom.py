from pathlib import Path

import numpy as np
import pydicom
import pytest
from pydicom.data import get_testdata_file

import napari_usseg as us
from napari_usseg.io.dicom.pixels import PixelData
from napari_usseg.speckle.phantoms import three_lobes


def sample(name):
    return Path(get_testdata_file(name, download=False) or get_testdata_file(name))


def test_scanner_files(scanner_file):
    name, shape, mm, seconds = scanner_file
    scan = us.read(sample(name))
    assert scan.data.shape == shape
    assert scan.spacing == (mm and pytest.approx((mm, mm), abs=1e-4))
    assert scan.frame_time == (seconds and pytest.approx(seconds))
    assert np.ptp(scan.data[-1] if scan.is_cine else scan.data) > 100


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("OBXXXX1A.dcm", "OBXXXX1A_rle.dcm"),
        ("US1_UNCR.dcm", "US1_J2KR.dcm"),
        ("gdcm-US-ALOKA-16.dcm", "gdcm-US-ALOKA-16_big.dcm"),
    ],
)
def test_encodings_of_one_image_agree(first, second):
    np.testing.assert_array_equal(us.read(sample(first)).pixels, us.read(sample(second)).pixels)


def test_ybr_frames_match_pydicom():
    path = sample("examples_ybr_color.dcm")
    expected = pydicom.dcmread(path).pixel_array[17].astype(int)
    assert np.abs(us.read(path).pixels[17] - expected).mean() < 0.5


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.int16])
def test_monochrome1_is_inverted(dicom, dtype):
    stored = np.array([[0, 10], [100, 127]], dtype)
    data = us.read(dicom(stored, photometric="MONOCHROME1")).data
    np.testing.assert_array_equal(data - data.min(), 127 - stored)


@pytest.mark.parametrize("name", ["IM0001", "1.2.840.113619.2.55", "scan.DCM"])
def test_any_name(dicom, speckle, name):
    np.testing.assert_array_equal(us.read(dicom(speckle(8, 9), name=name)).data, speckle(8, 9))


TRACE = (3, 3, 40, 0, 59, 79, 3, 0.09, 0.09)


@pytest.mark.parametrize(
    ("regions", "expected"),
    [
        ([TRACE, (1, 1, 0, 0, 39, 79, 3, 0.02, 0.03)], (0.2, 0.3)),
        ([(1, 2, 5, 5, 20, 20, 3, 0.05, 0.05), (1, 1, 0, 0, 39, 79, 3, 0.02, 0.02)], (0.2, 0.2)),
        ([TRACE], None),
        ([(2, 1, 0, 0, 39, 79, 3, 0.02, 0.02)], None),  # M-mode
        ([(1, 1, 0, 0, 39, 79, 3, 0.0, 0.0)], None),
        ([(1, 1, 0, 0, 39, 79, 3, 1.0, 1.0)], None),
        ([(1, 1, 0, 0, 39, 79, 3, np.nan, 0.02)], None),
        ([(1, 1, 0, 0, 39, 79, 0, 0.02, 0.02)], None),  # no unit
        ([(1, 1, 0, 0, 119, 159, 3, 0.02, 0.02)], None),  # resized since
    ],
)
def test_scale_comes_only_from_believable_tissue(dicom, speckle, regions, expected):
    assert us.read(dicom(speckle(60, 80), regions)).spacing == (
        expected and pytest.approx(expected)
    )


def test_pixel_spacing_serves_without_regions(dicom, speckle):
    assert us.read(dicom(speckle(8, 9), PixelSpacing=[0.2, 0.4])).spacing == (0.2, 0.4)


def test_each_pane_has_its_own_scale(dicom, speckle):
    panes = [(1, 1, 0, 0, 39, 39, 3, 0.02, 0.02), (1, 1, 0, 40, 39, 79, 3, 0.05, 0.05), TRACE]
    scan = us.read(dicom(speckle(60, 80), panes))
    assert scan.spacing is None
    assert scan.spacing_at((10, 10)) == (0.2, 0.2)
    assert scan.spacing_at([(5, 38), (5, 70), (30, 60)]) == (0.5, 0.5)
    assert scan.spacing_at((50, 10)) is None
    assert scan.valid_at((10, 60)).sum() == scan.valid_at((10, 60))[:40, 40:].sum() == 1600
    assert scan.data.mask[40:].all()
    assert not scan.data.mask[:40].any()


@pytest.mark.parametrize(
    ("tags", "seconds"),
    [
        ({"FrameTime": 20}, 0.02),
        ({"FrameTimeVector": [0, 24, 26]}, 0.025),
        ({"CineRate": 50}, 0.02),
        ({"FrameTime": 0}, None),
        ({}, None),
    ],
)
def test_frame_time(dicom, speckle, tags, seconds):
    assert us.read(dicom(speckle(3, 8, 9), **tags)).frame_time == seconds


def test_doppler_stays_out_of_the_outline(dicom):
    image, mask = three_lobes()
    rgb = np.repeat(np.clip(image, 0, 255).astype(np.uint8)[..., None], 3, axis=2)
    rgb[118:138, 20:236] = (255, 200, 0)  # across the pool and both walls
    scan = us.read(dicom(rgb, photometric="RGB"))
    assert scan.data.mask[118:138, 20:236].all()
    assert scan.data.mask.mean() < 0.1
    plain, told = (us.segment(image, point=(105, 128)).mask for image in (scan.data, scan.pixels))
    assert us.dice(plain, told) > 0.995
    assert us.dice(plain, mask) > 0.9


def test_a_long_cine_is_not_decoded_whole(dicom, speckle, monkeypatch):
    frames, decoded, decode = speckle(1000, 8, 9), [], PixelData.frame
    monkeypatch.setattr(
        PixelData, "frame", lambda self, index: decoded.append(index) or decode(self, index)
    )
    np.testing.assert_array_equal(us.read(dicom(frames)).data[500], frames[500])
    assert sorted(decoded) == [0, 500, 999]


@pytest.mark.parametrize("share", [0.0001, 0.02, 0.5, 0.999])
@pytest.mark.parametrize(
    "name", ["examples_ybr_color.dcm", "OBXXXX1A.dcm", "JPGLosslessP14SV1_1s_1f_8b.dcm"]
)
def test_truncated_files_are_refused_by_name(tmp_path, name, share):
    content = sample(name).read_bytes()
    (tmp_path / "cut.dcm").write_bytes(content[: int(share * len(content))])
    with pytest.raises(us.InputError, match=r"cut\.dcm"):
        us.read(tmp_path / "cut.dcm")


@pytest.mark.parametrize("rle", [False, True])
@pytest.mark.parametrize(
    ("claim", "message"),
    [
        ({"Rows": 65535, "Columns": 65535}, "limit"),
        ({"NumberOfFrames": 10**8}, "limit"),
        ({"NumberOfFrames": 4}, "truncated|damaged"),
    ],
)
def test_false_claims_are_refused(dicom, speckle, claim, message, rle):
    path = dicom(speckle(3, 8, 10), rle=rle)
    file = pydicom.dcmread(path)
    file.update(claim)
    file.save_as(path)
    with pytest.raises(us.InputError, match=rf"scan\.dcm.*({message})"):
        us.read(path)


def test_a_pane_declared_only_as_flow_has_its_own_scale(dicom, speckle):
    tissue, box = (1, 1, 0, 0, 39, 29, 3, 0.02, 0.02), (1, 2, 10, 5, 30, 25, 3, 0.02, 0.02)
    scan = us.read(dicom(speckle(40, 60), [tissue, box, (1, 2, 0, 30, 39, 59, 3, 0.05, 0.05)]))
    assert scan.spacing is None
    assert scan.spacing_at((20, 45)) == pytest.approx((0.5, 0.5))
    assert scan.valid_at((20, 15)).sum() == 40 * 30


def test_a_screen_declared_without_a_format_is_not_hidden(dicom, speckle):
    scan = us.read(dicom(speckle(40, 60), [(0, 0, 0, 0, 39, 59, 0, 0, 0)]))
    assert not np.ma.is_masked(scan.data)


def test_a_data_set_without_a_file_header(dicom, speckle):
    path = dicom(speckle(3, 40, 60))
    pydicom.dcmwrite(path, pydicom.Dataset(dict(pydicom.dcmread(path))), implicit_vr=True)
    assert b"DICM" not in path.read_bytes()[:200]
    np.testing.assert_array_equal(us.read(path).data, speckle(3, 40, 60))
