"""Pixel shape, frame times, regions, and the order of frames in enhanced files and series."""

import pickle
from itertools import product

import numpy as np
import pydicom
import pytest

import napari_usseg as us
from napari_usseg.base.checks import check_scales, check_spacings
from napari_usseg.io import names
from napari_usseg.measure.tables import frame_rows, outline_row

FRAME_TIME, VECTOR = 0x00181063, 0x00181065


@pytest.mark.parametrize(
    ("tags", "spacing", "aspect"),
    [
        ({"PixelAspectRatio": [4, 3]}, None, (4 / 3, 1)),
        ({"PixelAspectRatio": [1, 2]}, None, (1, 2)),
        ({"PixelAspectRatio": [7, 7]}, None, None),
        ({"PixelAspectRatio": [0, 0]}, None, None),
        ({"ImagerPixelSpacing": [0.2, 0.1]}, None, (2, 1)),
        ({"NominalScannedPixelSpacing": [0.1, 0.4]}, None, (1, 4)),
        ({"PixelSpacing": [0.2, 0.2], "PixelAspectRatio": [4, 3]}, (0.2, 0.2), None),
        ({"PixelSpacing": [1, 1], "PixelAspectRatio": [4, 3]}, None, (4 / 3, 1)),
    ],
)
def test_pixel_shape(dicom, speckle, tags, spacing, aspect):
    scan = us.read(dicom(speckle(8, 9), **tags))
    assert (scan.spacing, scan.aspect) == (spacing, aspect)


def test_a_shape_without_a_size_is_measured_in_square_pixels(dicom, speckle):
    scan = us.read(dicom(speckle(8, 9), PixelAspectRatio=[2, 1]))
    turn = np.linspace(0, 2 * np.pi, 400, endpoint=False)
    circle = 50 + np.c_[15 * np.sin(turn), 30 * np.cos(turn)]
    row = outline_row(circle, scan.scale_at(circle))
    assert [row["long_axis_px"], row["short_axis_px"]] == pytest.approx([60, 60], rel=1e-3)
    assert not any("mm" in column for column in row)
    assert check_scales([scan.aspect, 0.3], 2) == [(2, 1), (0.3, 0.3)]
    assert check_spacings([scan.aspect, 0.3], 2) == [None, (0.3, 0.3)]


def test_one_number_does_not_describe_oblong_pixels(dicom, speckle):
    assert us.read(dicom(speckle(8, 9))).checked_spacing(0.3) == (0.3, 0.3)
    scan = us.read(dicom(speckle(8, 9), PixelAspectRatio=[4, 3]))
    assert scan.checked_spacing((0.4, 0.3)) == (0.4, 0.3)
    with pytest.raises(us.InputError, match=r"0\.3 and 0\.225 if .* height, 0\.4 and 0\.3 if"):
        scan.checked_spacing(0.3)


@pytest.mark.parametrize(
    ("tags", "milliseconds"),
    [
        ({"FrameTimeVector": [0, 20, 20, 900]}, [0, 20, 40, 940]),
        ({"FrameTimeVector": [20, 20, 900]}, [0, 20, 40, 940]),
        ({"FrameTimeVector": [20, 20, 20, 900]}, [0, 20, 40, 940]),
        ({"FrameTimeVector": [0, 25]}, [0, 25, 50, 75]),
        ({"FrameTimeVector": [0, 20, 900], "CineRate": 30}, None),
        ({"FrameTimeVector": [0, 20, -5, 20]}, None),
        ({"FrameTimeVector": [0, 0, 0, 0], "CineRate": 50}, [0, 20, 40, 60]),
        *(
            (
                {"FrameIncrementPointer": named, "FrameTime": 30, "FrameTimeVector": [0, 9, 9, 50]},
                times,
            )
            for named, times in [(FRAME_TIME, [0, 30, 60, 90]), (VECTOR, [0, 9, 18, 68])]
        ),
    ],
)
def test_each_frame_has_its_time(dicom, speckle, tags, milliseconds):
    scan = us.read(dicom(speckle(4, 8, 9), **tags))
    frame_time = pickle.loads(pickle.dumps(scan.frame_time))  # as a worker receives it
    if milliseconds is None:
        assert (frame_time, scan.frame_times) == (None, None)
        return
    assert 1000 * scan.frame_times == pytest.approx(milliseconds)
    rows = frame_rows([np.ones((5, 5), bool)] * 4, None, frame_time)
    assert [1000 * row["time_s"] for row in rows] == pytest.approx(milliseconds)


PANE = (1, 1, 0, 10, 59, 69, 3, 0.02, 0.02)


@pytest.mark.parametrize(
    ("spatial_format", "flags", "hidden"),
    [(3, (0, 0), True), (2, (1, 0), True), (3, (0, 1), False), (4, (0, 0), False)],
)
def test_a_trace_over_a_pane(dicom, speckle, spatial_format, flags, hidden):
    path = dicom(speckle(60, 80), [PANE, (spatial_format, 3, 40, 0, 59, 79, 4, 0.1, 0.1)])
    file = pydicom.dcmread(path)
    for item, flag in zip(file.SequenceOfUltrasoundRegions, flags, strict=True):
        item.RegionFlags = flag
    file.save_as(path)
    scan, tissue = us.read(path), np.zeros((60, 80), bool)
    tissue[: 40 if hidden else 60, 10:70] = True
    np.testing.assert_array_equal(~scan.data.mask, tissue)
    np.testing.assert_array_equal(scan.valid_at((5, 20)), tissue)
    assert scan.spacing_at((50, 20)) == (None if hidden else (0.2, 0.2))


def test_a_pane_inside_a_spectrum_stays(dicom, speckle):
    scan = us.read(dicom(speckle(2, 60, 80), [(3, 3, 0, 0, 59, 79, 4, 0.1, 0.1), PANE]))
    assert scan.data[1].count() == 60 * 60
    assert scan.data[:].count() == 2 * 60 * 60
    np.testing.assert_array_equal(np.asarray(scan.data), speckle(2, 60, 80))


def item(**tags):
    data = pydicom.Dataset()
    data.update(tags)
    return data


def enhanced(dicom, frames):
    """Each of `frames` is (seconds, depth, data type); its pixels hold its place in the list."""
    order = np.random.default_rng(0).permutation(len(frames))
    groups = [
        item(
            TemporalPositionSequence=[item(TemporalPositionTimeOffset=seconds)],
            PlanePositionVolumeSequence=[item(ImagePositionVolume=[0, 0, depth])],
            ImageDataTypeSequence=[item(DataType=kind)],
        )
        for seconds, depth, kind in (frames[place] for place in order)
    ]
    shared = item(PixelMeasuresSequence=[item(PixelSpacing=[0.3, 0.4])])
    return dicom(
        np.tile(order.astype(np.uint8)[:, None, None], (1, 8, 10)),
        SOPClassUID=pydicom.uid.EnhancedUSVolumeStorage,
        PerFrameFunctionalGroupsSequence=groups,
        SharedFunctionalGroupsSequence=[shared],
    )


def test_one_enhanced_plane_is_a_cine_of_its_tissue(dicom):
    frames = list(product([0, 0.02, 0.1], [0], ["TISSUE_INTENSITY", "FLOW_VELOCITY"]))
    scan = us.read(enhanced(dicom, frames))
    assert scan.data[:, 0, 0].tolist() == [0, 2, 4]
    assert scan.frame_times == pytest.approx([0, 0.02, 0.1])
    assert scan.spacing == (0.3, 0.4)


def test_one_enhanced_volume_is_a_stack_without_times(dicom):
    scan = us.read(enhanced(dicom, list(product([0], [0, 1, 2, 3], ["TISSUE_INTENSITY"]))))
    assert scan.data[:, 0, 0].tolist() == [0, 1, 2, 3]
    assert scan.frame_time is None


def test_enhanced_volumes_over_time_are_refused(dicom):
    with pytest.raises(us.InputError, match="3D volume over time"):
        us.read(enhanced(dicom, list(product([0, 0.1], [0, 1, 2], ["TISSUE_INTENSITY"]))))


def series(dicom, numbers, **last):
    for place, number in enumerate(numbers):
        tags = {"InstanceNumber": number, "SeriesInstanceUID": "1.2"}
        tags |= last if place == len(numbers) - 1 else {}
        path = dicom(np.full((8, 10), place, np.uint8), name=f"IM{place}", **tags)
    return path.parent


@pytest.mark.parametrize(
    ("numbers", "order"), [([10, 0, 9], [1, 2, 0]), ([1, 1, 1], [0, 1, 2]), ([None] * 2, [0, 1])]
)
def test_a_series_follows_its_instance_numbers(dicom, numbers, order):
    assert us.read(series(dicom, numbers)).data[:, 0, 0].tolist() == order


@pytest.mark.parametrize(
    ("last", "message"),
    [
        ({"SeriesInstanceUID": "1.3"}, "IM0 and IM2 belong to different DICOM series"),
        ({"PatientID": "other"}, "different DICOM series"),
        ({"InstanceNumber": 1}, "IM0 has the Instance Number of IM2"),
        ({"InstanceNumber": None}, "IM2 has no number"),
        ({"PixelAspectRatio": [4, 3]}, "IM2 differs"),
    ],
)
def test_files_that_are_not_one_cine_are_refused(dicom, last, message):
    with pytest.raises(us.InputError, match=message):
        us.read(series(dicom, [1, 2, 3], **last))


def test_skipped_files_have_a_reason(dicom, speckle, tmp_path):
    dicom(speckle(8, 9), name="IM1")
    for name in ("a.mhd", "a.raw", "b.raw", "notes", "DICOMDIR", ".DS_Store"):
        (tmp_path / name).write_text("x")
    reasons = {path.name: reason for path, reason in names.skipped_files(tmp_path).items()}
    assert set(reasons) == {"b.raw", "notes", "DICOMDIR"}
    assert ".raw files are not read" in reasons["b.raw"]
