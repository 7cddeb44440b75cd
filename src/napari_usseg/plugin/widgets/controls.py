"""Small controls that several widgets use."""

from collections.abc import Callable, Iterable
from itertools import filterfalse
from typing import Any

from napari.layers import Labels, Layer, Shapes
from qtpy.QtCore import QEvent, QSize
from qtpy.QtWidgets import (
    QComboBox,
    QDoubleSpinBox,
    QHBoxLayout,
    QScrollArea,
    QSizePolicy,
    QSpinBox,
    QWidget,
)

from napari_usseg.annotation.records import MAX_LABEL
from napari_usseg.plugin.display.signals import Connections
from napari_usseg.plugin.display.viewer_state import ViewerState
from napari_usseg.plugin.layers.overlapping import scan_under
from napari_usseg.plugin.layers.style import RESULT, is_live

_LEAST_FILLED = 90  # pixels


class Chooser(QComboBox):
    """A drop-down list of Python values. `activated` fires only when the user chooses."""

    def __init__(self, options: Callable[[], Iterable[tuple[str, Any]]]) -> None:
        super().__init__()
        self._options = options
        self._values: list[Any] = []
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.setMinimumContentsLength(4)
        self.refresh()

    @property
    def value(self) -> Any:
        """The chosen value; None if there is nothing to choose."""
        return self._values[self.currentIndex()] if self._values else None

    def show_value(self, value: Any) -> None:
        """Show `value` as chosen, if it is on the list."""
        if value in self._values:
            self.setCurrentIndex(self._values.index(value))

    def choose(self, value: Any) -> None:
        """Choose `value` as the user would."""
        self.setCurrentIndex(self._values.index(value))
        self.activated.emit(self.currentIndex())

    def refresh(self) -> None:
        """Read the options again, and keep the choice if it is still among them."""
        chosen, options = self.value, list(self._options())
        self._values = [value for _, value in options]
        self.clear()
        self.addItems([name for name, _ in options])
        self.show_value(chosen)


class FittedScrollArea(QScrollArea):
    """As high as its content where there is room, and else with a scroll bar.

    One that `fills` asks for little, and takes the room that is left.
    """

    def __init__(self, content: QWidget, fills: bool = False) -> None:
        super().__init__()
        self._content, self._fills = content, fills
        self.setWidget(content)
        self.setWidgetResizable(True)
        self.setFrameShape(QScrollArea.Shape.NoFrame)
        height = QSizePolicy.Policy.Expanding if fills else QSizePolicy.Policy.Maximum
        self.setSizePolicy(QSizePolicy.Policy.Preferred, height)

    def sizeHint(self) -> QSize:
        """Qt's own hint stops at 24 lines, and misses later changes."""
        if self._fills:
            return QSize(0, _LEAST_FILLED)
        return QSize(0, self._content.sizeHint().height() + 2 * self.frameWidth())

    def event(self, event: Any) -> bool:
        """Follow the content when it folds or unfolds."""
        if event.type() == QEvent.Type.LayoutRequest:
            self.updateGeometry()
        return super().event(event)


def layer_chooser(
    state: ViewerState, connections: Connections, wanted: Callable[[Layer], bool], nothing: str = ""
) -> Chooser:
    """A list that follows the viewer's `wanted` layers, led by an entry for None if it is named.

    It leaves out the layers of a scan that no image layer holds: they would be read on another.
    """

    def options() -> list[tuple[str, Any]]:
        present = filterfalse(state.visibility.is_absent, reversed(state.viewer.layers))
        layers = [(layer.name, layer) for layer in present if wanted(layer)]
        return [(nothing, None), *layers] if nothing else layers

    chooser, events = Chooser(options), state.viewer.layers.events
    for event in (events.inserted, events.removed, events.renamed, state.switched):
        connections.add(event, chooser.refresh)
    return chooser


def user_layers(*types: type[Layer]) -> Callable[[Layer], bool]:
    """The test for layers of these types that the plugin does not keep up to date."""
    return lambda layer: isinstance(layer, types) and not is_live(layer)


def labels_chooser(state: ViewerState, connections: Connections) -> Chooser:
    """A list of the user's Labels and Shapes layers, set to one of the current scan's."""
    chooser = layer_chooser(state, connections, user_layers(Labels, Shapes), "None")

    def follow() -> None:
        """Choose the topmost layer of the current scan, and never one of another scan."""
        chooser.refresh()
        image, layers = state.current and state.current.view.layer, state.viewer.layers
        candidates = (layer for layer in reversed(layers) if user_layers(Labels, Shapes)(layer))
        own = (each for each in candidates if scan_under(each, layers, state.scans) is image)
        is_absent = state.visibility.is_absent
        offered = (each for each in own if RESULT not in each.metadata and not is_absent(each))
        chooser.show_value(next(offered, None))

    def on_inserted(event: Any) -> None:
        if RESULT not in event.value.metadata:
            follow()

    connections.add(state.switched, follow)
    connections.add(state.viewer.layers.events.inserted, on_inserted)
    follow()
    return chooser


def scan_chooser(state: ViewerState, connections: Connections, nothing: str = "") -> Chooser:
    """A list of the scans."""
    return layer_chooser(state, connections, lambda layer: layer in state.scans, nothing)


def image_chooser(state: ViewerState, connections: Connections) -> Chooser:
    """A list of the scans, tied to the viewer's current one."""
    chooser = scan_chooser(state, connections)

    def follow() -> None:
        chooser.show_value(state.current and state.current.view.layer)

    chooser.activated.connect(lambda: state.show_scan(chooser.value))
    connections.add(state.switched, follow)
    follow()
    return chooser


def number_box(low: float, high: float, value: float, unit: str = "") -> Any:
    """A spin box, for whole numbers if `low` is an int."""
    box: Any = QSpinBox() if isinstance(low, int) else QDoubleSpinBox()
    box.setRange(low, high)
    box.setValue(value)
    box.setSuffix(unit and f" {unit}")
    return box


def label_spinner(state: ViewerState, connections: Connections) -> QSpinBox:
    """A number tied to the viewer's current structure, with its name if it has one."""
    spinner = number_box(1, MAX_LABEL, state.choices.label)
    spinner.setKeyboardTracking(False)
    spinner.valueChanged.connect(lambda label: setattr(state.choices, "label", label))
    connections.add(state.choices.events.label, lambda label: spinner.setValue(label))

    def show_name() -> None:
        reading, label = state.reading, state.choices.label
        structure = reading.state.structures.get(label) if reading else None
        spinner.setSuffix(f": {structure.name}" if structure else "")

    connections.add(state.changed, show_name)
    show_name()
    return spinner


def row_of(*controls: QWidget) -> QWidget:
    """Controls side by side."""
    row = QWidget()
    layout = QHBoxLayout(row)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(4)
    for control in controls:
        layout.addWidget(control)
    return row
