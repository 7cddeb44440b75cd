"""Pixel encodings, against pictures that the tests encode themselves."""

from io import BytesIO

import numpy as np
import pydicom
import pytest
from PIL import Image
from pydicom import encaps, uid

import napari_usseg as us

COLOURS = np.array([[(90, 90, 90), (220, 30, 20)], [(0, 0, 0), (170, 170, 170)]], np.uint8)
PICTURE = COLOURS.repeat(16, axis=0).repeat(32, axis=1)


def encoded(pixels, kind="JPEG", mode=None, **options):
    stream, picture = BytesIO(), Image.fromarray(pixels)
    Image.frombytes(mode or picture.mode, picture.size, picture.tobytes()).save(
        stream, kind, **options
    )
    return stream.getvalue()


def without_jfif(jpeg):
    assert jpeg[6:10] == b"JFIF"
    return jpeg[:2] + jpeg[4 + int.from_bytes(jpeg[4:6]) :]


def rewritten(path, streams=None, syntax=uid.JPEGBaseline8Bit, packing=None, **tags):
    file = pydicom.dcmread(path)
    if streams:
        file.file_meta.TransferSyntaxUID = syntax
        file.PixelData = encaps.encapsulate(streams, **packing or {})
    file.update(tags)
    file.save_as(path)
    return us.read(path)


def assert_colours(scan):
    np.testing.assert_allclose(scan.pixels[8::16, 16::32].astype(int), COLOURS, atol=3)


def ybr_partial(rgb):
    """ITU-R BT.601 with studio swing."""
    red, green, blue = np.moveaxis(rgb / 255, -1, 0)
    luma = 0.299 * red + 0.587 * green + 0.114 * blue
    planes = 16 + 219 * luma, 128 + 112 * (blue - luma) / 0.886, 128 + 112 * (red - luma) / 0.701
    return np.rint(np.dstack(planes)).astype(np.uint8)


STREAMS = {
    "JFIF": encoded(PICTURE, quality=98),
    "bare 4:2:2": without_jfif(encoded(PICTURE, quality=98, subsampling=1)),
    "bare 4:4:4": without_jfif(encoded(PICTURE, quality=98, subsampling=0)),
    "marked RGB": encoded(PICTURE, quality=98, keep_rgb=True),
}


@pytest.mark.parametrize("planar", [0, 1])
@pytest.mark.parametrize("tag", ["RGB", "YBR_FULL", "YBR_FULL_422"])
@pytest.mark.parametrize("stream", STREAMS)
def test_a_jpeg_keeps_its_colours_under_any_tags(dicom, stream, tag, planar):
    tags = {"PhotometricInterpretation": tag, "PlanarConfiguration": planar}
    assert_colours(rewritten(dicom(PICTURE, photometric="RGB"), [STREAMS[stream]], **tags))


def test_an_unmarked_rgb_jpeg_is_not_converted(dicom):
    stream = without_jfif(encoded(PICTURE, mode="YCbCr", quality=98, subsampling=0))
    assert_colours(rewritten(dicom(PICTURE, photometric="RGB"), [stream]))


def test_planar_configuration_does_not_apply_to_jpeg_2000(dicom):
    path, stream = dicom(PICTURE, photometric="RGB"), encoded(PICTURE, "JPEG2000", no_jp2=True)
    assert_colours(rewritten(path, [stream], uid.JPEG2000Lossless, PlanarConfiguration=1))


def test_planar_configuration_applies_to_uncompressed_pixels(dicom):
    planes = PICTURE.transpose(2, 0, 1).tobytes()
    path = dicom(PICTURE, photometric="RGB", PlanarConfiguration=1, PixelData=planes)
    assert_colours(us.read(path))


@pytest.mark.parametrize("storage", ["pairs", "whole", "jpeg"])
def test_ybr_partial(dicom, storage):
    ybr = ybr_partial(PICTURE)
    path, tags = dicom(ybr, photometric="RGB"), {"PhotometricInterpretation": "YBR_PARTIAL_422"}
    if storage == "pairs":  # Y1 Y2 Cb Cr
        tags["PixelData"] = ybr.reshape(-1, 6)[:, [0, 3, 1, 2]].tobytes()
    streams = [encoded(ybr, mode="YCbCr", quality=98)] if storage == "jpeg" else None
    assert_colours(rewritten(path, streams, **tags))


@pytest.mark.parametrize("stated", [None, 1, 3])
@pytest.mark.parametrize("rle", [False, True])
def test_frames_beyond_the_stated_number(dicom, speckle, stated, rle):
    frames = speckle(5, 7, 9)
    scan = rewritten(dicom(frames, rle=rle), NumberOfFrames=stated)
    np.testing.assert_array_equal(scan.data, frames)


@pytest.mark.parametrize("has_bot", [False, True])
@pytest.mark.parametrize("fragments", [1, 3])
@pytest.mark.parametrize("stated", [1, 3, 5])
def test_jpeg_frames_are_counted(dicom, speckle, stated, fragments, has_bot):
    streams = [encoded(frame) for frame in speckle(5, 16, 24)]
    packing = {"fragments_per_frame": fragments, "has_bot": has_bot}
    scan = rewritten(dicom(speckle(5, 16, 24)), streams, packing=packing, NumberOfFrames=stated)
    np.testing.assert_array_equal(scan.data, [Image.open(BytesIO(each)) for each in streams])


@pytest.mark.parametrize("name", ["scan.dcm", "IM1"])
@pytest.mark.parametrize(("implicit", "order"), [(True, "<"), (False, "<"), (False, ">")])
def test_a_bare_data_set_in_each_encoding(dicom, speckle, name, implicit, order):
    frames = speckle(3, 100, 120).astype(np.uint16) * 9
    path = dicom(frames, name=name)
    file = pydicom.Dataset({element.tag: element for element in pydicom.dcmread(path)})
    file.PixelData = frames.astype(f"{order}u2").tobytes()
    pydicom.dcmwrite(path, file, implicit_vr=implicit, little_endian=order == "<")
    np.testing.assert_array_equal(us.read(path).data, frames)


def test_a_deflated_cine(dicom, speckle):
    path = dicom(frames := speckle(3, 100, 120))
    file = pydicom.dcmread(path)
    file.file_meta.TransferSyntaxUID = uid.DeflatedExplicitVRLittleEndian
    file.save_as(path)
    np.testing.assert_array_equal(us.read(path).data, frames)
