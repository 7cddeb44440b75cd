"""What holds for every widget and sample, and the papers' widgets."""

from dataclasses import asdict

import npe2
import numpy as np
import pytest
from qtpy.QtCore import QTimer
from qtpy.QtWidgets import (
    QAbstractSpinBox,
    QApplication,
    QCheckBox,
    QComboBox,
    QPushButton,
    QScrollArea,
)

import napari_usseg as us
from napari_usseg.speckle import phantoms

OFFERED = npe2.PluginManifest.from_distribution("napari-usseg").contributions


@pytest.mark.parametrize("name", [widget.display_name for widget in OFFERED.widgets])
def test_a_widget_fits_a_laptop_has_tooltips_and_copes_without_layers(user, name):
    panel = user.dock(name)
    needed = panel.findChild(QScrollArea).widget().minimumSizeHint()
    assert needed.width() <= panel.minimumWidth() + 30
    assert needed.height() <= 640
    kinds = (QPushButton, QComboBox, QAbstractSpinBox, QCheckBox)
    controls = [control for kind in kinds for control in panel.findChildren(kind)]
    assert [control for control in controls if not control.toolTip()] == []
    for button in panel.findChildren(QPushButton):
        if not button.text().endswith("…"):
            user.press(button)
            assert "unexpected" not in panel.status.text()


def test_widgets_share_one_dock_as_tabs(user):
    window = user.viewer.window
    for name in ("Exam", "Segment", "Train prior"):
        user.panels.append(window.add_plugin_dock_widget("napari-usseg", name, tabify=False)[1])
        user.wait()
    assert [panel.visibleRegion().isEmpty() for panel in user.panels] == [True, True, False]


def test_every_widget_is_in_a_menu():
    in_menus = {item.command for items in OFFERED.menus.values() for item in items}
    assert in_menus >= {widget.command for widget in OFFERED.widgets}


@pytest.mark.parametrize(
    ("key", "shapes"),
    [
        ("phantom", [(256, 256)] * 2),
        ("ventricle", [(30, 256, 256)] * 2),
        ("vessel", [(60, 256, 256)] * 2),
        ("echo", [(30, 240, 320)]),
    ],
)
def test_the_samples_open(user, key, shapes):
    layers = user.viewer.open_sample("napari-usseg", key)
    assert [layer.data.shape[: layer.ndim] for layer in layers] == shapes
    assert user.viewer.layers.units is not None


def test_a_file_gets_the_extension_of_the_chosen_format(user, tmp_path):
    def answer():
        dialog = QApplication.activeModalWidget()
        dialog.selectFile(str(tmp_path / "masks"))
        dialog.accept()

    panel = user.dock("Exam")
    QTimer.singleShot(0, answer)
    path = panel.ask_path("Export", {".nii.gz": "NIfTI", ".tif": "TIFF"}, "masks")
    assert path == tmp_path / "masks.nii.gz"


@pytest.fixture
def pool(user):
    image, mask = phantoms.three_lobes(128)
    user.viewer.add_image(image, name="pool")
    return mask


@pytest.mark.parametrize(
    ("name", "settings"),
    [("Multiscale snake", us.SnakeOptions), ("Variational", us.VariationalOptions)],
)
def test_an_engine_starts_with_its_defaults_and_shows_its_steps(user, pool, name, settings):
    click = user.viewer.add_points([np.argwhere(pool).mean(axis=0)])
    panel = user.dock(name)
    assert panel.options.values == asdict(settings())
    panel.prompt.choose(click)
    panel.show_series.setChecked(True)
    user.press(panel.run_button)
    expected = us.segment(
        user.viewer.layers["pool"].data, point=click.data[0], method=user.record.method
    )
    np.testing.assert_array_equal(user.labels(), expected.mask)
    assert panel.series.layer.nshapes >= 1


def test_the_mixture_plots_its_classes_and_replaces_only_untouched_results(painted, user, pool):
    panel = user.dock("ICE mixture")
    user.press(panel.run_button)
    touched = user.viewer.layers["pool ICM labels"]
    touched.paint((5, 5), 9)
    panel.options.restore({"classes": 3})
    user.press(panel.run_button)
    assert len(panel.plot.axes.lines) == 3 + 1
    assert touched in user.viewer.layers
    assert touched.data[5, 5] == 9
    assert sum("ML labels" in layer.name for layer in user.viewer.layers) == 1
    assert panel.image.count() == 1


def test_the_start_contour_prompts_the_snake(user, pool):
    user.press(user.dock("Start contour").run_button)
    snake = user.dock("Multiscale snake")
    snake.prompt.choose(user.viewer.layers["pool start"])
    user.press(snake.run_button)
    assert us.dice(user.labels(), pool) > 0.93
