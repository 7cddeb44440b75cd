"""Each test fails when napari changes something private that the plugin relies on."""

import re
from pathlib import Path

import numpy as np
import pytest
from napari.components import ViewerModel
from napari.layers import Labels, Points, Shapes
from napari.layers.labels import _labels_key_bindings
from napari.layers.shapes import _shapes_models as shape_models
from napari.layers.shapes import shapes
from napari.layers.shapes._accelerated_triangulate_dispatch import ALWAYS_NUMBA
from napari.utils._proxies import PublicOnlyProxy
from qtpy.QtGui import QOpenGLContext

from napari_usseg.plugin import napari_internals as internals


def test_no_other_module_uses_a_private_name_of_another_object():
    private = re.compile(r"(?<!self)(?<!super\(\))\._[a-z]\w*|from napari\S*\b(?<=\.)_\w+")
    modules = Path(internals.__file__).parent.rglob("*.py")
    users = {path.name for path in modules if private.search(path.read_text(encoding="utf-8"))}
    assert users == {"napari_internals.py"}


def test_the_proxy_gives_up_its_viewer():
    viewer = ViewerModel()
    assert internals.unwrapped(PublicOnlyProxy(viewer)) is viewer


def test_an_object_is_kept_once_for_each_viewer():
    first, second = ViewerModel(), ViewerModel()
    kept = [internals.kept_on(each, "kept", object) for each in (first, first, second)]
    assert kept[0] is kept[1] is not kept[2]


def test_the_canvas_context_is_entered(painted, user):
    canvas = internals.canvas_of(user.viewer).native
    user.wait(canvas.isValid)
    canvas.doneCurrent()
    assert QOpenGLContext.currentContext() is None
    internals.enter_canvas_context(user.viewer)
    assert QOpenGLContext.currentContext() is canvas.context()


def test_rewriting_reports_no_edit_and_draws_once():
    layer, events = Points([[1, 1]]), []
    for emitter in (layer.events.data, layer.events.set_data):
        emitter.connect(lambda event: events.append(event.type))
    with internals.rewriting(layer):
        layer.data = [[2, 2], [3, 3]]
        layer.size = 3
    assert events == ["set_data"]


def test_edits_leave_the_sliders_alone():
    viewer, stops = ViewerModel(), []
    layer = viewer.add_points([[1, 1], [5, 5]])
    for position in (50, 90):
        layer.data = [[1, 1], [position, position]]
        stops.append(viewer.dims.range[0].stop)
        internals.keep_sliders_on_edits(viewer, layer)
    assert stops == [50, 50]


def test_a_layer_is_added_in_its_place_and_not_selected():
    viewer = ViewerModel()
    active, added = viewer.add_points(), Points()
    internals.add_unselected(viewer, added, 0)
    assert (list(viewer.layers), viewer.layers.selection.active) == ([added, active], active)


def test_the_sliders_are_fitted_only_at_the_end():
    viewer = ViewerModel()
    layer = viewer.add_image(np.zeros((3, 8, 8)))
    with internals.rearranging_layers(viewer):
        layer.data, layer.scale = np.zeros((5, 8, 8)), (2, 1, 1)
        assert viewer.dims.range[0] == (0, 2, 1)
    assert viewer.dims.range[0] == (0, 8, 2)


@pytest.mark.parametrize("first", [1, 2])
def test_the_mouse_takes_the_nearest_of_two_close_vertices(first):
    vertices = np.array([(0, 0), (0, 40), (1, 41), (40, 40), (40, 0)], dtype=float)
    layer = Shapes([vertices], shape_type="polygon")
    internals.pick_nearest_vertex(layer)
    layer.mode, layer.selected_data = "vertex_remove", {0}
    assert layer.get_value(vertices[first]) == (0, first)
    internals.end_redirections(layer)
    assert layer.get_value(vertices[first]) == (0, 2)


def test_the_undo_keys_of_labels_are_redirected_until_that_ends():
    layer, calls = Labels(np.zeros((4, 4), np.uint8)), []
    internals.redirect_undo(layer, lambda: calls.append("undo"), lambda: calls.append("redo"))
    for _ in range(2):
        _labels_key_bindings.undo(layer)
        _labels_key_bindings.redo(layer)
        internals.end_redirections(layer)
    assert calls == ["undo", "redo"]


def test_saving_is_redirected(tmp_path):
    layer = Shapes(ndim=2)
    internals.redirect_saving(layer, Shapes([[[0, 0], [7, 9]]]).as_layer_data_tuple)
    layer.save(str(tmp_path / "shapes.csv"), plugin="napari")
    assert "rectangle" in (tmp_path / "shapes.csv").read_text()


def test_shapes_need_no_kernel_of_naparis():
    internals.use_plain_shape_helpers()
    for module in (shape_models._polygon_base, shape_models.shape):
        assert not any(hasattr(getattr(module, name, None), "py_func") for name in ALWAYS_NUMBA)
    layer = Shapes([[(0, 0), (0, 8), (0, 8), (6, 8), (6, 0)]], shape_type="polygon")
    assert layer.get_value((3, 4))[0] == 0


def test_the_shape_kernels_can_be_compiled_early(monkeypatch):
    calls = []
    monkeypatch.setattr(shapes, "warmup_numba_cache", lambda: calls.append(1))
    internals.compile_shape_kernels()
    assert calls == [1]
