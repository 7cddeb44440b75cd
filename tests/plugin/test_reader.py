import shutil

import napari
import npe2
import numpy as np
import pytest
import SimpleITK as sitk
from napari.components import ViewerModel
from napari.layers import Image, Labels
from pydicom.data import get_testdata_file

import napari_usseg as us
from napari_usseg.io.masks import write_mask
from napari_usseg.plugin.layers.view import view_of
from napari_usseg.plugin.reader import get_reader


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


@pytest.mark.parametrize("name", ["I1", "IM000001", "1.2.840.113619.2.7"])
def test_dicom_without_an_extension(model, tmp_path, name):
    shutil.copy(get_testdata_file("OBXXXX1A.dcm"), tmp_path / name)
    assert model.open(tmp_path / name, plugin="napari-usseg")[0].name == name


def test_other_files_are_left_to_other_readers(tmp_path):
    (tmp_path / "README").write_text("hello")
    assert get_reader(str(tmp_path / "README")) is None
    assert get_reader(str(tmp_path)) is None


def test_a_folder_or_a_stack_of_files_is_a_cine(model, tmp_path):
    frames = np.random.default_rng(0).integers(0, 256, (11, 20, 30))
    for index, frame in enumerate(frames):
        write_mask(tmp_path / f"{index}.png", frame)
    model.open(tmp_path, plugin="napari-usseg")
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
