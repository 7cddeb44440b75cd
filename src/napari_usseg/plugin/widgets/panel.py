"""What every widget has: a form, a line of status, and progress with Cancel."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, cast

from napari.components import ViewerModel
from napari.layers import Layer
from qtpy.QtCore import QEvent, Qt
from qtpy.QtWidgets import (
    QDockWidget,
    QFileDialog,
    QFormLayout,
    QLabel,
    QLayout,
    QMainWindow,
    QProgressBar,
    QPushButton,
    QVBoxLayout,
    QWidget,
)

from napari_usseg.annotation.source import Source
from napari_usseg.annotation.warm_up_tasks import drawing
from napari_usseg.base.steps import Step, Steps
from napari_usseg.plugin.display.managed_layers import ManagedLayer
from napari_usseg.plugin.display.signals import Connections, Debouncer
from napari_usseg.plugin.display.viewer_state import ViewerState
from napari_usseg.plugin.display.workspace import UnconfirmedError
from napari_usseg.plugin.layers.view import View
from napari_usseg.plugin.napari_internals import add_unselected
from napari_usseg.plugin.runner import Runner, error_sentence
from napari_usseg.plugin.warm_up import WarmUpTask
from napari_usseg.plugin.widgets.controls import (
    Chooser,
    FittedScrollArea,
    image_chooser,
    label_spinner,
    row_of,
)

_PROGRESS_DELAY_MS = 150  # until the progress bar appears, and between its updates
_COMPILING = "Getting ready. After an install this takes about ten seconds, once."


class Panel(QWidget):
    """A dock widget. Closing it cancels its work and ends its connections."""

    form: QFormLayout
    fills = False
    """Whether the form takes all the height of the dock."""
    warm_up_tasks: tuple[WarmUpTask, ...] = (drawing,)
    """What the widget is about to use, in that order."""

    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__()
        self.state, self.connections = ViewerState.of(napari_viewer), Connections()
        self.viewer = self.state.viewer
        self.state.warming.prepare(self.warm_up_tasks)
        self.status, self.notice = text_label(), text_label(_COMPILING)
        self.bar = QProgressBar()
        self.cancel_button = self.button("Cancel", "Stop at the next step.", self.cancel)
        self._working = row_of(self.bar, self.cancel_button)
        self.answers: dict[str, QPushButton] = {}
        self._answer_row = row_of()
        self._progress = Step("", 0.0)
        self._runners: list[Runner] = []
        self._helpers: list[ManagedLayer] = []
        self._outputs: dict[Layer, str] = {}
        self._to_add: list[Layer] = []
        self._show_progress = Debouncer(self._sync, _PROGRESS_DELAY_MS)
        self._add_next = Debouncer(self._add_one, 1)
        self._docking = Debouncer(self._join_tabs)
        self._docking.ask()
        self._lay_out()
        self.runner = self.add_runner()
        self.connections.add(self.state.warming.ended, self._sync)
        self.connections.add(self.state.switched, lambda: self.say(""))
        self.connections.add(self.state.closed, self._on_image_closed)
        connections = self.connections
        connections.on_close(self._show_progress.drop, self._add_next.drop, self._docking.drop)
        self._is_open = True
        connections.on_close(self._mark_closed)
        self.destroyed.connect(lambda: connections.close())
        self._sync()

    @property
    def busy(self) -> bool:
        """Whether the widget has work under way."""
        return bool(self._to_add) or any(runner.busy for runner in self._runners)

    def add(self, name: str, control: Any, tooltip: str = "") -> Any:
        """Add a row to the form, and return its control."""
        if tooltip:
            control.setToolTip(tooltip)
        self.form.addRow(*((name, control) if name else (control,)))
        return control

    @contextmanager
    def adding_to(self, page: QWidget) -> Iterator[None]:
        """Give `page` a form, to which `add` adds meanwhile."""
        main, self.form = self.form, _form_on(page)
        yield
        self.form = main

    def add_image(self) -> Chooser:
        """Add the row for the image that all widgets work on."""
        chooser = image_chooser(self.state, self.connections)
        return self.add("Image", chooser, "The scan to work on. The frame in view is used.")

    def add_structure(self) -> Any:
        """Add the row for the structure that all widgets work on."""
        spinner = label_spinner(self.state, self.connections)
        return self.add("Structure", spinner, "Its label. Raise it to outline another structure.")

    def button(self, text: str, tooltip: str, action: Callable[[], object]) -> QPushButton:
        """A button whose errors appear in the status line."""

        def act() -> None:
            with self.reporting():
                action()

        button = QPushButton(text)
        button.setToolTip(tooltip)
        button.clicked.connect(act)
        return button

    def add_runner(self) -> Runner:
        """A runner that shows its progress and errors here and ends with the dock."""
        runner = Runner()
        self.watch(runner)
        self.connections.add(runner.failed, self.warn)
        self.connections.on_close(runner.cancel)
        return runner

    def watch(self, runner: Runner) -> None:
        """Show the runner's progress here."""
        self._runners.append(runner)
        self.connections.add(runner.progressed, self._on_step)
        self.connections.add(runner.ended, self._sync)

    def helper_layer(self, make: Callable[[View], Layer]) -> ManagedLayer:
        """A helper layer on the current image, which goes when the widget or the image does."""

        def build() -> Layer:
            self.state.workspace.keep_on_image(managed)
            return make(self.state.workspace.view)

        managed = ManagedLayer(self.viewer, build)
        self._helpers.append(managed)
        self.connections.add(self.state.switched, managed.remove)
        return managed

    def write(self, steps: Steps[None], path: Path) -> Runner:
        """Write a file. Only Cancel stops that: another job does not, nor closing the widget."""
        writer = Runner()
        self.watch(writer)
        self.connections.add(writer.failed, self.warn)
        self.connections.add(writer.succeeded, lambda: self.say(f"Wrote {path.name}."))
        writer.start(steps, lambda _: None)
        return writer

    def when_ready_for(self, source: Source, show: Callable[[], object]) -> None:
        """`ViewerState.when_ready_for`, with errors in the status line. Closing drops the call."""

        def report() -> None:
            if self._is_open:
                with self.reporting():
                    show()

        self.state.when_ready_for(source, report)

    def cancel(self) -> None:
        """Stop the widget's work."""
        for runner in self._runners:
            runner.cancel()
        self.say("Cancelled.")

    def say(self, text: str) -> None:
        """Put a message in the status line."""
        self._set_status(text, "")

    def warn(self, text: str) -> None:
        """Put an error or a warning in the status line."""
        self._set_status(text, "border-left: 3px solid #ff8c1a; padding-left: 4px;")

    def ask(self, question: str, answers: Mapping[str, Callable[[], object]]) -> None:
        """Put a question in the status line, over a button for each answer, until the next one."""
        self.warn(question)

        def answer(action: Callable[[], object]) -> None:
            self.say("")
            action()

        for text, action in answers.items():
            self.answers[text] = self.button(text, question, partial(answer, action))
            cast(QLayout, self._answer_row.layout()).addWidget(self.answers[text])
        self._answer_row.show()

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """Turn an error into a sentence in the status line."""
        try:
            yield
        except UnconfirmedError as error:
            self.ask(str(error), {"Replace it": error.confirm, "Keep it": lambda: None})
        except Exception as error:
            self.warn(error_sentence(error))

    def show_layers(self, layers: list[Layer]) -> None:
        """Add results in place of the last run's. One that the user edited or renamed stays."""
        for layer, name in self._outputs.items():
            if layer in self.viewer.layers and layer.name == name:
                self.viewer.layers.remove(layer)
        self._outputs, self._to_add = {}, list(layers)
        self._add_next.ask()

    def ask_path(self, title: str, filters: dict[str, str], name: str | None = None) -> Path | None:
        """A file to open, or with a suggested `name` one to write. `filters` names each suffix."""
        dialog = QFileDialog(self, title)
        suffixes = {f"{kind} (*{suffix})": suffix for suffix, kind in filters.items()}
        dialog.setNameFilters(list(suffixes))
        if name is None:
            dialog.setFileMode(QFileDialog.FileMode.ExistingFile)
        else:
            dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
            dialog.setDefaultSuffix(next(iter(filters)))
            dialog.filterSelected.connect(lambda chosen: dialog.setDefaultSuffix(suffixes[chosen]))
            dialog.selectFile(name)
        return Path(dialog.selectedFiles()[0]) if dialog.exec() else None

    def event(self, event: Any) -> bool:
        """napari closes a dock by taking its widget out."""
        if event.type() == QEvent.Type.ParentChange and self.parent() is None:
            self.connections.close()
            for helper in self._helpers:
                helper.remove()
            self.deleteLater()  # or else the garbage collector would, on any thread
        return super().event(event)

    def _lay_out(self) -> None:
        """Only the form scrolls, so progress and errors are always in view."""
        body = QWidget()
        self.form = _form_on(body)
        column = QVBoxLayout(self)
        column.setContentsMargins(6, 6, 2, 2)
        messages = self.status, self._answer_row, self.notice
        self._answer_row.hide()
        for part in (FittedScrollArea(body, self.fills), self._working, *messages):
            column.addWidget(part)
        if not self.fills:
            column.addStretch()
        self.setMinimumWidth(330)

    def _join_tabs(self) -> None:
        """Share a dock with the plugin's other widgets. Stacked, each would be too low to use."""
        dock, window = self.parent(), self.window()
        if not isinstance(dock, QDockWidget) or not isinstance(window, QMainWindow):
            return
        dock.setWindowTitle(dock.windowTitle().partition(" (")[0])  # a tab has little room
        for other in window.findChildren(QDockWidget):
            beside = window.dockWidgetArea(other) == window.dockWidgetArea(dock)
            docked = other is not dock and other.isVisible() and not other.isFloating()
            if beside and docked and isinstance(other.widget(), Panel):
                window.tabifyDockWidget(other, dock)
                dock.show()
                dock.raise_()
                return

    def _mark_closed(self) -> None:
        self._is_open = False

    def _on_image_closed(self) -> None:
        """The current image is gone, so work on it is of no use."""
        self._to_add = []
        self.runner.cancel()

    def _set_status(self, text: str, style: str) -> None:
        self.status.setText(text)
        self._answer_row.hide()
        while self.answers:
            button = self.answers.popitem()[1]
            button.hide()
            button.deleteLater()
        if style != self.status.styleSheet():
            self.status.setStyleSheet(style)

    def _on_step(self, step: Step) -> None:
        self._progress = step
        self._show_progress.ask()

    def _sync(self) -> None:
        self.bar.setFormat(self._progress.label)
        self.bar.setValue(round(100 * self._progress.fraction))
        self._working.setVisible(any(runner.busy for runner in self._runners))
        self.notice.setVisible(self.state.warming.busy)

    def _add_one(self) -> None:
        """napari takes long to add a layer, so the window responds between them."""
        if self._to_add:
            layer, outputs = self._to_add.pop(0), self._outputs
            add_unselected(self.viewer, layer)
            outputs[layer] = layer.name
            for edit in {"data", "paint"} & set(layer.events):
                layer.events[edit].connect(lambda _, edited=layer: outputs.pop(edited, None))
            self._add_next.ask()


def _form_on(page: QWidget) -> QFormLayout:
    form = QFormLayout(page)
    form.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
    form.setContentsMargins(0, 0, 4, 0)
    return form


def text_label(text: str = "") -> QLabel:
    """Text that wraps, can be copied, and is never read as markup."""
    label = QLabel()
    label.setWordWrap(True)
    label.setTextFormat(Qt.TextFormat.PlainText)
    label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    label.setText(text)
    return label
