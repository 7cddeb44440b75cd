"""The functions from layers to layers, as the console uses them."""

import numpy as np
import pytest
from napari.layers import Image, Labels, Points, Shapes
from scipy import ndimage

import napari_usseg as us
from napari_usseg import plugin
from napari_usseg.geometry.masks import rasterise
from napari_usseg.plugin import demo
from napari_usseg.speckle import phantoms

PLACE = {
    "scale": (0.04, 0.3, 0.3),
    "translate": (0, 5, -7),
    "units": ("s", "mm", "mm"),
    "axis_labels": ("t", "y", "x"),
    "affine": [[1, 0, 0, 0], [0, 0.8, -0.6, 3], [0, 0.6, 0.8, 0], [0, 0, 0, 1]],
}


@pytest.fixture(scope="module")
def pool():
    """A stack whose frame 1 is the phantom, a click in it, and the true mask."""
    pixels, mask = phantoms.three_lobes(128)
    stack = np.stack([np.zeros_like(pixels), pixels])
    return Image(stack, **PLACE), Points([[1, *np.argwhere(mask).mean(axis=0)]], **PLACE), mask


def assert_on(image, layers):
    for layer in layers:
        np.testing.assert_allclose(layer.data_to_world((1, 9, 4)), image.data_to_world((1, 9, 4)))
        assert (layer.units, layer.axis_labels) == (image.units, image.axis_labels)


@pytest.mark.parametrize("name", ["segment_layers", "snake_layers", "variational_layers"])
def test_the_engines_give_labels_and_an_editable_outline(pool, name):
    image, click, mask = pool
    labels, outline = layers = getattr(plugin, name)(image, click, frame=1)
    assert us.dice(labels.data[1], mask) > 0.93
    assert not labels.data[0].any()
    (vertices,) = outline.data
    assert len(vertices) <= 50
    assert us.dice(rasterise(vertices[:, 1:], mask.shape), labels.data[1]) > 0.98
    assert_on(image, layers)


def test_the_snake_shows_each_level(pool):
    labels, _, levels = plugin.snake_layers(*pool[:2], frame=1, show_levels=True, levels=2)
    assert levels.nshapes == len(labels.metadata["segmentation"].levels) > 1


@pytest.mark.parametrize("prompted", [True, False])
def test_the_start_contour_can_prompt_the_snake(pool, prompted):
    image, click, mask = pool
    (start,) = plugin.start_layers(image, click if prompted else None, frame=1)
    drawn = start.data[0].copy()
    assert us.dice(plugin.snake_layers(image, start, frame=1)[0].data[1], mask) > 0.93
    np.testing.assert_array_equal(start.data[0], drawn)


def test_the_mixture_finds_the_pool(pool):
    image, _, mask = pool
    posterior, ml, icm = layers = plugin.mixture_layers(image, frame=1)
    assert np.sqrt(icm.metadata["mixture"].alpha_squared) == pytest.approx([20, 45], rel=0.15)
    assert posterior.data[1][mask].mean() > posterior.data[1][~mask].mean() + 0.15
    assert min(us.dice(layer.data[1] == 1, mask) for layer in (ml, icm)) > 0.8
    assert_on(image, layers)


def test_a_prompt_on_another_frame_is_named(pool):
    with pytest.raises(us.InputError, match="marks nothing on frame 0"):
        plugin.segment_layers(*pool[:2], frame=0)


def test_training_takes_the_painted_frames_with_the_chosen_label(cine):
    stack = np.zeros(cine.mask.shape, dtype=np.uint8)
    stack[[0, 3, 6]], stack[9] = 2 * cine.mask[[0, 3, 6]], cine.mask[9]
    stack[12] = stack[0]
    prior = plugin.train_from_layers(Labels(stack, name="mine"), label=2)
    assert (prior.label_count, prior.has_appearance) == (3, False)
    assert "mine, frame 12" in prior.report.skipped[0]
    names = [layer.name for layer in plugin.prior_layers(prior, stack[[0, 3, 6]] > 0)]
    assert names == ["training shapes", "reconstructions", "shape modes"]


def test_training_takes_shapes_and_images(cine):
    polygons = [np.insert(cine.contour[i][::2], 0, i, axis=1) for i in (0, 2, 4, 6)]
    shapes = Shapes(polygons, shape_type="polygon")
    assert plugin.train_from_layers(shapes).label_count == 4
    prior = plugin.train_from_layers(shapes, Image(cine.image), effort=0.2)
    result = us.segment(cine.image[5], landmarks=cine.landmarks[5], prior=prior)
    assert prior.has_appearance
    assert us.dice(result.mask, cine.mask[5]) > 0.9


def test_several_structures_are_learned_from_layers_and_come_back_as_layers(cine):
    wall = ndimage.binary_dilation(cine.mask, np.ones((1, 3, 3)), 8) & ~cine.mask
    stack = (4 * cine.mask + 7 * wall).astype(np.uint8)
    stack[1::2], stack[:, :5, :5] = 0, 9
    structures, image = {"cavity": 4, "wall": 7}, Image(cine.image)
    prior = plugin.train_from_layers(Labels(stack), image, structures=structures, effort=0.1)
    assert (prior.structures, prior.label_count) == (structures, 8)
    labels, shapes = plugin.segment_layers(image, None, prior, frame=3)
    assert us.dice(labels.data[3] == 4, cine.mask[3]) > 0.9
    assert us.dice(labels.data[3] == 7, wall[3]) > 0.7
    assert list(shapes.features["label"]) == [4, 7, 7]  # the wall is a ring
    assert plugin.train_from_layers(shapes, structures=structures).structures == structures


def test_without_a_display_the_demo_writes_a_picture(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(demo, "has_display", lambda: False)
    demo.main([])
    picture = us.read(tmp_path / "overlay.png").pixels.astype(int)
    assert np.count_nonzero(np.ptp(picture, axis=-1) > 150) > 200
