import shutil

import napari
import npe2
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from napari.components import ViewerModel
from napari.errors import MultipleReaderError
from napari.layers import Image, Labels
from pydicom.data import get_testdata_file
from qtpy.QtWidgets import QFileDialog

import napari_usseg as us
from napari_usseg.base.timing import times_of
from napari_usseg.io.masks import write_mask
from napari_usseg.io.scan import spacing_from_line
from napari_usseg.measure.tables import outline_row
from napari_usseg.plugin.layers.calibration import calibrate
from napari_usseg.plugin.layers.view import view_of
from napari_usseg.plugin.reader import get_reader, open_folder


@pytest.fixture(autouse=True)
def discovered():
    npe2.PluginManager.instance().discover()


@pytest.fixture
def model(monkeypatch):
    viewer = ViewerModel()
    monkeypatch.setattr(napari, "current_viewer", lambda: viewer)
    return viewer


def test_scanner_files_open_in_real_units(model, scanner_file):
    name, shape, mm, seconds = scanner_file
    (layer,) = model.open(get_testdata_file(name), plugin="napari-usseg")
    view = view_of(layer)
    assert isinstance(layer, Image)
    assert layer.data.shape[: layer.ndim] == layer.metadata["scan"].shape == shape
    assert view.spacing == (mm and pytest.approx((mm, mm), abs=1e-4))
    assert view.frame_time == (seconds and pytest.approx(seconds))


@pytest.mark.parametrize(
    "name",
    [
        *("ABCDEFGHIJKLMN"[:n] for n in range(1, 15)),
        "1.2.840.7",
        "1.2.840.113619",
        "a.IMA",
        "a.001",
    ],
)
def test_dicom_without_an_extension(model, tmp_path, name):
    shutil.copy(get_testdata_file("OBXXXX1A.dcm"), tmp_path / name)
    assert model.open(tmp_path / name, plugin="napari-usseg")[0].name == name


def test_other_files_are_left_to_other_readers(tmp_path):
    (tmp_path / "README").write_text("hello")
    assert get_reader(str(tmp_path / "README")) is None
    assert get_reader(str(tmp_path)) is None


@pytest.mark.parametrize(
    "suffix", [".h5", ".hdf5", ".nd2", ".jp2", ".parquet", ".geojson", ".h264", ".mp3", ".zarr"]
)
def test_other_formats_are_not_claimed(tmp_path, suffix):
    path = tmp_path / f"experiment_0001{suffix}"
    path.mkdir() if suffix == ".zarr" else path.touch()
    readers = npe2.PluginManager.instance().iter_compatible_readers(str(path))
    assert "napari-usseg" not in {reader.plugin_name for reader in readers}


def test_a_folder_of_frames_opens_and_a_zarr_store_is_left_alone(model, tmp_path):
    for index in range(3):
        write_mask(tmp_path / f"{index}.png", np.arange(200).reshape(10, 20))
    (layer,) = model.open(tmp_path, plugin="napari-usseg")
    assert layer.metadata["scan"].shape == (3, 10, 20)
    with pytest.raises(MultipleReaderError, match="napari-usseg"):  # so a drop asks which
        model.open(tmp_path, plugin=None)
    (tmp_path / "zarr.json").write_text("{}")
    readers = npe2.PluginManager.instance().iter_compatible_readers(str(tmp_path))
    assert {reader.plugin_name for reader in readers} == {"napari"}


def test_the_file_menu_opens_a_folder(user, tmp_path, monkeypatch):
    for index in range(3):
        write_mask(tmp_path / f"{index}.png", np.arange(200).reshape(10, 20))
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda **_: str(tmp_path))
    npe2.PluginManager.instance().commands.execute("napari-usseg.open_folder")
    assert user.viewer.layers[-1].data.shape == (3, 10, 20)


def test_a_line_calibrates_pixels_that_are_not_square(model, tmp_path):
    source = pydicom.dcmread(get_testdata_file("examples_rgb_color.dcm"))
    source.PixelAspectRatio = [4, 3]
    source.save_as(tmp_path / "a.dcm")
    view = view_of(model.open(tmp_path / "a.dcm", plugin="napari-usseg")[0])
    assert view.spacing is None
    assert outline_row(np.ones((30, 40), bool), view.source.scale_at())[
        "area_px2"
    ] == pytest.approx(1600)
    calibrate(view, spacing_from_line([(0, 5), (100, 5)], 40, view.scale), None)
    assert view.source.scale_at() == pytest.approx((0.4, 0.3))


def test_uneven_times_hold_until_a_rate_is_set(model, tmp_path):
    source = pydicom.dcmread(get_testdata_file("examples_ybr_color.dcm"))
    source.FrameIncrementPointer, source.FrameTimeVector = 0x00181065, [0, *[20] * 28, 500]
    source.save_as(tmp_path / "a.dcm")
    view = view_of(model.open(tmp_path / "a.dcm", plugin="napari-usseg")[0])
    assert times_of(view.frame_time, 30)[[5, 29]] == pytest.approx([0.1, 1.06])
    calibrate(view, None, 0.02)
    assert times_of(view.frame_time, 30)[29] == pytest.approx(0.58)


def test_a_folder_or_a_stack_of_files_is_a_cine(model, tmp_path):
    frames = np.random.default_rng(0).integers(0, 256, (11, 20, 30))
    for index, frame in enumerate(frames):
        write_mask(tmp_path / f"{index}.png", frame)
    open_folder(tmp_path)
    model.open(sorted(tmp_path.iterdir()), stack=True, plugin="napari-usseg")
    np.testing.assert_array_equal([np.asarray(layer.data) for layer in model.layers], [frames] * 2)


@pytest.mark.parametrize(("name", "open_first"), [("echo_gt.nii.gz", False), ("drawn.tif", True)])
def test_labels_fit_their_image(model, tmp_path, name, open_first):
    source = shutil.copy(get_testdata_file("OBXXXX1A_2frame.dcm"), tmp_path / "echo.dcm")
    labels = np.zeros(us.read(source).shape, np.uint8)
    labels[1, 200:300, 300:400] = 3
    write_mask(tmp_path / name, labels)
    files = [source, tmp_path / name]
    for file in files if open_first else files[::-1]:
        model.open(file, plugin="napari-usseg")
    image, layer = model.layers["echo"], model.layers[name.split(".")[0]]
    assert isinstance(layer, Labels)
    np.testing.assert_array_equal(layer.data, labels)
    assert (tuple(layer.scale), layer.units) == (tuple(image.scale), image.units)


@pytest.mark.parametrize("open_first", [False, True])
def test_reoriented_labels_fit_their_image(model, tmp_path, open_first):
    pixels = np.random.default_rng(0).integers(0, 256, (3, 20, 30), dtype=np.uint8)
    image = sitk.GetImageFromArray(pixels, isVector=False)
    sitk.WriteImage(image, tmp_path / "echo.nrrd")
    sitk.WriteImage(sitk.DICOMOrient(image > 127, "RAS"), tmp_path / "echo_seg.nii")
    if open_first:
        model.open(tmp_path / "echo.nrrd", plugin="napari-usseg")
    (layer,) = model.open(tmp_path / "echo_seg.nii", plugin="napari-usseg")
    np.testing.assert_array_equal(layer.data, pixels > 127)


def test_a_cine_shows_in_a_real_window(user):
    viewer = user.viewer
    (layer,) = viewer.open(get_testdata_file("examples_ybr_color.dcm"), plugin="napari-usseg")
    viewer.dims.set_current_step(0, 29)
    user.wait()
    assert tuple(layer.get_value((29 * 0.033333, 100, 160))) == tuple(layer.data[29][100, 160])


def test_pixel_shape_and_uneven_times_reach_the_measure_table(user, tmp_path):
    source = pydicom.dcmread(get_testdata_file("examples_ybr_color.dcm"))
    source.PixelAspectRatio = [2, 1]
    source.FrameIncrementPointer, source.FrameTimeVector = 0x00181065, [0, *[20] * 28, 500]
    source.save_as(tmp_path / "a.dcm")
    (image,) = user.viewer.open(tmp_path / "a.dcm", plugin="napari-usseg")
    labels = np.zeros((30, 240, 320), np.uint8)
    labels[[5, 29], 100:130, 140:180] = 1
    user.viewer.add_labels(labels, scale=image.scale, units=image.units)
    panel = user.dock("Exam")
    user.press(panel.readings.whole)
    assert [row["time_s"] for row in panel.results.frames] == pytest.approx([0.1, 1.06])
    assert panel.results.frames[0]["area_px2"] == pytest.approx(2400, rel=0.01)
