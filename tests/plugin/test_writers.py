import napari
import npe2
import numpy as np
import pytest
import SimpleITK as sitk
from napari.components import ViewerModel

import napari_usseg as us
from napari_usseg.io.contours import read_contours

TRIANGLE = np.array([[5.0, 10.0], [30.0, 10.0], [30.0, 40.0]])


@pytest.fixture(autouse=True)
def discovered():
    npe2.PluginManager.instance().discover()


@pytest.fixture
def opened(tmp_path, monkeypatch):
    """A viewer that shows a cine whose origin is not zero."""
    image = sitk.GetImageFromArray(np.random.default_rng(0).integers(0, 256, (5, 40, 60), np.uint8))
    image.SetSpacing((0.25, 0.5, 1.0))
    image.SetOrigin((7.0, 8.0, 9.0))
    sitk.WriteImage(image, tmp_path / "echo.mha")
    viewer = ViewerModel()
    monkeypatch.setattr(napari, "current_viewer", lambda: viewer)
    viewer.open(tmp_path / "echo.mha", plugin="napari-usseg")
    return viewer


def test_painted_labels_overlay_the_open_scan(opened, tmp_path):
    image = opened.layers[0]
    layer = opened.add_labels(np.zeros((5, 40, 60), int), scale=image.scale, units=image.units)
    layer.data[2, 10:20, 30:40] = 4
    layer.save(str(tmp_path / "mask.nii.gz"), plugin="napari-usseg")
    mask = sitk.ReadImage(tmp_path / "mask.nii.gz")
    np.testing.assert_array_equal(sitk.GetArrayFromImage(mask), layer.data)
    assert (mask.GetSpacing(), mask.GetOrigin()) == ((0.25, 0.5, 1.0), (7.0, 8.0, 9.0))


def test_a_layer_in_other_units_is_saved_in_millimetres(tmp_path):
    layer = napari.layers.Labels(
        np.ones((3, 8, 9), int), scale=(20, 0.02, 0.03), units=("ms", "cm", "cm")
    )
    layer.save(str(tmp_path / "mask.tif"), plugin="napari-usseg")
    back = us.read(tmp_path / "mask.tif")
    assert (back.spacing, back.frame_time) == (pytest.approx((0.2, 0.3)), pytest.approx(0.02))


@pytest.mark.parametrize("suffix", [".csv", ".zip"])
def test_shapes_are_saved_in_pixels_of_their_image(opened, tmp_path, suffix):
    in_world = np.insert(TRIANGLE * (0.5, 0.25), 0, 3, axis=1)
    layer = opened.add_shapes([in_world], shape_type="polygon", units=opened.layers[0].units)
    layer.save(str(tmp_path / f"a{suffix}"), plugin="napari-usseg")
    np.testing.assert_allclose(read_contours(tmp_path / f"a{suffix}")[3][1], TRIANGLE)


@pytest.mark.parametrize(("given", "saved"), [([5, 2], {2, 5}), ([1, 1], {1, 2})])
def test_every_shape_keeps_or_gets_a_label(tmp_path, given, saved):
    shapes = [TRIANGLE, TRIANGLE + 9]
    layer = napari.layers.Shapes(shapes, shape_type="polygon", features={"label": given})
    layer.save(str(tmp_path / "a.csv"), plugin="napari-usseg")
    assert set(read_contours(tmp_path / "a.csv")[0]) == saved
