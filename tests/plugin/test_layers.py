"""Between layers and arrays. No window is needed."""

import dask.array as da
import numpy as np
import pytest
from napari.components import ViewerModel
from napari.layers import Image, Labels, Points, Shapes

from napari_usseg import InputError
from napari_usseg.geometry.contours import signed_area
from napari_usseg.io.scan import Scan, ScreenRegion
from napari_usseg.plugin.layers.calibration import calibrate
from napari_usseg.plugin.layers.labels import labels_on
from napari_usseg.plugin.layers.prompts import read_prompt
from napari_usseg.plugin.layers.stack import DrawnStack
from napari_usseg.plugin.layers.view import LayerFrames, place_like, view_of

VOLUME = np.arange(4 * 30 * 40, dtype=np.uint16).reshape(4, 30, 40)
BLANK = np.zeros((60, 80), dtype=np.uint8)


@pytest.mark.parametrize(
    ("data", "options", "expected"),
    [
        (VOLUME, {}, VOLUME[2]),
        (VOLUME, {"scale": (0.04, 0.3, 0.2), "translate": (7, 1, 2)}, VOLUME[2]),
        (da.from_array(VOLUME, chunks=(1, 30, 40)), {}, VOLUME[2]),
        ([VOLUME, VOLUME[:, ::2, ::2]], {"multiscale": True}, VOLUME[2]),
        (np.stack([VOLUME] * 3, -1), {"rgb": True}, np.stack([VOLUME[2]] * 3, -1)),
    ],
    ids=["plain", "placed", "lazy", "multiscale", "rgb"],
)
def test_the_frame_in_view_is_read_at_full_size(data, options, expected):
    viewer = ViewerModel()
    layer = viewer.add_image(data, **options)
    viewer.dims.set_current_step(0, 2)
    view = view_of(layer, viewer=viewer)
    assert view.frame == 2
    np.testing.assert_array_equal(view.frames[view.frame], expected)


def test_rolled_axes_give_the_plane_on_screen():
    viewer = ViewerModel()
    layer = viewer.add_image(VOLUME)
    viewer.dims.order = (2, 1, 0)
    view_of(layer, 17, viewer).show_in(viewer)
    view = view_of(layer, viewer=viewer)
    np.testing.assert_array_equal(view.frames[view.frame], VOLUME[:, :, 17])


def test_a_frame_that_does_not_exist_is_refused():
    with pytest.raises(InputError, match="frames 0 to 3, not 4"):
        view_of(Image(VOLUME), 4)


def test_calibration_is_read_in_millimetres_and_seconds():
    view = view_of(Image(VOLUME, scale=(40, 0.03, 0.05), units=("ms", "cm", "cm"), rotate=None))
    assert view.spacing == pytest.approx((0.3, 0.5))
    assert view.frame_time == pytest.approx(0.04)
    turned = view_of(Image(BLANK, scale=(0.3, 0.5), rotate=30, units="mm"))
    assert turned.spacing == pytest.approx((0.3, 0.5))


def test_a_scale_without_units_is_no_calibration_but_gives_the_aspect():
    view = view_of(Image(BLANK, scale=(2, 1)))
    assert view.spacing is None
    assert view.source.setting_at(())["spacing"] == (2, 1)


def test_the_panes_own_scale_holds_until_the_user_calibrates():
    panes = (ScreenRegion(0, 0, 59, 39, (0.2, 0.2)), ScreenRegion(0, 40, 59, 79, (0.5, 0.5)))
    view = view_of(Image(BLANK, metadata={"scan": Scan(BLANK, panes=panes)}))
    assert [view.source.scale_at([(30, col)]) for col in (10, 60)] == [(0.2, 0.2), (0.5, 0.5)]
    assert view.source.setting_at([(30, 60)])["valid"].sum() == 60 * 40
    calibrate(view, (0.1, 0.1), None)
    assert view.source.scale_at([(30, 60)]) == pytest.approx((0.1, 0.1))


def test_points_in_other_units_land_on_a_rotated_and_shifted_image():
    image = Image(BLANK, scale=(0.5, 0.25), rotate=90, translate=(100, 20), units="mm")
    # Pixel (10, 40) is 5 mm down and 10 mm across; a quarter turn takes that to (-10, 5).
    points = Points([[(100 - 10) / 10 / 2, (20 + 5) / 10 / 2]], scale=(2, 2), units="cm")
    prompt = read_prompt(points, view_of(image))
    assert prompt.kind == "point"
    np.testing.assert_allclose(prompt.points, [[10, 40]])


@pytest.mark.parametrize(
    "place",
    [{"scale": (-2, 3), "rotate": 25}, {"shear": [0.3], "translate": (4, 5), "units": "mm"}],
)
def test_a_layer_is_put_exactly_on_another(place):
    image, other = Image(BLANK, **place), Points(ndim=2, scale=(5, 7), rotate=10)
    place_like(image, [other])
    np.testing.assert_allclose(other.data_to_world((3, 11)), image.data_to_world((3, 11)))
    assert other.units == image.units


def test_only_the_frame_in_view_prompts():
    points = Points([[0, 5, 5], [2, 9, 9], [2, 20, 5], [2, 20, 15]])
    kinds = [read_prompt(points, view_of(Image(VOLUME), frame)) for frame in range(3)]
    assert [prompt and prompt.kind for prompt in kinds] == ["point", None, "landmarks"]


def test_shapes_become_boxes_and_contours():
    corners = np.array([[5, 5], [5, 25], [15, 25], [15, 5]])
    view = view_of(Image(BLANK))
    box = read_prompt(Shapes([corners], shape_type="rectangle", scale=(2, 2)), view)
    assert (box.kind, box.points.tolist()) == ("box", [[10, 10], [30, 50]])
    ellipse = read_prompt(Shapes([corners], shape_type="ellipse"), view)
    assert abs(signed_area(ellipse.points)) == pytest.approx(np.pi * 5 * 10, rel=0.01)
    assert read_prompt(Shapes([corners], shape_type="rectangle", rotate=20), view).kind == "contour"


def test_paint_is_a_contour_and_a_dab_is_a_click():
    view, painted = view_of(Image(BLANK)), Labels(BLANK.copy())
    painted.paint((20, 30), 4)
    dab = read_prompt(painted, view)
    assert dab.kind == "point"
    np.testing.assert_allclose(dab.points, [[20, 30]], atol=0.1)
    painted.data[10:40, 20:60] = 4
    assert signed_area(read_prompt(painted, view).points) == pytest.approx(1200, rel=0.01)


@pytest.mark.parametrize(
    ("layer", "cause"),
    [(Points([[1, 1], [5, 5]]), "not 2"), (Shapes([[[1, 1], [5, 5]]], shape_type="line"), "line")],
)
def test_marks_that_are_no_prompt_say_why(layer, cause):
    with pytest.raises(InputError, match=cause):
        read_prompt(layer, view_of(Image(BLANK)))


def test_labels_on_a_coarser_grid_are_brought_to_the_image():
    coarse = np.zeros((30, 40), dtype=np.uint8)
    coarse[5:10, 10:20] = 3
    read = labels_on(Labels(coarse, scale=(2, 2), translate=(0.5, 0.5)), view_of(Image(BLANK)))
    np.testing.assert_array_equal(read(0), np.kron(coarse, np.ones((2, 2))))


KEYS = [
    2,
    -1,
    ...,
    (slice(1, 3), 4),
    (1, slice(3, 9), slice(None, None, 2)),
    (..., 7),
    ([3, 0, 3], [1, 2, 3], [4, 5, 6]),
    (slice(None, None, -1), [1, 2]),
    VOLUME % 97 == 0,
]


@pytest.mark.parametrize("axes", [(1, 2), (0, 2), (0, 1)])
def test_a_drawn_stack_reads_and_writes_like_an_array(axes):
    cine = LayerFrames(VOLUME, VOLUME.shape, axes)
    stack, dense = DrawnStack(cine, cine.__getitem__, VOLUME.dtype), VOLUME.copy()
    for value, key in enumerate(KEYS):
        np.testing.assert_array_equal(stack[key], dense[key], strict=True)
        if key is not ...:
            stack[key] = dense[key] = value
    np.testing.assert_array_equal(stack, dense)
    assert ((stack == 3).sum(), stack.max()) == ((dense == 3).sum(), dense.max())
    stack.take_painted()
    np.testing.assert_array_equal(stack, VOLUME)


def test_a_drawn_stack_draws_only_the_frame_that_is_read():
    drawn = []
    cine = LayerFrames(None, (1000, 2048, 2048), (1, 2))
    stack = DrawnStack(cine, lambda frame: drawn.append(frame) or np.ones((2048, 2048), np.uint8))
    assert stack[731, 5, 5] == 1
    assert drawn == [731]
