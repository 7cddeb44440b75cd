"""The papers' steps: the start contour, the snake and the variational engine."""

from collections.abc import Callable, Mapping
from dataclasses import asdict
from functools import partial
from typing import Any

from napari.components import ViewerModel
from qtpy.QtWidgets import QCheckBox

from napari_usseg.base import palette
from napari_usseg.base.steps import Step
from napari_usseg.base.types import Array
from napari_usseg.io.record import Record
from napari_usseg.plugin.display.signals import Debouncer
from napari_usseg.plugin.functions.outline import (
    ENGINE_OPTIONS,
    engine_arguments,
    polygon_layer,
    show_series,
    snake_layers,
    start_layers,
    start_steps,
    variational_layers,
)
from napari_usseg.plugin.layers import style
from napari_usseg.plugin.layers.view import View
from napari_usseg.plugin.widgets.form import FunctionForm
from napari_usseg.plugin.widgets.priors import PriorChooser
from napari_usseg.plugin.widgets.segment import OutliningPanel
from napari_usseg.workflow.result import Segmentation

_MOST_SHOWN, _PREVIEW_MS = 8, 80


class StartWidget(OutliningPanel):
    """Makes an editable start contour, which can then be the prompt of either engine."""

    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__(napari_viewer)
        self.prior = PriorChooser(self)
        paper = asdict(ENGINE_OPTIONS["snake"].paper())
        self.options = FunctionForm(
            self, start_layers, ("polarity", "formulation"), lambda _: paper
        )
        hint = "Without any prompt, the contour comes from the coarsest maximum-likelihood map."
        self.run_button = self.add("", self.button("Place the contour", hint, self.run))

    def run(self) -> None:
        """Add the start contour as a Shapes layer."""
        workspace = self.state.workspace
        prompt = self.chosen_prompt() or workspace.record.prompt
        steps = start_steps(workspace.view, prompt, self.state.choices.prior, **self.options.values)
        self.runner.start(steps, partial(self._show, workspace.view))

    def _show(self, view: View, contour: Array) -> None:
        self.show_layers([polygon_layer(view, "start", contour, palette.PROMPT)])
        self.say("Edit the contour if need be, then choose it as an engine's prompt.")


class _EngineWidget(OutliningPanel):
    """One engine with all its options. The result joins the outlines that Segment edits."""

    method: str
    function: Callable[..., Any]
    main: tuple[str, ...]
    variant: tuple[str, ...] = ()  # the options that the paper's preset leaves as they are
    series_name: str

    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__(napari_viewer)
        self.prior = PriorChooser(self)
        self.structure = self.add_structure()
        self.options = FunctionForm(self, type(self).function, self.main, self._paper_values)
        hint = "Draw them in a layer as they come, from violet to yellow."
        self.show_series = self.add(f"Show {self.series_name}", QCheckBox(), hint)
        hint = "Outline the structure on the frame in view. Hand edits are kept."
        self.run_button = self.add("", self.button("Outline", hint, self.run))
        self.add("", self.options.folded)
        self.series = self.helper_layer(
            lambda view: style.new_shapes(view, self.series_name, palette.PROMPT)
        )
        self._view: View | None = None
        self._contours: list[Array] = []
        self._redraw = Debouncer(self._draw, _PREVIEW_MS)
        self.connections.add(self.state.restored, self._restore)
        self.connections.on_close(self.state.jobs.cancel_previewed, self._redraw.drop)
        self._restore()

    def run(self) -> None:
        """Outline the chosen structure on the frame in view."""
        workspace, values = self.state.workspace, self.options.values
        workspace.annotation.settings[self.method] = values
        self._view, self._contours = workspace.view, []
        workspace.segment(
            self.chosen_prompt(),
            self._on_result,
            self._on_steps,
            **engine_arguments(self.method, **values),
        )

    @property
    def busy(self) -> bool:
        """Whether the widget has work under way."""
        return super().busy or self._redraw.pending

    def _paper_values(self, values: Mapping[str, Any]) -> dict[str, Any]:
        return asdict(ENGINE_OPTIONS[self.method].paper(**{k: values[k] for k in self.variant}))

    def _restore(self) -> None:
        if self.state.current is not None:
            with self.reporting():
                self.options.restore(self.state.current.annotation.settings.get(self.method))

    def _on_steps(self, steps: list[Step]) -> None:
        self._contours += [step.contour for step in steps if step.contour is not None]
        self._redraw.ask()

    def _on_result(self, record: Record, result: Segmentation) -> None:
        self._contours = list(result.levels) or self._contours
        self._redraw.ask()
        self.describe(record)

    def _draw(self) -> None:
        if not self.show_series.isChecked():
            self.series.remove()
        elif self._contours and self._view and self._view.layer is self.image.value:
            stride = len(self._contours) // _MOST_SHOWN + 1
            show_series(self.series.ensure(), self._view, self._contours[::-stride][::-1])


class SnakeWidget(_EngineWidget):
    """The multiscale snake of Mignotte & Meunier."""

    method, function, series_name = "snake", snake_layers, "levels"
    main, variant = ("energy", "polarity"), ("energy",)


class VariationalWidget(_EngineWidget):
    """The variational segmentation of Tenbrinck et al."""

    method, function, series_name = "variational", variational_layers, "iterations"
    main = ("noise_model", "polarity")

    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__(napari_viewer)
        self.show_series.setChecked(True)
