import csv
import gzip
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import roifile
import SimpleITK as sitk
from PIL import Image

import napari_usseg as us
from napari_usseg.geometry.contours import ellipse_in
from napari_usseg.io.contours import read_contours, write_contours
from napari_usseg.io.masks import paint, write_mask
from napari_usseg.io.overlays import write_overlay
from napari_usseg.io.tables import write_table

SMALL, LARGE = (ellipse_in(np.add([[10.3, 20.1], [30.2, 50.7]], [[-g], [g]])) for g in (0, 6))
OUTLINES = {0: {1: SMALL, 2: LARGE}, 2: {1: LARGE}}


def test_an_inner_label_stays_visible():
    labels = np.asarray(paint(OUTLINES, (3, 40, 60)))
    assert (labels[0, 20, 35], labels[0, 6, 35], labels[1].max(), labels[2, 6, 35]) == (1, 2, 0, 1)


@pytest.mark.parametrize("suffix", [".nii.gz", ".nii", ".mha", ".nrrd", ".tif"])
@pytest.mark.parametrize("shape", [(40, 60), (3, 40, 60)])
@pytest.mark.parametrize("factor", [1, 300])
def test_masks_read_back(tmp_path, suffix, shape, factor):
    labels = np.asarray(paint(OUTLINES, shape), int) * factor
    write_mask(tmp_path / f"m{suffix}", labels, spacing=(0.2, 0.3), frame_time=0.02)
    back = us.read(tmp_path / f"m{suffix}")
    np.testing.assert_array_equal(back.data, labels)
    assert back.spacing == pytest.approx((0.2, 0.3))
    assert [file.name for file in tmp_path.iterdir()] == [f"m{suffix}"]


def test_a_mask_lies_where_a_positioned_dicom_does(tmp_path, dicom, speckle):
    place = {"ImagePositionPatient": [5, -7, 9], "ImageOrientationPatient": [0, 1, 0, 0, 0, -1]}
    scan = us.read(dicom(speckle(40, 60), PixelSpacing=[0.2, 0.3], **place))
    write_mask(tmp_path / "m.nii", paint(OUTLINES, scan.shape), scan)
    corner = sitk.ReadImage(tmp_path / "m.nii").TransformIndexToPhysicalPoint((10, 20, 0))
    assert corner == pytest.approx((5, -7 + 10 * 0.3, 9 - 20 * 0.2))


def test_png_masks_read_back(tmp_path):
    labels = paint(OUTLINES, (40, 60))
    write_mask(tmp_path / "m.png", labels)
    np.testing.assert_array_equal(Image.open(tmp_path / "m.png"), labels)


@pytest.mark.parametrize("source", ["a.nii.gz", "a.mha", "a.nrrd"])
@pytest.mark.parametrize("shape", [(1, 40, 60), (3, 40, 60), (3, 1, 40, 60)])
def test_a_mask_lies_where_its_source_does(tmp_path, speckle, source, shape):
    image, rank = sitk.GetImageFromArray(speckle(*shape), isVector=False), len(shape)
    direction = np.eye(rank)
    direction[:2, :2] = [[0.6, 0.8], [0.8, -0.6]]
    image.SetDirection(direction.ravel())
    image.SetOrigin((5, -7, 9, 0)[:rank])
    image.SetSpacing((0.2, 0.3, 2, 0.02)[:rank])
    image.SetMetaData("descrip", "Roe Jane")
    sitk.WriteImage(image, tmp_path / source)
    scan = us.read(tmp_path / source)
    write_mask(tmp_path / "m.nii.gz", paint(OUTLINES, scan.shape), scan)
    mask = sitk.ReadImage(tmp_path / "m.nii.gz")
    for part in ("GetSize", "GetSpacing", "GetOrigin", "GetDirection"):
        assert getattr(mask, part)() == pytest.approx(getattr(image, part)(), abs=1e-5)
    assert b"Roe" not in gzip.decompress((tmp_path / "m.nii.gz").read_bytes())


@pytest.mark.parametrize(
    ("name", "labels", "message"),
    [
        ("m.png", np.ones((2, 4, 4)), "one frame"),
        ("m.jpg", np.ones((4, 4)), "masks are"),
        ("m.tif", np.full((4, 4), 0.5), "whole numbers"),
        ("m.tif", np.full((4, 4), -1), "whole numbers"),
        ("m.tif", np.full((4, 4), np.inf), "whole numbers"),
    ],
)
def test_a_refused_mask_leaves_the_old_file(tmp_path, name, labels, message):
    (tmp_path / name).write_text("old")
    with pytest.raises(us.InputError, match=message):
        write_mask(tmp_path / name, labels)
    assert (tmp_path / name).read_text() == "old"


@pytest.mark.parametrize(("suffix", "error"), [(".csv", 0), (".zip", 1e-5)])
def test_contours_read_back(tmp_path, suffix, error):
    write_contours(tmp_path / f"c{suffix}", OUTLINES)
    back = read_contours(tmp_path / f"c{suffix}")
    assert {frame: set(labels) for frame, labels in back.items()} == {0: {1, 2}, 2: {1}}
    np.testing.assert_allclose(back[0][1], SMALL, rtol=0, atol=error)
    np.testing.assert_allclose(back[2][1], LARGE, rtol=0, atol=error)


def test_rois_are_in_imagej_coordinates(tmp_path):
    write_contours(tmp_path / "c.roi", {4: {1: np.array([[-0.5, 1.5], [9.5, 1.5], [9.5, 5.5]])}})
    roi = roifile.roiread(tmp_path / "c.roi")
    assert roi.coordinates().tolist() == [[2, 0], [2, 10], [6, 10]]
    assert (roi.position, roi.roitype.name) == (5, "POLYGON")


def test_contour_millimetres_come_from_the_pane(tmp_path, dicom, speckle):
    panes = [(1, 1, 0, 0, 39, 59, 3, 0.02, 0.03), (1, 1, 40, 0, 79, 59, 3, 0.05, 0.05)]
    scan = us.read(dicom(speckle(80, 60), panes))
    write_contours(tmp_path / "c.csv", {0: {1: SMALL, 2: np.add(SMALL, (40, 0))}}, scan)
    table = pd.read_csv(tmp_path / "c.csv")
    np.testing.assert_allclose(table.col_mm / table.col, np.where(table.label == 1, 0.3, 0.5))


def test_text_in_a_table_stays_text(tmp_path):
    texts = ["=1+1", "+a", "-b", "@c", " =d", 'say "x", then\ny', "é"]
    write_table(tmp_path / "t.csv", pd.DataFrame({"=name": texts, "value": [-1.5, *[np.nan] * 6]}))
    with (tmp_path / "t.csv").open(newline="", encoding="utf-8") as file:
        names, values = zip(*csv.reader(file), strict=True)
    assert names == ("'=name", *(f"'{text}" for text in texts[:5]), *texts[5:])
    assert values[:3] == ("value", "-1.5", "")


@pytest.mark.parametrize(
    "name", ["m.nii", "m.nrrd", "m.mha", "m.tif", "c.csv", "c.zip", "o.png", "o.mp4"]
)
def test_no_identifier_is_written(tmp_path, dicom, speckle, name):
    scan, path = us.read(dicom(speckle(3, 40, 60), name="Roe.dcm")), tmp_path / name
    if name[0] == "m":
        write_mask(path, paint(OUTLINES, scan.shape), scan)
    elif name[0] == "c":
        write_contours(path, OUTLINES, scan)
    else:
        write_overlay(path, scan, OUTLINES)
    assert b"Roe" not in path.read_bytes()
    assert b"7654321" not in path.read_bytes()


@pytest.mark.parametrize("name", ["m.nii", "m.nii.gz", "m.mha", "m.nrrd", "m.seq.nrrd", "m.tif"])
def test_the_masks_of_a_long_cine_are_never_all_in_memory(tmp_path, name):
    square = np.array([(10.0, 10), (10, 50), (30, 50), (30, 10)])
    masks = paint({index: {300: square + index} for index in range(150)}, (150, 256, 256))
    us.write_mask(tmp_path / name, masks[:2])  # imports the format's libraries
    tracemalloc.start()
    us.write_mask(tmp_path / name, masks)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < masks.nbytes / 5
    np.testing.assert_array_equal(us.read(tmp_path / name).data, masks)
